package runtime

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"shale/installer/internal/check"
	"shale/internal/fault"
)

func TestTheBuildSuitsTheSystemAndTheCard(t *testing.T) {
	const linux, windows = "linux/amd64", "windows/amd64"
	card := func(capability int, driver string) []CUDACard { return []CUDACard{{"RTX", capability, driver}} }
	for name, c := range map[string]struct {
		platform, glibc, backend string
		cards                    []CUDACard
		want                     string // a part of the first archive's name, or of the error
		compiles                 bool
	}{
		"RTX 50":                   {windows, "", "cuda", card(120, "581.57"), "cuda-13.4", false},
		"RTX 50, an early driver":  {windows, "", "cuda", card(120, "572.16"), "cuda-12.4", true},
		"RTX 40":                   {windows, "", "cuda", card(89, "616.92"), "cuda-13.4", false},
		"RTX 30, an older driver":  {windows, "", "cuda", card(86, "537.13"), "cuda-12.4", false},
		"RTX 20":                   {windows, "", "cuda", card(75, "616.92"), "cuda-12.4", true},
		"RTX 20, an older driver":  {windows, "", "cuda", card(75, "537.13"), "needs NVIDIA's driver 551.61", false},
		"GTX 10":                   {windows, "", "cuda", card(61, "581.57"), "cuda-12.4", true},
		"GTX 700":                  {windows, "", "cuda", card(35, "474.30"), "too old", false},
		"a card that says nothing": {windows, "", "cuda", card(0, ""), "cuda-12.4", false},
		"Ubuntu 24.04":             {linux, "2.39", "cuda", card(120, "580.95.05"), "cuda-12.8", false},
		"Debian 12":                {linux, "2.36", "cuda", card(89, "580.95.05"), "needs glibc 2.38, and this system has 2.36", false},
		"Debian 12 with Vulkan":    {linux, "2.36", "vulkan", card(35, "470.256"), "vulkan", false},
		"Ubuntu 20.04":             {linux, "2.31", "vulkan", nil, "needs glibc 2.34", false},
		"an unknown C library":     {linux, "", "rocm", nil, "rocm", false},
	} {
		s := newStore(t)
		s.platform, s.packs, s.glibc = c.platform, packs(), func() version { return parseVersion(c.glibc) }
		k, err := s.bestBuild(c.backend, c.cards)
		fit := s.FitOf(c.backend, c.cards)
		if err != nil {
			check.WantFault(t, fit.Err, fault.Unsupported, c.want)
		} else if !strings.Contains(k.archives[0].Path, c.want) || fit.Compiles != c.compiles {
			t.Errorf("%s: got %s and %+v, want %s", name, k.archives[0].Path, fit, c.want)
		}
	}
}

func TestAPackThatCannotRunIsNotDownloaded(t *testing.T) {
	s, h := linuxPackStore(t)
	s.packs[0].needs.glibc = version{2, 38}
	s.glibc = func() version { return version{2, 35} }
	_, err := s.Pack(t.Context(), "vulkan", nil, nil)
	if check.WantFault(t, err, fault.Unsupported, "glibc 2.38"); len(h.downloads()) > 0 {
		t.Errorf("%d requests were made", len(h.downloads()))
	}
	if got := systemGlibc(); runtime.GOOS == "linux" && got.major != 2 {
		t.Errorf("this system's glibc is %v", got)
	}
}

func TestANewCardGetsABuildWithCodeForIt(t *testing.T) {
	s, h := packStore(t, "windows/amd64", "cuda.zip", zipOf(t, "llama.dll", "ggml.dll", "ggml-cuda.dll"))
	older, newer := s.packs[0], s.packs[0]
	older.name, older.backend, older.needs = "12", "cuda", needs{native: []int{89}}
	newer.name, newer.backend, newer.needs = "13", "cuda", needs{native: []int{89, 120}}
	wantPack := func(capability int, want string) {
		t.Helper()
		if dir, err := s.Pack(t.Context(), "cuda", []CUDACard{{Capability: capability}}, nil); err != nil || filepath.Base(dir) != want {
			t.Errorf("for %d: got %s, %v; want %s", capability, dir, err, want)
		}
	}
	s.packs = []pack{older}
	wantPack(89, "12")
	s.packs = []pack{newer, older}
	wantPack(89, "12")
	archive := h.files["cuda.zip"]
	delete(h.files, "cuda.zip")
	wantPack(120, "12")
	h.files["cuda.zip"] = archive
	wantPack(120, "13")
}
