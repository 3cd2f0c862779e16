package ggml

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"shale/internal/fault"
)

// standIns copies DLLs of testdata/windows, which scripts/wine.sh builds, to a new folder. Each is given as its name
// there and its name in the folder.
func standIns(t *testing.T, names ...string) (dir string) {
	t.Helper()
	built := os.Getenv("SHALE_TEST_DLLS")
	if built == "" {
		t.Skip("SHALE_TEST_DLLS does not name the stand-in DLLs; run `make wine`")
	}
	dir, err := os.MkdirTemp(built, "pack") // a DLL that is loaded cannot be removed
	for i := 0; err == nil && i < len(names); i += 2 {
		var data []byte
		to := filepath.Join(dir, names[i+1])
		if data, err = os.ReadFile(filepath.Join(built, names[i])); err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.WriteFile(to, data, 0o600))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func visualC(t *testing.T, version string) (dir string) {
	t.Helper()
	return standIns(t, version+".dll", "msvcp140.dll", version+".dll", "vcruntime140.dll", version+".dll", "vcruntime140_1.dll")
}

func TestTheVisualCRuntimeIsChecked(t *testing.T) {
	old, enough := visualC(t, "14.39"), visualC(t, "14.40")
	for name, c := range map[string]struct{ pack, system, want string }{
		"a clean Windows":       {"", t.TempDir(), "which this PC lacks"},
		"an old one":            {"", old, "msvcp140.dll is 14.39"},
		"a new one":             {t.TempDir(), enough, ""},
		"the pack's goes first": {enough, old, ""},
	} {
		err := checkVisualC(c.pack, c.system)
		f, _ := errors.AsType[*fault.Error](err)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(f.Cause, c.want) || f.Address == "" || !strings.Contains(f.Remedy, f.Address)) {
			t.Errorf("%s: got %v, want %q and where to get it", name, err, c.want)
		}
	}
}

func TestAnOldVisualCRuntimeIsNeverRun(t *testing.T) {
	dir := standIns(t, "user.dll", "ggml-base.dll", "14.39.dll", "msvcp140.dll")
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "Visual C++ runtime 14.40") {
		t.Errorf("got %v, want the runtime named", err)
	}
}

func TestLibrariesThatABackendLoadsLaterAreFound(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH"))
	t.Setenv("HIP_PATH", standIns(t, "14.40.dll", `bin\rocblas.dll`)+`\`)
	backend, err := openNamed(standIns(t, "backend.dll", "ggml-sycl.dll", "14.40.dll", "ur_adapter.dll"), "ggml-sycl")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"ur_adapter.dll", "rocblas.dll"} {
		if backend.find("load_later").call(uintptr(unsafe.Pointer(cString(name)))) == 0 {
			t.Errorf("the backend does not find %s", name)
		}
	}
}
