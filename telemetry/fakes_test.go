package telemetry

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"shale/internal/units"
	"shale/telemetry/internal/native"
)

// variable is one of those in testdata/fakes/fake.h.
type variable uintptr

const (
	lostBus variable = iota
	hangingBus
	initCode
	oldDriver
	busy
	frozen
	startFails
	muteBridges
	domainNumber
	handles
	opened
	misuse
	hanging
	engineWalks
	legacyInits
	variables
)

// fakesVariable names the built fakes to the tests that run under Wine, where there is no compiler.
const fakesVariable = "SHALE_TEST_FAKES"

// fakes is one library that stands in for every vendor's.
type fakes struct {
	path string
	lib  *native.Library
}

// loadFakes fails the test at its end if a handle is still held or the library was misused.
func loadFakes(t testing.TB) fakes {
	t.Helper()
	f := fakes{path: os.Getenv(fakesVariable)}
	switch {
	case f.path != "":
	case runtime.GOOS != "linux":
		t.Skip("the fake drivers are built on Linux, which runs these tests under Wine too")
	default:
		f.path = filepath.Join(t.TempDir(), "fakes.so")
		compile(t, "gcc", f.path, "fake.c", "nvml.c", "sysman.c", "adl.c")
	}
	var err error
	if f.lib, err = native.At(f.path); err != nil {
		t.Fatal(err)
	}
	for v := range variables {
		f.set(v, 0)
	}
	t.Cleanup(func() {
		if held, wrong := f.get(handles), f.get(misuse); held != 0 || wrong != 0 {
			t.Errorf("%d handles still held and %d wrong calls, want none", held, wrong)
		}
		f.lib.Close()
	})
	return f
}

func need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

func compile(t testing.TB, compiler, output string, sources ...string) {
	t.Helper()
	need(t, compiler)
	cmd := exec.Command(compiler, append([]string{"-shared", "-fPIC", "-o", output}, sources...)...)
	cmd.Dir = filepath.Join("testdata", "fakes")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
}

func (f fakes) get(v variable) int { return int(f.lib.Func("fake_get").Call(uintptr(v))) }

func (f fakes) set(v variable, value int) { f.lib.Func("fake_set").Call(uintptr(v), uintptr(value)) }

func (f fakes) load(name string) (*native.Library, error) {
	if runtime.GOOS == "windows" && name == "msvcrt.dll" {
		return native.System(name)
	}
	return native.At(f.path)
}

// sampler samples with those of Windows' readers that are named. The vendors' three run on Linux too.
func (f fakes) sampler(t testing.TB, names ...string) *sampler {
	return testSampler(t, Options{}, only(windowsReaders(f.load), names...))
}

func only(readers []reader, names ...string) []reader {
	return slices.DeleteFunc(readers, func(r reader) bool { return !slices.Contains(names, r.name) })
}

func testSampler(t testing.TB, opts Options, readers []reader) *sampler {
	s := newSampler(opts, readers, nil)
	t.Cleanup(s.close)
	return s
}

// after returns the cards of the last of n rounds.
func after(s *sampler, n int) (cards []Card) {
	for range n {
		cards = s.round(context.Background(), oneShotPatience).Cards
	}
	return cards
}

// rescan ends every source's pause.
func rescan(s *sampler) {
	for _, src := range s.sources {
		src.lastScan = time.Time{}
	}
}

func show(r Reading[float64]) string {
	if !r.Known {
		return "?"
	}
	return fmt.Sprint(r.Value)
}

func showGiB(r Reading[int64]) string {
	if !r.Known {
		return "?"
	}
	return fmt.Sprintf("%.3g", float64(r.Value)/units.GiB)
}

// line writes a card on one line, with ? for what is unknown.
func line(c Card) string {
	text := fmt.Sprintf("%s %s [%s] %s%% %s/%sGiB %sC %s/%sW", c.PCI, c.Name, strings.Join(c.Readers, " "), show(c.LoadPercent),
		showGiB(c.VRAMUsedBytes), showGiB(c.VRAMTotalBytes), show(c.TemperatureCelsius), show(c.PowerWatts), show(c.PowerLimitWatts))
	if c.Link != (Link{}) {
		text += fmt.Sprintf("; slot %v, now %v, card %v", c.Link, c.Link.Now, c.Link.Card)
	}
	if c.GTTTotalBytes.Known {
		text += fmt.Sprintf("; GTT %s/%s", showGiB(c.GTTUsedBytes), showGiB(c.GTTTotalBytes))
	}
	if c.BudgetBytes.Known {
		text += "; budget " + showGiB(c.BudgetBytes)
	}
	for _, flag := range []struct {
		set  bool
		name string
	}{{c.Integrated, "integrated"}, {c.Asleep, "asleep"}, {c.Link.Hint != "", "hint"}} {
		if flag.set {
			text += "; " + flag.name
		}
	}
	if cause, _, _ := strings.Cut(c.Problem, ". "); cause != "" {
		text += "; " + cause
	}
	return text
}

func wantCards(t *testing.T, cards []Card, want ...string) {
	t.Helper()
	var got []string
	for _, c := range cards {
		got = append(got, line(c))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
