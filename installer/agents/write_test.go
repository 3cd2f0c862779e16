package agents

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"

	"shale/internal/fault"
)

func server() Server {
	return Server{URL: "http://127.0.0.1:8080", Key: `k"\é`, Model: "org/m.1:Q4", ContextTokens: 131072}
}

// withFile gives an agent a file in a home of its own.
func withFile(t *testing.T, id, text string) (a Agent, path string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "QWEN_HOME"} {
		t.Setenv(name, "")
	}
	a, err := Find(id)
	if err != nil {
		t.Fatal(err)
	}
	path = a.path(home)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return a, path
}

func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func TestMergingKeepsAllElseAsItIsWritten(t *testing.T) {
	wanted := []entry{text("m", "x"), group("p", group("s", number("n", 1)))}
	for _, c := range []struct {
		name       string
		format     format
		text, want string
	}{
		{"only a comment", jsonc{true, true}, "// c", "// c\n{\n  \"m\": \"x\",\n  \"p\": {\n    \"s\": {\n      \"n\": 1\n    }\n  }\n}\n"},
		{
			"comments and tabs", jsonc{true, true},
			"{\n\t\"z\": 1e3,\n\t\"p\": {\"s\": {\"n\": /* a */ 7}}, // b\n}\n",
			"{\n\t\"z\": 1e3,\n\t\"p\": {\"s\": {\"n\": /* a */ 1}}, // b\n\t\"m\": \"x\"\n}\n",
		},
		{"a key twice", jsonc{true, true}, `{"m": 1, "m": 2, "p": {"s": {"n": 1}}}`, `{"m": 1, "m": "x", "p": {"s": {"n": 1}}}` + "\n"},
		{"nothing", tomlFile{}, "", "m = \"x\"\n\n[p.s]\nn = 1\n"},
		{"values", tomlFile{}, "m  = '''\na''' # c\n[p.\"s\"]\nn = [\n1] # d", "m  = \"x\" # c\n[p.\"s\"]\nn = 1 # d\n"},
		{"tables only", tomlFile{}, "#:schema u\n# on t\n[t]\nm = 1\n", "#:schema u\nm = \"x\"\n\n# on t\n[t]\nm = 1\n\n[p.s]\nn = 1\n"},
		{"a table within", tomlFile{}, "a = 1\n[p.s]\nb = 2 # c\n\n[p.s.h]\nn = 3\n", "a = 1\nm = \"x\"\n[p.s]\nb = 2 # c\nn = 1\n\n[p.s.h]\nn = 3\n"},
		{"dotted", tomlFile{}, "m = 1\n[p]\ns.b = 2\no.b = 3\n", "m = \"x\"\n[p]\ns.b = 2\ns.n = 1\no.b = 3\n"},
		{"braces", tomlFile{}, "m = 1\np = { s = { b = 2 }, o = 3 }\n", "m = \"x\"\np = { s = { b = 2, n = 1 }, o = 3 }\n"},
		{"empty braces", tomlFile{}, "m = 1\np = {}\n", "m = \"x\"\np = { s.n = 1 }\n"},
		{"a header in a text", tomlFile{}, "a = \"\"\"\n[p.s]\nm = 1\n\"\"\"\n", "a = \"\"\"\n[p.s]\nm = 1\n\"\"\"\nm = \"x\"\n\n[p.s]\nn = 1\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, m := c.format.merge(c.text, wanted); got != c.want || m != nil {
				t.Errorf("got %q, %v; want %q", got, m, c.want)
			}
		})
	}
}

// leaves reads a file with a decoder that the editors do not use for editing.
func leaves(f format, text string) (found map[string]any, err error) {
	var root map[string]any
	if f == (tomlFile{}) {
		err = toml.Unmarshal([]byte(text), &root)
	} else if data, wrong := hujson.Standardize([]byte(text)); wrong != nil {
		err = wrong
	} else {
		err = json.Unmarshal(data, &root)
	}
	found = map[string]any{}
	var walk func(string, map[string]any)
	walk = func(path string, group map[string]any) {
		for name, value := range group {
			if inner, ok := value.(map[string]any); ok {
				walk(path+name+"/", inner)
			} else if value != nil {
				found[path+name] = value
			}
		}
	}
	walk("", root)
	return found, err
}

// filePieces are what randomFile puts together, by agent.
func filePieces() map[string][]string {
	return map[string][]string{
		"codex": {
			"a = 1\n", "model = 'o' # c\n", "[model_providers]\n", "[model_providers.shale]\n", "[model_providers.shale.h]\n", "[[l]]\n", "# c\n",
			"shale.name = 2\n", "shale = { b = [1,\n2] }\n", "model_providers = { o = {}, shale = {}, }\n", "model_providers.o.name = 'x'\n",
			"model_providers = { shale.name = 'x', o.b = 1 }\n", "name = \"\"\"\n]\"\"\"\n", "[", "\n", "model_providers.shale.q.r = 1\n",
		},
		"opencode": {`"a": 1,`, `"provider": {`, `"shale": {`, "},", "// c\n", "/* } */", `"name": [1],`, `"options": null,`, `"model": "o"`, "\n"},
	}
}

func randomFile(random *rand.Rand, id string, pieces []string) (text string) {
	for range random.IntN(6) {
		text += pieces[random.IntN(len(pieces))]
	}
	if id == "opencode" {
		text = "{" + text + "}" + strings.Repeat("}", random.IntN(2))
	}
	return text
}

