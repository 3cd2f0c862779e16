package strata

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"shale/installer/settings"
	"shale/internal/options"
	"shale/internal/units"
)

// folder is Strata's, with a model, an encoder and that configuration.
func folder(t *testing.T, config string) (dir, path string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "测试 é")
	path = filepath.Join(dir, "strata-q2_0.json")
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "models"), 0o755), os.WriteFile(path, []byte(config), 0o644),
		os.WriteFile(filepath.Join(dir, "models", "m.gguf"), nil, 0o644), os.WriteFile(filepath.Join(dir, "models", "mmproj.gguf"), nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	return dir, path
}

func TestAWholeConfiguration(t *testing.T) {
	dir, path := folder(t, "\ufeff"+`{"exe": "x", "cwd": "D:\\Strata", "layer_split": "30", "gpu": [0, 2], "parallel": 2,`+"\r\n"+`
		"args": ["--pack", "p", "--native", "D:\\Strata\\models\\m.gguf", "--max-context", 65536, "--kv", "q4_0", "--mmap-experts"],
		"user_args": ["--max-context=131072", "--vram-reserve-mib", "2560"], "idle_unload_s": 90,
		"vision": {"mmproj": "models/mmproj.gguf", "gpu": true, "max_tokens": 1024, "cuda_device": 2},
		"host": "0.0.0.0", "port": 8081, "api_key": "k", "allowed_hosts": ["pc.lan"], "cors_origins": ["*", "https://a.example"]}`)
	want := settings.Default()
	want.Model, want.MMProj, want.IdleUnloadMinutes = filepath.Join(dir, "models", "m.gguf"), filepath.Join(dir, "models", "mmproj.gguf"), 2
	want.API = settings.API{Port: 8081, Key: "k", LAN: true, Hosts: []string{"pc.lan"}, Origins: []string{"https://a.example"}}
	want.Engine = options.Engine{
		ContextTokens: 131072, KV: "int8", Cards: []string{"0", "2"}, ReserveBytes: 2560 * units.MiB, LowRAM: "on", Parallel: 2,
		Vision: "gpu", VisionCard: "2", ImageTokens: 1024,
	}
	got, err := Read(path, settings.Default())
	if err != nil || !reflect.DeepEqual(got.Settings, want) || !slices.Equal(got.FirstLayers, []int{30}) {
		t.Errorf("got %+v, %v; want %+v split at 30", got, err, want)
	}
	if notes := strings.Join(got.Notes, " "); !strings.Contains(notes, "q4_0") || !strings.Contains(notes, "every web page") {
		t.Errorf("notes = %q, want what was left out", notes)
	}
	if found := Find([]string{filepath.Join(dir, "models"), dir}); !slices.Equal(found, []string{path}) {
		t.Errorf("Find = %q, want %q", found, path)
	}
}

func TestCardsHoweverTheyAreWritten(t *testing.T) {
	for gpu, want := range map[string][]string{
		`0`: {"0"}, `"1"`: {"1"}, `[0, 2]`: {"0", "2"}, `["2", "0"]`: {"2", "0"}, `"0,2"`: {"0", "2"}, `"0, 2"`: {"0", "2"}, `null`: nil, `"auto"`: nil,
	} {
		_, path := folder(t, `{"args": ["--native", "models/m.gguf"], "layer_split": " auto ", "host": "0.0.0.0", "gpu": `+gpu+`}`)
		got, err := Read(path, settings.Default())
		if err != nil || got.FirstLayers != nil || !slices.Equal(got.Settings.Engine.Cards, want) || got.Settings.API.LAN || got.Settings.Engine.Vision != "off" {
			t.Errorf("%s: got %+v, %v; want cards %q, no sharing without a key, and no images", gpu, got.Settings, err, want)
		}
	}
}

func TestKeysHoweverTheyAreWritten(t *testing.T) {
	for keys, want := range map[string]string{`"a"`: "a", `" a , b"`: "a", `["a", "b"]`: "a", `",a"`: "a", `"none"`: "", `[]`: "", `null`: ""} {
		_, path := folder(t, `{"args": ["--native", "models/m.gguf"], "host": "0.0.0.0", "api_key": `+keys+`}`)
		got, err := Read(path, settings.Default())
		told := strings.Contains(strings.Join(got.Notes, " "), "the first of Strata's 2")
		if api := got.Settings.API; err != nil || api.Key != want || api.LAN != (want != "") || told != strings.Contains(keys, "b") {
			t.Errorf("%s: got %+v, %q, %v; want the key %q, sharing only with one, and a note of those left out", keys, api, got.Notes, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for config, want := range map[string]string{
		``: "line 1", "{\n\n\"args\": [,]}": "line 3", "{\n\"cwd\": 5}": "line 2: cwd", `[]`: "the file cannot be", `{"args": ["--native"]}`: "no --native",
		`{"args": ["--native", "gone.gguf"]}`: "gone.gguf, which is not there", `{"args": ["--native", "models/m.gguf", "--max-context", "big"]}`: `"big"`,
	} {
		_, path := folder(t, config)
		if _, err := Read(path, settings.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
	}
}
