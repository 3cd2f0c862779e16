package installer

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/installer/download"
	"shale/installer/internal/check"
	"shale/internal/fault"
)

func ggufRepo() map[string][]byte {
	return check.Named("README.md", "mmproj-Q4_K_M.gguf", "mtp-Tiny-Q4_K_M.gguf", "Tiny-BF16.gguf", "Tiny é#1-Q8_0.gguf",
		"UD-Q2_K_XL/Tiny-UD-Q2_K_XL.gguf", "Q4_K_M/Tiny-Q4_K_M-00001-of-00002.gguf", "Q4_K_M/Tiny-Q4_K_M-00002-of-00002.gguf")
}

func safetensorsRepo() map[string][]byte {
	return check.Named("config.json", "tokenizer.json", "model.safetensors", "consolidated.safetensors", "onnx/model.safetensors", "README.md")
}

func TestFetchGGUFRepository(t *testing.T) {
	q4 := []string{"Q4_K_M/Tiny-Q4_K_M-00001-of-00002.gguf", "Q4_K_M/Tiny-Q4_K_M-00002-of-00002.gguf"}
	q8, q2 := []string{"Tiny é#1-Q8_0.gguf"}, []string{"UD-Q2_K_XL/Tiny-UD-Q2_K_XL.gguf"}
	for _, tc := range []struct {
		ref, id string
		files   []string
	}{
		{"owner/Tiny", "owner/Tiny:Q4_K_M", q4},
		{"\ufeff \"owner/Tiny/\"\r\n", "owner/Tiny:Q4_K_M", q4},
		{"“owner/Tiny: q8_0”", "owner/Tiny:Q8_0", q8},
		{"owner/Tiny:Q2_K_XL", "owner/Tiny:UD-Q2_K_XL", q2},
		{"hf.co/owner/Tiny:Q8_0", "owner/Tiny:Q8_0", q8},
		{"https://huggingface.co/owner/Tiny?library=x#top", "owner/Tiny:Q4_K_M", q4},
		{"https://huggingface.co/owner/Tiny/blob/main/README.md", "owner/Tiny:Q4_K_M", q4},
		{"https://huggingface.co/owner/Tiny/tree/main/UD-Q2_K_XL", "owner/Tiny:UD-Q2_K_XL", q2},
		{"https://huggingface.co/owner/Tiny/blob/main/" + q4[1], "owner/Tiny:Q4_K_M", q4},
		{"https://huggingface.co/owner/Tiny?show_file_info=UD-Q2_K_XL%2FTiny-UD-Q2_K_XL.gguf", "owner/Tiny:UD-Q2_K_XL", q2},
		{"huggingface.co/owner/Tiny/resolve/refs%2Fpr%2F1/Tiny%20%C3%A9%231-Q8_0.gguf?download=true", "owner/Tiny@refs/pr/1:Q8_0", q8},
	} {
		t.Run(tc.ref, func(t *testing.T) {
			h := newHub(t, ggufRepo())
			s := newStore(t, h)
			local := fetch(t, s, tc.ref, Converter{})
			if local.ID != tc.id {
				t.Errorf("ID = %q, want %q", local.ID, tc.id)
			}
			check.WantList(t, "downloads", h.downloads(), tc.files...)
			check.WantContent(t, local.Path, []byte(tc.files[0]))

			before := h.requestCount()
			for _, ref := range []string{tc.ref, local.ID, strings.ToLower(local.ID)} {
				if again := fetch(t, s, ref, Converter{}); again != local || h.requestCount() != before {
					t.Errorf("%q gave %v after %d requests, want %v after none", ref, again, h.requestCount()-before, local)
				}
			}
		})
	}
}