func TestAnyFileKeepsItsValuesOrIsRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for id, pieces := range filePieces() {
		a, _ := Find(id)
		ours, _ := leaves(a.format, a.Text(server()))
		merged := 0
		for range 1500 {
			text := randomFile(random, id, pieces)
			want, broken := leaves(a.format, text)
			once, m := a.format.merge(text, a.settings(server()))
			if (m != nil) != (broken != nil) {
				t.Fatalf("%q: got %v, where the decoder says %v", text, m, broken)
			} else if m != nil {
				continue
			}
			maps.Copy(want, ours)
			got, err := leaves(a.format, once)
			if twice, _ := a.format.merge(once, a.settings(server())); err != nil || !reflect.DeepEqual(got, want) || twice != once {
				t.Fatalf("%q became %q and then %q; %v", text, once, twice, err)
			}
			merged++
		}
		if merged < 200 {
			t.Errorf("%s: only %d of the files were sound", id, merged)
		}
	}
}

func TestWritingBacksUpOnceAndKeepsTheFirstBackup(t *testing.T) {
	for _, a := range All() {
		t.Run(a.ID, func(t *testing.T) {
			old := `{"modelProviders": {"openai": [{"id": "mine", "envKey": "MY_KEY"}]}}`
			if a.ID == "codex" {
				old = "id = 'mine'"
			}
			_, path := withFile(t, a.ID, old)
			first, err := a.Write(server())
			if err != nil || contents(first.Backup) != old || !a.Setup(server()).Written {
				t.Fatalf("got %+v, %v", first, err)
			}
			if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
				t.Errorf("got mode %v on a file with the key", info.Mode())
			}
			if again, err := a.Write(server()); again.Changed || again.Backup != "" || err != nil {
				t.Errorf("the second time, got %+v, %v", again, err)
			}
			moved := server()
			moved.URL = "http://127.0.0.1:9090"
			if a.Setup(moved).Written {
				t.Error("the old port counts as written")
			}
			_, err = a.Write(moved)
			if got := contents(path); err != nil || contents(first.Backup) != old || strings.Contains(got, "8080") || !strings.Contains(got, "mine") {
				t.Errorf("on another port, got %v and\n%s", err, got)
			}
		})
	}
}

func TestAFileFromNotepadGivesWhatACleanOneDoes(t *testing.T) {
	for id, clean := range map[string]string{"claude": "{\n  \"é\": 1\n}\n", "codex": "# é\na = 1\n"} {
		a, path := withFile(t, id, clean)
		_, _ = a.Write(server())
		want, windows := strings.ReplaceAll(contents(path), "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(windows)
		for _, saved := range []string{windows, "\ufeff" + windows, little, big} {
			_, path := withFile(t, id, saved)
			if _, err := a.Write(server()); err != nil || contents(path) != want {
				t.Errorf("%q: got %q, %v; want %q", saved, contents(path), err, want)
			}
		}
	}
}

func TestABrokenFileIsLeftAloneAndItsLineNamed(t *testing.T) {
	for _, c := range []struct{ id, text, want string }{
		{"claude", "{\n\"a\": 1\n\"b\": 2}", "line 3: this is not JSON"},
		{"claude", "{\n\"env\": []}", `line 2: "env" must be a group`},
		{"claude", "\n[]", "line 2: the settings must stand between"},
		{"claude", "{\n\"a\": \"\xe9\"}", "line 2: a character is in an unknown encoding"},
		{"claude", "{\n// c\n}", "line 2: this agent reads no file with a comment"},
		{"qwen", "// c\n{\"a\": [1,\n]}", "line 2: this agent reads no file with a comma"},
		{"qwen", "{\"modelProviders\":\n{\"openai\": {}}}", `line 2: "openai" must be a list`},
		{"codex", "a = 1\nb = C:\\x\n", "line 2: this is not TOML"},
		{"codex", "a = 1\n\na = 2\n", "line 3: this is not TOML"},
		{"codex", "a = 1\n[[model_providers]]\n", `line 2: "model_providers" must be a table`},
		{"codex", "\n[model]\n", `line 2: "model" must be one value`},
	} {
		a, path := withFile(t, c.id, c.text)
		_, err := a.Write(server())
		if files, _ := os.ReadDir(filepath.Dir(path)); !errors.Is(err, fault.Damaged) || !strings.Contains(err.Error(), c.want) || contents(path) != c.text || len(files) != 1 {
			t.Errorf("%q: got %v and %v; want %q and the file as it was", c.text, err, files, c.want)
		}
	}
}

func TestVariablesSayWhereTheFileIs(t *testing.T) {
	for _, c := range []struct{ id, variable, want string }{
		{"claude", "CLAUDE_CONFIG_DIR", "settings.json"}, {"codex", "CODEX_HOME", "config.toml"}, {"qwen", "QWEN_HOME", "settings.json"},
		{"opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"}, {"opencode", "OPENCODE_CONFIG_DIR", "opencode.json"}, {"opencode", "OPENCODE_CONFIG", ""},
	} {
		a, _ := withFile(t, c.id, "")
		place := filepath.Join(t.TempDir(), "测试 é")
		t.Setenv(c.variable, place)
		if done, err := a.Write(server()); err != nil || done.Backup != "" || contents(filepath.Join(place, c.want)) != a.Text(server()) {
			t.Errorf("%s: got %+v, %v", c.variable, done, err)
		}
	}
}
