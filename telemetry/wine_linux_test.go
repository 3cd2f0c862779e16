package telemetry

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// wine is a prefix with Wine's own DLLs linked into it. It is never booted, which would take half a minute.
type wine struct{ prefix, system32, fakes string }

func newWine(t *testing.T) wine {
	t.Helper()
	const mingw = "x86_64-w64-mingw32-gcc"
	if testing.Short() {
		t.Skip("Wine is left out of short runs")
	}
	need(t, mingw, "wine", "wineserver")
	var builtins []string
	for _, folder := range []string{"/usr/lib/*/wine", "/usr/lib*/wine", "/opt/wine*/lib*/wine"} {
		if builtins == nil {
			builtins, _ = filepath.Glob(folder + "/x86_64-windows/*")
		}
	}
	if builtins == nil {
		t.Skip("Wine's 64-bit DLLs are not installed")
	}
	w := wine{prefix: t.TempDir()}
	w.system32, w.fakes = filepath.Join(w.prefix, "drive_c/windows/system32"), filepath.Join(w.prefix, "drive_c/fakes.dll")
	write(t, filepath.Join(w.prefix, ".update-timestamp"), "disable")
	link(t, "../drive_c", filepath.Join(w.prefix, "dosdevices/c:"))
	link(t, "/", filepath.Join(w.prefix, "dosdevices/z:"))
	for _, dll := range builtins {
		link(t, dll, filepath.Join(w.system32, filepath.Base(dll)))
	}
	compile(t, mingw, w.fakes, "fake.c", "nvml.c", "sysman.c", "adl.c", "dxgi.c", "cfgmgr.c")
	if prng := filepath.Join(w.system32, "bcryptprimitives.dll"); !slices.ContainsFunc(builtins, func(dll string) bool {
		return filepath.Base(dll) == filepath.Base(prng)
	}) {
		compile(t, mingw, prng, "prng.c")
	}
	t.Cleanup(func() {
		for _, flag := range []string{"-k", "-w"} {
			_ = w.command(context.Background(), "wineserver", flag).Run() // it fails if the server has already left
		}
	})
	return w
}

// install puts a copy of the fakes at path, in place of any link to Wine's own DLL.
func (w wine) install(t *testing.T, path string) {
	t.Helper()
	data, err := os.ReadFile(w.fakes)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
	write(t, path, string(data))
}

func (w wine) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = filepath.Join(w.prefix, "drive_c")
	cmd.Env = append(os.Environ(), "WINEPREFIX="+w.prefix, "WINEDEBUG=-all,err+all", "DISPLAY=", `SHALE_HOME=C:\home`,
		"WINEDLLOVERRIDES=dxgi,gdi32,pdh,cfgmgr32=n;wineboot.exe,winedbg.exe=d", fakesVariable+`=C:\fakes.dll`)
	// Windows sets this, and an unbooted prefix does not. Package ffi unpacks its DLL there at start, or panics.
	cmd.Env = append(cmd.Env, `LOCALAPPDATA=C:\local`)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// build runs a go command that makes a Windows program.
func (w wine) build(t *testing.T, verb string, args ...string) string {
	t.Helper()
	exe := filepath.Join(w.prefix, "drive_c", verb+".exe")
	cmd := exec.Command("go", append([]string{verb, "-o", exe}, args...)...)
	cmd.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return exe
}

func (w wine) run(t *testing.T, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := w.command(ctx, "wine", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s\n%s", cmd, err, out, &stderr)
	}
	return out
}

func TestWine(t *testing.T) {
	w := newWine(t)

	t.Run("the readers' tests", func(t *testing.T) {
		out := string(w.run(t, w.build(t, "test", "-c", "."), "-test.v", "-test.run=^Test(Vendor|PC)"))
		if strings.Contains(out, "--- SKIP") || !strings.Contains(out, "--- PASS: TestPC") {
			t.Error("the tests did not all run")
		}
		t.Log(out)
	})

	t.Run("the program reads a PC with three Radeons", func(t *testing.T) {
		for _, name := range []string{"atiadlxx.dll", "dxgi.dll", "gdi32.dll", "pdh.dll", "cfgmgr32.dll"} {
			w.install(t, filepath.Join(w.system32, name))
		}
		// A DLL beside the program, in its working folder, must not be loaded: its cards would show up.
		w.install(t, filepath.Join(w.prefix, "drive_c/nvml.dll"))
		out := w.run(t, w.build(t, "build", "-tags", "nogui", "shale"), "gpus", "--json")
		var printed struct {
			Cards []Card `json:"gpus"`
		}
		if err := json.Unmarshal(out, &printed); err != nil {
			t.Fatalf("%v in %s", err, out)
		}
		wantCards(t, printed.Cards, pcR9700, pcRX9070)
	})
}
