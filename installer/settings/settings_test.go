package settings

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// needKey stands for the checks that span two settings.
func needKey(s Settings) error {
	if s.API.LAN && s.API.Key == "" {
		return fault.New(fault.Invalid, "Sharing needs a key.").Fix("Set one.")
	}
	return nil
}

func fileWith(t *testing.T, text string) File {
	t.Helper()
	f := In(t.TempDir(), needKey)
	if err := os.WriteFile(f.Path(), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return f
}

func textOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func set(f File, key, text string) error {
	_, err := f.Change(func(s *Settings) error { return s.Set(key, text) })
	return err
}

const sample = `{
  "model": "C:\\Users\\测试 é\\m.gguf",
  "later": {"big": 12345678901234567890, "list": [1, {"a": null}]},
  "api": {"lan": true, "key": "k", "Port": "9000", "tls": "<on>"},
  "engine": {"context": "128k", "gpus": "0, 2", "split": [30, 18.0], "headroom": "1/6", "reserve": "1.5 GB", "low_ram": true},
  "prompt_cache": {"disk": 0},
  "downloads": null
}
`

func TestSettingsAsNotepadSavesThem(t *testing.T) {
	want := Default()
	want.Model, want.API, want.PromptCache.DiskBytes = `C:\Users\测试 é\m.gguf`, API{Port: 9000, Key: "k", LAN: true}, units.Off
	want.Engine = options.Engine{ContextTokens: 131072, Cards: []string{"0", "2"}, Split: []int{30, 18}, Headroom: 1.0 / 6, ReserveBytes: 1536 * units.MiB, LowRAM: "on"}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, text := range map[string]string{"plain": sample, "BOM and CRLF": "\ufeff" + crlf, "UTF-16 LE": little, "UTF-16 BE": big} {
		f := fileWith(t, text)
		if got, err := f.Read(); err != nil || !reflect.DeepEqual(got.For(got.Model).withoutOwn(), want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
		if err := set(f, "engine.threads", "3"); err != nil {
			t.Fatal(err)
		}
		saved := strings.Join(strings.Fields(textOf(f.Path())), "")
		for _, kept := range []string{`"later":{"big":12345678901234567890,"list":[1,{"a":null}]}`, `"tls":"<on>"`, `"1.5GB"`, `"threads":3`, `"version":2`} {
			if !strings.Contains(saved, kept) {
				t.Errorf("%s: the saved file lacks %s: %s", name, kept, saved)
			}
		}
		if got := textOf(f.backup()); got != sample {
			t.Errorf("%s: the backup is %q, want the file as it was", name, got)
		}
	}
}

func TestBrokenSettingsAreReportedByLineAndKept(t *testing.T) {
	for _, c := range []struct{ line3, want string }{
		{`"pack": "cpu"` + "\n" + `"mmproj": ""`, "line 4: It is not JSON"},
		{`"mmproj": "C:\Users"`, `Write each \ of a path as \\`},
		{`"mmproj": "C:\temp\new"`, `line 3: mmproj cannot be`},
		{`# a note`, "Begin a comment with //"},
		{`“pack”: “cpu”`, "straight double quotes"},
		{"\"mmproj\": \"caf\xe9\"", "line 3: It has a character in an unknown encoding"},
		{`"model": "b"`, `line 3: "model" is there twice, first on line 2`},
		{`"engine": {` + "\n" + `"reserve": 700}`, "line 4: engine.reserve cannot be 700. Write a size with its unit"},
		{`"engine": {"context": [1]}`, "line 3: engine.context cannot be [1]"},
		{`"engine.context": 512`, `line 3: "engine.context" is not in its group. Write it as "engine": {"context": ...}`},
		{`"engine": {"reserve": "0MiB"}`, "above zero"},
		{`"engine": 5`, "line 3: A group of settings"},
		{`"api": {"port": 70000}`, "line 3: There is no port 70000"},
		{`"api": {"lan": true}`, "line 3: Sharing needs a key"},
		{`"api": {"key": "cut`, "line 4: The file ends too early"},
		{`"version": "one"`, "line 3: The version"},
		{`"version": 3`, "newer Shale"},
	} {
		text := "{\n\"model\": \"a\",\n" + c.line3 + "\n}"
		f := fileWith(t, text)
		got, err := f.Read()
		if err == nil || !strings.Contains(err.Error(), c.want) || got.Model != "a" {
			t.Errorf("%s: got model %q, %v; want a, and %q", c.line3, got.Model, err, c.want)
		}
		if err := set(f, "model", "new"); err == nil || textOf(f.Path()) != text {
			t.Errorf("%s: saving gave %v and left %q", c.line3, err, textOf(f.Path()))
		}
	}
}

func TestABrokenFileTakesAllButAccessFromItsBackup(t *testing.T) {
	f := fileWith(t, `{"pack": "cpu", "api": {"port": 9000, "key": "old", "lan": true, "origins": ["https://old.example"]}}`)
	if err := errors.Join(set(f, "api.key", "new"), os.WriteFile(f.Path(), []byte(`{"model": "n" "api"`), 0o600)); err != nil {
		t.Fatal(err)
	}
	got, err := f.Read()
	if err == nil || !got.AccessUnknown || !reflect.DeepEqual(got.API, API{Port: 9000}) || got.Model != "n" || got.Pack != "cpu" {
		t.Errorf("got %+v, %v; want the model n, the backup's pack and port, and nothing else of its API", got, err)
	}
}

// Whatever is cut from a file, and whichever letter of the key's names is mistyped, the key holds or is said to be unknown.
func TestNoDamageTakesTheKeyOff(t *testing.T) {
	const text = `{"model": "m", "api": {"port": 9000, "key": "s3"}, "pack": "cpu"}`
	var damaged []string
	for at := range len(text) {
		damaged = append(damaged, text[:at], text[at+1:], text[:at]+strings.Repeat("\x00", len(text)-at))
		for _, typed := range []string{"", "x", " ", "_", `"`, "/", "}"} {
			damaged = append(damaged, text[:at]+typed+text[at+1:], text[:at]+typed+text[at:])
		}
	}
	f := fileWith(t, "")
	for _, text := range damaged {
		if err := os.WriteFile(f.Path(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := f.Read(); got.API.Key == "" && (!got.AccessUnknown || err == nil) {
			t.Errorf("%q opens the API", text)
		}
	}
}

// slips returns the texts that one letter too many, too few, wrong or swapped makes of a text.
func slips(text string) (all []string) {
	for at := range len(text) {
		all = append(all, text[:at]+"x"+text[at:])
		if text[at] == '.' {
			continue
		}
		all = append(all, text[:at]+text[at+1:], text[:at]+"x"+text[at+1:])
		if at > 0 && text[at-1] != '.' {
			all = append(all, text[:at-1]+text[at:at+1]+text[at-1:at]+text[at+1:])
		}
	}
	return all
}

func TestTwoSlipsInTheKeysNameDoNotOpenTheAPI(t *testing.T) {
	f := fileWith(t, "")
	for _, once := range slips("api.key") {
		for _, twice := range slips(once) {
			group, name, _ := strings.Cut(twice, ".")
			for _, form := range []string{`{"%s": {"%s": "s3"}}`, `{"%s_%s": "s3"}`} {
				text := fmt.Sprintf(form, group, name)
				d, _ := parse(text)
				stored, _, mistakes := f.interpret(d, Default())
				if stored.API.Key == "" && !slices.ContainsFunc(mistakes, (*lineError).hidesAccess) {
					t.Fatalf("%s opens the API", text)
				}
			}
		}
	}
}

func TestUnknownKeysAreNamed(t *testing.T) {
	for _, c := range []struct {
		text, named string
		shuts       bool
	}{
		{`{"engine": {"contxt": 512}}`, `Line 1: There is no setting "engine.contxt".`, false},
		{"{\n" + `"image_tokens": 99}`, `Line 2: There is no setting "image_tokens". Do you mean engine.image_tokens?`, false},
		{`{"comment": "mine"}`, `"comment"`, false},
		{`{"keep_alive": "5m"}`, `"keep_alive"`, false},
		{`{"api_key": ""}`, `"api_key"`, false},
		{`{"api_key": "s3cret", "api": {"key": "k"}}`, `"api_key"`, false},
		{`{"api_key": "s3cret", "api": {"key": ""}}`, `"api_key"`, true},
		{`{"server": {"auth": {"token": "s3cret"}}}`, `"server"`, true},
		{`{"engine": {"Key": "s3cret"}}`, `"engine.Key"`, true},
		{`{"SHALE_API_KEY": "s3cret"}`, `"SHALE_API_KEY"`, true},
	} {
		got, err := fileWith(t, c.text).Read()
		said := fmt.Sprint(got.Unknown, err)
		if len(got.Unknown) != 1 || !strings.Contains(said, c.named) || strings.Contains(said, "s3cret") || got.AccessUnknown != c.shuts {
			t.Errorf("%s: got %s, and shut %v; want %s named, and %v", c.text, said, got.AccessUnknown, c.named, c.shuts)
		}
	}
}

func TestCommentsAndLastCommasAreReadAndKept(t *testing.T) {
	f := fileWith(t, "// mine\n{\n  \"engine\": {\"context\": \"2k\", /* short */},\n  \"model\": \"m\", // the best\n} // end")
	if err := set(f, "api.key", "k"); err != nil {
		t.Fatal(err)
	}
	if got, err := f.Read(); err != nil || got.Engine.ContextTokens != 2048 || got.Model != "m" || got.API.Key != "k" {
		t.Errorf("got %+v, %v", got, err)
	}
	saved := strings.Join(strings.Fields(textOf(f.Path())), " ")
	for _, kept := range []string{"// mine", `"2k"`, "/* short */", `"m", // the best`, "// end"} {
		if !strings.Contains(saved, kept) {
			t.Errorf("the saved file lacks %s: %s", kept, saved)
		}
	}
}

func TestWhatCouldNotBeReadIsNotSaved(t *testing.T) {
	f := fileWith(t, "{}")
	for name, change := range map[string]func(*Settings){
		"sharing without a key": func(s *Settings) { s.API.LAN = true },
		"a line break":          func(s *Settings) { s.Model = "a\nb" },
		"a share above 1":       func(s *Settings) { s.Engine.Headroom = 2 },
		"a book":                func(s *Settings) { s.SystemPrompt = strings.Repeat("x", mostBytes) },
	} {
		_, err := f.Change(func(s *Settings) error { change(s); return nil })
		if !errors.Is(err, fault.Invalid) || textOf(f.Path()) != "{}" {
			t.Errorf("%s: got %v and the file %.40q", name, err, textOf(f.Path()))
		}
	}
}

func TestProcessesThatSaveAtOnceLoseNothing(t *testing.T) {
	const homeVariable, processes, saves = "SHALE_TEST_SAVING_CHILD", 3, 8
	if home := os.Getenv(homeVariable); home != "" {
		for range saves {
			if _, err := In(home, needKey).Change(func(s *Settings) error { s.Engine.Threads++; return nil }); err != nil {
				t.Fatal(err)
			}
		}
		return
	}
	home := t.TempDir()
	var children []*exec.Cmd
	for range processes {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), homeVariable+"="+home, "GORACE=atexit_sleep_ms=0")
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		children = append(children, child)
	}
	for _, child := range children {
		if err := child.Wait(); err != nil {
			t.Error(err)
		}
	}
	if got, err := In(home, needKey).Read(); err != nil || got.Engine.Threads != processes*saves {
		t.Errorf("counted %d, %v; want %d", got.Engine.Threads, err, processes*saves)
	}
}

func TestEveryValueSurvivesTheFileAndItsText(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		want := Default()
		for _, f := range want.fields() {
			switch v := f.value.Addr().Interface().(type) {
			case *units.Size, *units.Budget:
				f.value.SetInt(rng.Int64N(1000) << (10 * rng.IntN(4)))
			case *int:
				*v = rng.IntN(60000)
			case *bool:
				*v = rng.IntN(2) == 0
			case *units.Fraction:
				*v = []units.Fraction{0, 1.0 / 6, 0.17, units.Fraction(rng.Float64())}[rng.IntN(4)]
			case *string:
				*v = fmt.Sprintf(`\测试 "é" <%d> `+"\ufffd", rng.Int())
			case *[]string:
				*v = []string{"a b", "é"}
			case *[]int:
				*v = []int{rng.IntN(9), 7}
			}
		}
		typed := Default()
		for _, key := range Keys() {
			if err := typed.Set(key, want.Get(key)); err != nil {
				t.Fatal(err)
			}
		}
		empty, _ := parse(emptyDocument)
		d, mistake := parse(string(empty.encode(Default(), want)))
		read, _, wrong := File{check: func(Settings) error { return nil }}.interpret(d, Default())
		if mistake != nil || wrong != nil || !reflect.DeepEqual(read.For(want.Model).withoutOwn(), want) || !reflect.DeepEqual(typed, want) {
			t.Fatalf("read %+v (%v, %v)\ntyped %+v\nwant %+v", read, mistake, wrong, typed, want)
		}
	}
}

func TestDamageAnywhereIsReadOrHasALine(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	lines := strings.Count(sample, "\n") + 2
	for range 500 {
		at := rng.IntN(len(sample))
		text := sample[:at] + []string{"", "{", "}", "[", "]", ",", ":", `"`, `\`, "\n", "null"}[rng.IntN(11)] + sample[min(at+rng.IntN(3)*rng.IntN(200), len(sample)):]
		d, mistake := parse(text)
		_, _, wrong := In("", needKey).interpret(d, Default())
		for _, e := range append(wrong, mistake) {
			if e != nil && (e.line < 1 || e.line > lines || e.cause == "" || e.remedy == "") {
				t.Fatalf("%q gave %+v", text, e)
			}
		}
	}
}

func TestQuantities(t *testing.T) {
	for text, want := range map[string]units.Size{
		"12GiB": 12 * units.GiB, " 12 gb ": 12 * units.GiB, "7.5G": 15 * units.GiB / 2, "800MiB": 800 * units.MiB, "5 MB/s": 5 * units.MiB,
		"12": 0, "GiB": 0, "-1GiB": 0, "7,5GB": 0, "NaNGB": 0, "1e30GB": 0, "12 gigs": 0,
	} {
		var got units.Size
		if err := got.Set(text); got != want || err == nil != (want != 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]units.Fraction{
		"1/6": 1.0 / 6, " 1 / 6 ": 1.0 / 6, "0.17": 0.17, "0,17": 0.17, "17 %": 0.17, "1": 0, "17": 0, "1/0": 0, "-0.1": 0, "NaN": 0, "1/2/3": 0,
	} {
		var got units.Fraction
		if err := got.Set(text); got != want || err == nil != (want != 0) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestMergeKeepsWhatOthersChanged(t *testing.T) {
	base, draft, now := Default(), Default(), Default()
	draft.Model, now.Downloads.SpeedCap = "m", 5
	if now.Merge(base, draft); now.Model != "m" || now.Downloads.SpeedCap != 5 {
		t.Errorf("got %+v, want both changes", now)
	}
}

func TestValuesAsShaleAndItsManualWriteThem(t *testing.T) {
	for _, c := range [][3]string{
		{"engine.context", "32,768", "32768"}, {"engine.context", "128 K", "131072"}, {"engine.split", "30,100", "30,100"},
		{"engine.gpus", "Auto", ""}, {"engine.split", "auto", ""}, {"engine.vision_gpu", "auto", ""},
		{"downloads.speed_cap", "none", ""}, {"downloads.speed_cap", "0", ""}, {"idle_unload_minutes", "never", ""}, {"api.key", "none", "none"},
	} {
		var s Settings
		if err := s.Set(c[0], c[1]); err != nil || s.Get(c[0]) != c[2] {
			t.Errorf("%s %s: got %q, %v; want %q", c[0], c[1], s.Get(c[0]), err, c[2])
		}
	}
	for _, c := range [][3]string{
		{"engine.context", "1,5k", "whole number"}, {"engine.context", "1,500k", "whole number"},
		{"port", "1", "api.port?"}, {"Low-RAM", "on", "engine.low_ram?"}, {"engine.mmproj", "m", "mean mmproj?"}, {"colour", "red", "lists them"},
	} {
		if err := new(Settings).Set(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestAModelKeepsItsChoicesHoweverItIsSpelt(t *testing.T) {
	file := fileWith(t, "").Path()
	t.Chdir(filepath.Dir(file))
	for _, c := range []struct {
		stored, typed string
		same          bool
	}{
		{file, "settings.json", true}, {file, ` "./settings.json"`, true}, {"starter", "Starter ", true},
		{file, "other.gguf", false}, {"starter", "starter-vision", false}, {filepath.Dir(file), "", false},
	} {
		got := Settings{Model: c.stored, MMProj: "eyes", Engine: options.Engine{Split: []int{1, 2}}}.For(c.typed)
		if (got.MMProj != "") != c.same || (got.Engine.Split != nil) != c.same || got.Model != c.typed {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