func TestFetchRefusals(t *testing.T) {
	for _, tc := range []struct {
		name, ref string
		files     map[string][]byte
		kind      fault.Kind
		mentions  string
	}{
		{"unknown repository", "owner/Other", ggufRepo(), fault.NotFound, "owner/Other"},
		{"unknown quantisation", testRepo + ":Q5_K", ggufRepo(), fault.NotFound, "Q4_K_M (76 B), Q8_0 (19 B), BF16 (14 B), UD-Q2_K_XL (31 B)."},
		{"a projector", "hf.co/owner/Tiny/blob/main/mmproj-Q4_K_M.gguf", ggufRepo(), fault.NotFound, "Q8_0"},
		{"two models", testRepo, check.Named("a-Q4_0.gguf", "b-Q4_0.gguf"), fault.Invalid, "a-Q4_0 (11 B), b-Q4_0 (11 B)"},
		{"missing shard", testRepo, check.Named("m-00001-of-00003.gguf", "m-00003-of-00003.gguf"), fault.NotFound, "m-00002-of-00003.gguf"},
		{"no weights", testRepo, check.Named("pytorch_model.bin", "config.json"), fault.NotFound, "no GGUF or safetensors"},
		{"no tokenizer", testRepo, check.Named("model.safetensors", "config.json"), fault.Unsupported, "tokenizer.json"},
		{"quantisation of safetensors", testRepo + ":Q8_0", safetensorsRepo(), fault.NotFound, "only safetensors"},
		{"no converter", testRepo, safetensorsRepo(), fault.Unsupported, "no converter"},
		{"name with dots", testRepo, check.Named("../../m.gguf"), fault.Damaged, "cannot store"},
		{"absolute name", testRepo, check.Named("/m.gguf"), fault.Damaged, "cannot store"},
		{"name with backslashes", testRepo, check.Named(`a\..\..\m.gguf`), fault.Damaged, "cannot store"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHub(t, tc.files)
			_, err := newStore(t, h).Install(t.Context(), tc.ref, Converter{}, nil)
			check.WantFault(t, err, tc.kind, tc.mentions)
			check.WantList(t, "downloads", h.downloads())
		})
	}
}

func TestConversionHappensOnceAndDropsItsSources(t *testing.T) {
	h := newHub(t, safetensorsRepo())
	s := newStore(t, h)
	runs := 0
	local := fetch(t, s, testRepo, copier(1, &runs))
	check.WantContent(t, local.Path, []byte("model.safetensors"))
	check.WantList(t, "downloads", h.downloads(), "config.json", "tokenizer.json", "model.safetensors")
	check.WantList(t, "kept files", check.FileNames(t, filepath.Dir(local.Path)), "Tiny.gguf", manifestName)

	before := h.requestCount()
	if again := fetch(t, s, testRepo, copier(1, &runs)); again != local || runs != 1 || h.requestCount() != before {
		t.Errorf("got %v after %d conversions and %d more requests, want %v, 1 and 0", again, runs, h.requestCount()-before, local)
	}
	if fetch(t, s, testRepo, copier(2, &runs)); runs != 2 {
		t.Errorf("%d conversions after the converter changed, want 2", runs)
	}
}

func TestUnknownArchitectureIsRefusedBeforeItsWeights(t *testing.T) {
	files := safetensorsRepo()
	files["config.json"] = []byte("alien")
	h := newHub(t, files)
	_, err := newStore(t, h).Install(t.Context(), testRepo, copier(1, new(int)), nil)
	check.WantFault(t, err, fault.Unsupported, "alien")
	check.WantList(t, "downloads", h.downloads(), "config.json")
}

func TestFailedConversionKeepsItsSources(t *testing.T) {
	h := newHub(t, safetensorsRepo())
	s := newStore(t, h)
	broken, failure := copier(1, new(int)), errors.New("power cut")
	broken.Convert = func(_ context.Context, _, out string, _ func(int64, int64)) error {
		return errors.Join(failure, os.WriteFile(out, []byte("half"), 0o644))
	}
	if _, err := s.Install(t.Context(), testRepo, broken, nil); !errors.Is(err, failure) || len(s.installed()) > 0 {
		t.Fatalf("got %v with %d models installed, want the converter's error and none", err, len(s.installed()))
	}
	check.WantContent(t, fetch(t, s, testRepo, copier(1, new(int))).Path, []byte("model.safetensors"))
	check.WantList(t, "downloads", h.downloads(), "config.json", "tokenizer.json", "model.safetensors")
}

