package telemetry

import (
	"runtime"
	"testing"

	"shale/internal/units"
)

func TestHowFarPageFilesCanGrow(t *testing.T) {
	for name, c := range map[string]struct {
		entries                   []string
		freeGiB, diskGiB, wantGiB int64
	}{
		"managed":          {[]string{`?:\pagefile.sys`}, 900, 4000, 3*64 - 4},
		"on a small disk":  {[]string{`c:\pagefile.sys 0 0`}, 300, 480, 480/8 - 4},
		"on a full disk":   {[]string{`?:\pagefile.sys`}, 7, 1000, 7},
		"of a fixed size":  {[]string{`c:\pagefile.sys 4096 4096`}, 900, 1000, 0},
		"two, with limits": {[]string{`c:\pagefile.sys 2048 8192`, `d:\pagefile.sys 2048 2048`}, 900, 1000, 6},
		"off":              {[]string{""}, 900, 1000, 0},
	} {
		files := pageFiles{c.entries, 4 * units.GiB, 64 * units.GiB, func(string) (int64, int64) { return c.freeGiB * units.GiB, c.diskGiB * units.GiB }}
		if got := files.growthBytes(); got != c.wantGiB*units.GiB {
			t.Errorf("%s: got %s, want %d GiB", name, units.Bytes(got), c.wantGiB)
		}
	}
}

func TestOnlyWindowsHasACommitLimit(t *testing.T) {
	if total, free := Commit(); (total > 0) != (runtime.GOOS == "windows") || free > total || free < 0 {
		t.Errorf("%d of %d bytes are free", free, total)
	}
}
