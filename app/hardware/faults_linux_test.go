package hardware

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"shale/engine/enginetest"
)

func compile(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skip("gcc is not installed")
	}
	if out, err := exec.Command("gcc", append([]string{"-shared", "-fPIC"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// faultyPack is the real pack with testdata/backend.c as its CUDA backend.
func faultyPack(t *testing.T, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	libraries, _ := filepath.Glob(filepath.Join(enginetest.Runtime(t), "lib*")) // the pattern is well-formed
	for _, path := range libraries {
		if name := filepath.Base(path); !strings.Contains(name, "ggml-cuda") {
			if err := os.Symlink(path, filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	compile(t, append([]string{"-o", filepath.Join(dir, "libggml-cuda.so"), "testdata/backend.c"}, flags...)...)
	return dir
}

func TestADriverThatCrashesIsSurvived(t *testing.T) {
	s := Find(t.Context(), faultyPack(t, "-DCRASH"))
	if got := strings.Join(s.Problems, " "); s.CPU != "" || !strings.Contains(got, "crashed") || !strings.Contains(got, "SIGSEGV") || s.FreeRAMBytes == 0 {
		t.Errorf("got %+v, want the crash named and the RAM known", s)
	}
}

func TestADriverThatHangsIsGivenUp(t *testing.T) {
	err := ask(t.Context(), job{Runtime: faultyPack(t, "-DHANG")}, 300*time.Millisecond, func(message) bool { return true })
	if err == nil || !strings.Contains(err.Error(), "did not answer") {
		t.Errorf("got %v, want a time-out", err)
	}
}

func TestALibraryIsNamedWithWhatItLacks(t *testing.T) {
	elsewhere := t.TempDir()
	compile(t, "-o", filepath.Join(elsewhere, "libvendor.so"), "-xc", os.DevNull)
	s := Find(t.Context(), faultyPack(t, "-DLACK", "-L"+elsewhere, "-Wl,--no-as-needed", "-lvendor"))
	if got := strings.Join(s.Problems, " "); s.CPU == "" || !strings.Contains(got, "CUDA backend does not load: libvendor.so") {
		t.Errorf("got %+v, want a working CPU and the missing library named", s)
	}
}

func TestVariablesAreHiddenFromC(t *testing.T) {
	var getenv func(string) string
	purego.RegisterLibFunc(&getenv, purego.RTLD_DEFAULT, "getenv")
	for _, name := range append(hidingVariables(), "DRI_PRIME") {
		t.Setenv(name, "1!")
	}
	t.Setenv(vulkanDevices, "")
	t.Setenv(hiddenVariables, "")
	if getenv("HIP_VISIBLE_DEVICES") != "1!" {
		t.Fatal("C does not see the test's variables")
	}
	ShowAllCards()
	for _, name := range hidingVariables() {
		if got := getenv(name); got != "" || !slices.Contains(Hidden(), name) {
			t.Errorf("%s is %q in C, and the hidden ones are %q", name, got, Hidden())
		}
	}
	if got := getenv("DRI_PRIME"); got != "1" {
		t.Errorf("DRI_PRIME is %q, want it to choose without hiding", got)
	}
}

func TestOnlyShalesOwnVariableChoosesVulkanDevices(t *testing.T) {
	if os.Getenv("GGML_VK_VISIBLE_DEVICES") == "" {
		t.Skip("GGML_VK_VISIBLE_DEVICES does not name a software Vulkan device; run `make test`")
	}
	software := func() (keys []string) {
		for _, c := range Find(t.Context(), enginetest.Runtime(t)).Machine().Cards {
			if strings.Contains(c.Name, "llvmpipe") {
				keys = append(keys, c.Key)
			}
		}
		return keys
	}
	t.Setenv(vulkanDevices, "")
	if got := software(); len(got) != 0 {
		t.Errorf("got %q, though ggml's variable alone should not reach ggml", got)
	}
	t.Setenv(vulkanDevices, "0,0")
	if got := software(); len(got) == 0 && os.Getenv("CI") == "" {
		t.Skip("the first Vulkan device is not Mesa's software one")
	} else if len(got) != 2 || got[0] == got[1] {
		t.Errorf("got %q, want twins with keys of their own", got)
	}
}
