package setup_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/app/apptest"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/synth"
	"shale/installer"
	"shale/installer/found/foundtest"
	"shale/installer/settings"
	"shale/internal/fault"
)

func ownNames(all []installer.Model) (names []string) {
	for _, m := range all {
		if m.Own {
			names = append(names, m.Name)
		}
	}
	return names
}

func TestOtherAppsModelsGoByTheNamesThatAreShown(t *testing.T) {
	apptest.NewHome(t, "")
	names := foundtest.All(t, foundtest.Home(t), enginetest.Generate(t, synth.TinyQwen4Exp()))
	a := apptest.Open(t, nil, 16)
	if got := ownNames(a.Setup.Models()); !slices.Equal(got, names) {
		t.Fatalf("got %q, want %q", got, names)
	}
	for _, name := range names {
		ref, listed := a.Library.Find(name)
		offer, err := a.Setup.Inspect(t.Context(), settings.Default().For(name))
		if !listed || ref.Name != name || err != nil || offer.ID != ref.ID || offer.Fit != installer.Fits {
			t.Errorf("%s: got %+v and %+v, %v", name, ref, offer, err)
		}
		if err := a.Setup.DeleteModel(t.Context(), name); !errors.Is(err, fault.Invalid) {
			t.Errorf("deleting %s: got %v, want a refusal", name, err)
		}
	}
	t.Setenv("SHALE_OTHER_APPS", "")
	if got := ownNames(apptest.Open(t, nil, 16).Setup.Models()); got != nil {
		t.Errorf("a test that does not ask sees %q", got)
	}
}

func TestAFileThatOnlyOllamaReadsSaysSo(t *testing.T) {
	apptest.NewHome(t, "")
	path := filepath.Join(t.TempDir(), "blob")
	draft := gguf.Draft{Scratch: true, Weights: func(int, io.Writer) error { return nil }}
	gguf.Set(&draft.Metadata, "general.architecture", "gptoss")
	if err := draft.Write(t.Context(), path, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := apptest.Open(t, nil, 16).Setup.Plan(t.Context(), settings.Default().For(path)); err == nil || !strings.Contains(err.Error(), "only Ollama reads") {
		t.Errorf("got %v", err)
	}
}

func TestAPickedFolderIsOneModelOrIsListed(t *testing.T) {
	apptest.NewHome(t, "")
	s, dir := apptest.Open(t, nil, 16).Setup, filepath.Join(t.TempDir(), ".lmstudio", "models")
	if _, _, err := s.OpenFolder(t.TempDir()); !errors.Is(err, fault.NotFound) {
		t.Errorf("got %v for an empty folder", err)
	}
	first := foundtest.Write(t, filepath.Join(dir, "owner", "A-GGUF", "A-Q4_0.gguf"), "a")
	if model, count, err := s.OpenFolder(dir); model != first || count != 0 || err != nil {
		t.Errorf("got %q, %d, %v; want the one model", model, count, err)
	}
	foundtest.Write(t, filepath.Join(dir, "owner", "B-GGUF", "B-Q4_0.gguf"), "b")
	if _, count, err := s.OpenFolder(dir); count != 2 || err != nil || !slices.Equal(ownNames(s.Models()), []string{"A-Q4_0", "B-Q4_0"}) {
		t.Errorf("got %d, %v, and %q listed; want both", count, err, ownNames(s.Models()))
	}
}

func TestFoldersArePartedAtCommasThatAreNoPartOfAName(t *testing.T) {
	apptest.NewHome(t, "")
	s, dir := apptest.Open(t, nil, 16).Setup, t.TempDir()
	t.Chdir(dir)
	if err := os.Mkdir("big, slow", 0o700); err != nil {
		t.Fatal(err)
	}
	apart := string(filepath.ListSeparator)
	for text, want := range map[string]string{"a,b": "a|b", "a, b,": "a|b", "a" + apart + "b": "a|b", "a,big, slow,b": "a|big, slow|b"} {
		got, err := s.Normalize(t.Context(), "model_folders", text)
		if got = strings.NewReplacer(dir+string(filepath.Separator), "", apart, "|").Replace(got); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

// BenchmarkListing does what `shale models` and /v1/models do. Growth is linear if the time for a file does not rise.
func BenchmarkListing(b *testing.B) {
	model, err := os.ReadFile(enginetest.Generate(b, synth.TinyQwen4Exp()))
	if err != nil {
		b.Fatal(err)
	}
	file := foundtest.Write(b, filepath.Join(b.TempDir(), "weights"), string(model))
	for _, layout := range []struct {
		name string
		add  func(dir string, i int)
	}{
		{"one folder", func(dir string, i int) {
			foundtest.Link(b, file, filepath.Join(dir, fmt.Sprintf("m%d-Q4_0.gguf", i)))
			if i%10 == 0 {
				foundtest.Link(b, file, filepath.Join(dir, fmt.Sprintf("mmproj-m%d-F16.gguf", i)))
			}
		}},
		{"namesakes", func(dir string, i int) {
			foundtest.Link(b, file, filepath.Join(dir, "owner", fmt.Sprint(i), "same-Q4_0.gguf"))
		}},
		{"Ollama", func(dir string, i int) {
			foundtest.Ollama(b, dir, fmt.Sprintf("registry.ollama.ai/library/m%d/latest", i), map[string]string{"model": file})
		}},
	} {
		for _, files := range []int{750, 1500, 3000} {
			dir := b.TempDir()
			for i := range files {
				layout.add(dir, i)
			}
			b.Run(fmt.Sprintf("%s/%d", layout.name, files), func(b *testing.B) {
				apptest.NewHome(b, fmt.Sprintf(`{"model_folders": [%q]}`, dir))
				a := apptest.Open(b, nil, 16)
				for b.Loop() {
					a.Library.Changed()
					if offered, listed := len(a.Setup.Offers(b.Context(), settings.Default())), len(a.Library.List()); offered < files || listed != files {
						b.Fatalf("got %d offers and %d listed, want %d", offered, listed, files)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*files), "µs/file")
			})
		}
	}
}