func TestConversionNeedsRoomForItsOutput(t *testing.T) {
	files := safetensorsRepo()
	files["model.safetensors"] = check.Noise(1, 10_000)
	h := newHub(t, files)
	s := newStore(t, h)
	s.client.FreeBytes = func(string) (int64, error) { return 15_000, nil }
	_, err := s.Install(t.Context(), testRepo, copier(1, new(int)), nil)
	check.WantFault(t, err, fault.TooLarge, "20 KiB")
	check.WantList(t, "downloads", h.downloads())
}

func TestCatalogAndModelList(t *testing.T) {
	h := newHub(t, safetensorsRepo())
	s := newStore(t, h)
	pinned := source{ID: "tiny", Repo: testRepo, Commit: h.commit}
	for _, name := range []string{"config.json", "model.safetensors"} {
		pinned.Files = append(pinned.Files, download.File{Path: name, Bytes: int64(len(name)), SHA256: check.DigestOf([]byte(name))})
	}
	s.Configure(Config{Catalog: Catalog{[]entry{{source: pinned, model: Model{ID: "tiny", Name: "Tiny", Description: "Small."}}}}})
	c := copier(1, new(int))
	local := fetch(t, s, "TINY", c)
	if byName := fetch(t, s, testRepo, c); byName != local || local.ID != "tiny" || h.requestCount() != 2 {
		t.Errorf("got %v by id and %v by name in %d requests, want one model in 2", local, byName, h.requestCount())
	}
	h.files = ggufRepo()
	other := fetch(t, s, testRepo+":BF16", c)
	want := [2]Model{
		{ID: "tiny", Name: "Tiny", Description: "Small.", Bytes: 17, Installed: true, Path: local.Path},
		{ID: "owner/Tiny:BF16", Name: "Tiny BF16", Description: "From huggingface.co/owner/Tiny.", Bytes: 14, Installed: true, Path: other.Path,
			Images: true, EncoderBytes: 18},
	}
	if got := s.Models(); len(got) != 2 || [2]Model(got) != want {
		t.Errorf("Models = %+v, want %+v", got, want)
	}
}

func TestDamagedStore(t *testing.T) {
	h := newHub(t, ggufRepo())
	s := newStore(t, h)
	local := fetch(t, s, testRepo, Converter{})
	dir := filepath.Dir(local.Path)

	check.WriteFiles(t, dir, map[string][]byte{manifestName: []byte(`{"version": 1, "gg`)})
	fetch(t, s, testRepo, Converter{})
	check.WantList(t, "downloads for a cut-off manifest", h.downloads()[2:])

	check.Must(t, os.Truncate(local.Path, 3))
	if got := s.Models(); len(got) != 1 || got[0].Installed || !got[0].Partial || got[0].MissingBytes != 38 {
		t.Errorf("Models = %+v, want the cut-off model as a partial one", got)
	}
	fetch(t, s, testRepo, Converter{})
	check.WantList(t, "downloads for a cut-off shard", h.downloads()[2:], "Q4_K_M/Tiny-Q4_K_M-00001-of-00002.gguf")

	newer := []byte(`{"version": 2}`)
	check.WriteFiles(t, dir, map[string][]byte{manifestName: newer})
	_, err := s.Install(t.Context(), testRepo, Converter{}, nil)
	check.WantFault(t, err, fault.Unsupported, "newer Shale")
	check.WantContent(t, filepath.Join(dir, manifestName), newer)
}

func TestWrongEndpointBlocksOnlyDownloads(t *testing.T) {
	s := newStore(t, newHub(t, ggufRepo()))
	fetch(t, s, testRepo, Converter{})
	s.endpoint = "no address"
	fetch(t, s, testRepo, Converter{})
	for _, ref := range []string{testRepo + ":Q8_0", "owner/Other"} {
		_, err := s.Install(t.Context(), ref, copier(1, new(int)), nil)
		check.WantFault(t, err, fault.Invalid, "HF_ENDPOINT")
	}
}
