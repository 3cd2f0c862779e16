package found_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shale/installer/found"
	"shale/installer/found/foundtest"
	"shale/installer/internal/check"
	"shale/internal/fault"
)

func weights(t *testing.T, text string) string {
	t.Helper()
	return foundtest.Write(t, filepath.Join(t.TempDir(), "weights"), text)
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// wantModels compares the models as "APP|NAME|WEIGHTS|ENCODER", and checks that At finds each again by its id.
func wantModels(t *testing.T, folders []found.Folder, want ...string) {
	t.Helper()
	var got []string
	for _, m := range found.Search(folders, nil) {
		got = append(got, fmt.Sprintf("%s|%s|%s|%s", m.App, found.Name(m.ID), read(m.Path), read(m.Encoder)))
		again, err := found.At(m.ID)
		if again.App = m.App; again != m || err != nil {
			t.Errorf("At gives %+v, %v; want %+v", again, err, m)
		}
	}
	check.WantList(t, "models", got, want...)
}

func TestEachAppsModelIsFoundUnderItsName(t *testing.T) {
	home := foundtest.Home(t)
	foundtest.All(t, home, weights(t, "w"))
	wantModels(t, found.ThisPC().Folders(),
		"LM Studio|Studio-F16|w|", "Ollama|smollm2:135m|w|", "Jan|Jan-nano-F16|w|", "Hugging Face cache|Cached-F16|w|")
}

func TestOllamasManifests(t *testing.T) {
	root, w := filepath.Join(t.TempDir(), "[é] models"), weights(t, "w")
	foundtest.Ollama(t, root, "registry.ollama.ai/library/llava/latest", map[string]string{"model": w, "projector": weights(t, "eyes"), "params": w})
	foundtest.Ollama(t, root, "registry.ollama.ai/me/mine/v1", map[string]string{"model": w})
	foundtest.Ollama(t, root, "hf.co/owner/Repo-GGUF/Q4_K_M", map[string]string{"model": w})
	tuned := foundtest.Ollama(t, root, "registry.ollama.ai/library/tuned/latest", map[string]string{"model": w, "adapter": w})
	cloud := foundtest.Ollama(t, root, "registry.ollama.ai/library/large/cloud", nil)
	foundtest.Write(t, filepath.Join(root, "manifests/registry.ollama.ai/library/pulling/latest"),
		`{"layers":[{"mediaType":"application/vnd.ollama.image.model","digest":"sha256:`+strings.Repeat("0", 64)+`"}]}`)
	foundtest.Write(t, filepath.Join(root, "manifests/a/b/c/escapes"), `{"layers":[{"mediaType":"application/vnd.ollama.image.model","digest":"../../x"}]}`)
	wantModels(t, []found.Folder{{Path: filepath.Dir(root)}}, "Ollama|hf.co/owner/Repo-GGUF:Q4_K_M|w|", "Ollama|llava:latest|w|eyes", "Ollama|me/mine:v1|w|")
	_, err := found.At(tuned)
	check.WantFault(t, err, fault.Unsupported, "tuned:latest needs an adapter")
	_, err = found.At(cloud)
	check.WantFault(t, err, fault.NotFound, "large:cloud has no GGUF")
}

func TestJansDownloadsAndImports(t *testing.T) {
	data, mine := t.TempDir(), t.TempDir()
	models := filepath.Join(data, "llamacpp", "models")
	seeing := foundtest.Jan(t, data, "owner/Seeing-Q4_0", weights(t, "w"))
	foundtest.Write(t, filepath.Join(filepath.Dir(seeing), "mmproj.gguf"), "eyes")
	foundtest.Write(t, filepath.Join(filepath.Dir(seeing), "model.yml"),
		"\ufeffmodel_path: 'llamacpp/models/owner/Seeing-Q4_0/model.gguf'\r\nmmproj_path: llamacpp/models/owner/Seeing-Q4_0/mmproj.gguf\r\n")
	foundtest.Write(t, filepath.Join(models, "Imported", "model.yml"), fmt.Sprintf("model_path: %q\nmmproj_path: %q", weights(t, "far"), weights(t, "far eyes")))
	foundtest.Write(t, filepath.Join(models, "Twice", "model.yml"), fmt.Sprintf("model_path: %q", foundtest.Write(t, filepath.Join(mine, "Mine.gguf"), "mine")))
	foundtest.Write(t, filepath.Join(models, "Gone", "model.yml"), "model_path: llamacpp/models/Gone/model.gguf")
	wantModels(t, []found.Folder{{Path: data}, {Path: mine}}, "Jan|Imported|far|far eyes", "Jan|Seeing-Q4_0|w|eyes", "|Mine|mine|")
}

func TestANewRevisionInTheCacheMovesNoModel(t *testing.T) {
	cache, same := t.TempDir(), weights(t, "same")
	old := foundtest.Cache(t, cache, "owner/Big-GGUF", "ff", "Q4_0/Big-Q4_0.gguf", same)
	if _, err := os.Readlink(old); err != nil {
		t.Skip("without symbolic links, each revision has files of its own")
	}
	foundtest.Cache(t, cache, "owner/Big-GGUF", "ff", "mmproj-F16.gguf", weights(t, "eyes"))
	foundtest.Cache(t, cache, "owner/Big-GGUF", "00", "Q4_0/Big-Q4_0.gguf", same)
	foundtest.Cache(t, cache, "owner/Big-GGUF", "00", "Big-Q8_0.gguf", weights(t, "new"))
	foundtest.Cache(t, cache, "owner/Big-GGUF", "00", "Big-Q2_K-00001-of-00002.gguf", weights(t, "half"))
	foundtest.Write(t, filepath.Join(cache, "datasets--owner--set", "snapshots", "00", "Set.gguf"), "data")
	check.Must(t, os.Chtimes(filepath.Dir(filepath.Dir(old)), time.Time{}, time.Now().Add(-time.Hour)))
	wantModels(t, []found.Folder{{Path: cache, App: found.HuggingFace}}, "Hugging Face cache|Big-Q4_0|same|eyes", "Hugging Face cache|Big-Q8_0|new|")
}

func TestTheAppsOwnSettingsMoveTheirFolders(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		os         string
		env, files files
		want       []string // each app's folders must have these
		not        string
	}{
		"Linux": {"linux", nil, nil, []string{
			"@/home/.lmstudio/models", "@/home/.cache/lm-studio/models", "@/home/.ollama/models", "@/usr/share/ollama/.ollama/models",
			"@/home/.local/share/Jan/data/llamacpp/models", "@/home/.config/Jan/data/models", "@/home/.cache/huggingface/hub",
		}, ""},
		"Windows": {"windows", nil, nil, []string{
			"@/profile/.lmstudio/models", "@/profile/.ollama/models", "@/roaming/Jan/data/llamacpp/models", "@/profile/.cache/huggingface/hub",
		}, "@/usr/share/ollama/.ollama/models"},
		"LM Studio's pointer": {"linux", nil, files{"home/.lmstudio-home-pointer": "@/moved\r\n"}, []string{"@/moved/models"}, "@/home/.lmstudio/models"},
		"LM Studio's setting": {"windows", nil, files{"profile/.lmstudio/settings.json": "\ufeff" + `{"downloadsFolder": "@/D/llm"}`}, []string{"@/D/llm"}, ""},
		"Ollama's variable":   {"linux", files{"OLLAMA_MODELS": `"@/big"`}, nil, []string{"@/big"}, "@/home/.ollama/models"},
		"Ollama's service": {"linux", nil, files{
			"etc/systemd/system/ollama.service":                 "[Service]\nEnvironment=OLLAMA_MODELS=@/first\n",
			"etc/systemd/system/ollama.service.d/override.conf": "[Service]\nEnvironment=\"A=1\" \"OLLAMA_MODELS=@/my disk\"\n#Environment=OLLAMA_MODELS=@/off\n",
		}, []string{"@/my disk"}, "@/first"},
		"Ollama's Windows app": {"windows", nil, files{
			"local/Ollama/server.log": `level=INFO msg="server config" env="map[OLLAMA_MAX_QUEUE:512 OLLAMA_MODELS:@/D/my\\llm OLLAMA_NOHISTORY:false]"`,
		}, []string{`@/D/my\llm`}, ""},
		"Jan's setting":    {"windows", nil, files{"roaming/Jan/settings.json": `{"data_folder":"@/D/jan"}`}, []string{"@/D/jan/llamacpp/models"}, ""},
		"a damaged record": {"linux", nil, files{"home/.lmstudio/settings.json": `{"downloadsF`}, []string{"@/home/.lmstudio/models"}, ""},
		"HF_HOME":          {"linux", files{"HF_HOME": "~/hf", "XDG_CACHE_HOME": "@/x"}, nil, []string{"@/home/hf/hub"}, "@/x/huggingface/hub"},
		"HF_HUB_CACHE":     {"windows", files{"HF_HOME": "@/hf", "HF_HUB_CACHE": "@/cache"}, nil, []string{"@/cache"}, "@/hf/hub"},
	} {
		root := t.TempDir()
		rooted := func(text string) string { return strings.ReplaceAll(text, "@", filepath.ToSlash(root)) }
		for path, text := range c.files {
			foundtest.Write(t, filepath.Join(root, path), rooted(text))
		}
		usual := files{"HOME": "@/home", "USERPROFILE": "@/profile", "APPDATA": "@/roaming", "LOCALAPPDATA": "@/local"}
		got := found.PC{OS: c.os, Root: root, Getenv: func(name string) string { return rooted(usual[name] + c.env[name]) }}.Folders()
		for _, path := range append(c.want, c.not) {
			has := slices.ContainsFunc(got, func(f found.Folder) bool { return f.Path == filepath.Clean(rooted(path)) })
			if has != (path != c.not) {
				t.Errorf("%s: has %s is %v in %v", name, path, has, got)
			}
		}
	}
}

func TestNames(t *testing.T) {
	for path, want := range map[string]string{
		"/m/Qwen3-8B-Q4_K_M-00001-of-00002.gguf": "Qwen3-8B-Q4_K_M", "/m/Mini-GGUF/ggml-model-Q4_0.gguf": "Mini-Q4_0",
		"/m/Mini/Q8_0/model-Q8_0.gguf": "Mini-Q8_0", "/models/model.gguf": "model", "/model.gguf": "model", "/m/my-finetune": "my-finetune",
	} {
		if got := found.Name(filepath.FromSlash(path)); got != want {
			t.Errorf("Name(%s) = %q, want %q", path, got, want)
		}
	}
}

// A record that is cut off or has a wrong byte may cost its own model, but no other, and never gives a file that is not there.
func TestADamagedRecordCostsOnlyItsModel(t *testing.T) {
	root, w := t.TempDir(), weights(t, "w")
	foundtest.Ollama(t, filepath.Join(root, "o"), "registry.ollama.ai/library/sound/latest", map[string]string{"model": w})
	random := rand.New(rand.NewPCG(1, 2))
	for _, record := range []string{
		foundtest.Ollama(t, filepath.Join(root, "o"), "registry.ollama.ai/library/hurt/latest", map[string]string{"model": w, "projector": w}),
		filepath.Join(filepath.Dir(foundtest.Jan(t, filepath.Join(root, "j"), "Hurt", w)), "model.yml"),
	} {
		whole := read(record)
		for range 100 {
			damaged := []byte(whole)
			damaged[random.IntN(len(damaged))] = byte(random.IntN(256))
			foundtest.Write(t, record, string(damaged[:len(damaged)-random.IntN(2)*random.IntN(len(damaged))]))
			all := found.Search([]found.Folder{{Path: root}}, nil)
			if !slices.ContainsFunc(all, func(m found.Model) bool { return found.Name(m.ID) == "sound:latest" }) ||
				slices.ContainsFunc(all, func(m found.Model) bool { return read(m.Path) != "w" }) {
				t.Fatalf("with %s, got %+v", strconv.Quote(read(record)), all)
			}
		}
	}
}
