package prefix

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func filesIn(dir string) int {
	entries, _ := os.ReadDir(dir)
	return len(entries)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestForgetReachesEveryModelsFilesWithNoCacheOpen(t *testing.T) {
	o := setup{Dir: t.TempDir()}
	store(o, parked('a', 50), parked('b', 50))
	other := o
	other.Identity[0]++
	store(other, parked('a', 60))
	s := NewStore(o.Dir, Budget{})
	name := filepath.Base(s.newPath(o.Identity, s.Stamp("a")))
	must(t, os.WriteFile(filepath.Join(o.Dir, name), []byte("damaged"), 0o600))
	must(t, os.WriteFile(filepath.Join(o.Dir, "."+name+".1.tmp"), []byte("unfinished"), 0o600))

	must(t, s.Forget("a"))
	if got := filesIn(o.Dir); got != 1 || s.DiskBytes() != fileBytes(parked('b', 50)) || held(open(t, o)) != "b" {
		t.Errorf("%d files of %d bytes are left, want b's alone", got, s.DiskBytes())
	}
	must(t, s.Clear())
	if got := filesIn(o.Dir); got != 0 {
		t.Errorf("%d files are left after Clear", got)
	}
}

// A long conversation goes to the disk as soon as it is parked, so Forget meets it at any stage of its way.
func TestAForgottenConversationIsNeverStoredLater(t *testing.T) {
	o := setup{Dir: t.TempDir(), RAMBytes: 1 << 30}
	for round := range 40 {
		c := o.open()
		early, late := parked('a', 2000), parked('a', 3000)
		early.State = make([]byte, 1<<20)
		c.Park(early)
		for range round {
			c.store.DiskBytes() // takes a moment
		}
		must(t, c.store.Forget("a"))
		left := filesIn(o.Dir)
		c.Park(late)
		found := held(c)
		c.Close()
		if left != 0 || found != "" || filesIn(o.Dir) != 0 {
			t.Fatalf("round %d: %d files and %q after Forget, and %d files after Close", round, left, found, filesIn(o.Dir))
		}
	}
}

func TestAnOwnerIsCachedAgainAfterItWasForgotten(t *testing.T) {
	c := open(t, setup{RAMBytes: 1 << 20})
	must(t, c.store.Forget("a"))
	must(t, c.store.Clear())
	p := parked('a', 50)
	p.Stamp = c.store.Stamp("a")
	c.Park(p)
	if held(c) != "a" {
		t.Error("a later request's conversation was not kept")
	}
}

func TestTidyRemovesWhatHasExpiredOrIsOfTheFirstFormat(t *testing.T) {
	const day = 24 * time.Hour
	o := setup{Dir: t.TempDir()}
	store(o, parked('a', 50), parked('b', 50), parked('c', 50), parked('d', 50), parked('e', 50))
	c := open(t, o)
	path := func(letter byte) string { return find(c, letter).entry.file }
	touch(path('a'), time.Now().Add(-6*day))
	touch(path('b'), time.Now().Add(-8*day))
	touch(path('c'), time.Now().Add(365*day))
	content, err := os.ReadFile(path('d'))
	must(t, err)
	binary.LittleEndian.PutUint32(content[len(fileMagic):], 1)
	must(t, os.WriteFile(path('d'), content, 0o600))

	c.store.Tidy()
	if held(c) != "ae" || filesIn(o.Dir) != 2 {
		t.Errorf("holds %q in %d files, want ae", held(c), filesIn(o.Dir))
	}
}

func TestBudgetsApplyAtOnce(t *testing.T) {
	o := setup{Dir: t.TempDir()}
	store(o, parked('a', 50), parked('b', 50))
	c := open(t, o)
	if off := c.store.SetBudget(Budget{DiskBytes: fileBytes(parked('b', 50))}); off || held(c) != "b" {
		t.Errorf("a smaller budget: holds %q, want b; turned off: %t", held(c), off)
	}
	NewStore(o.Dir, Budget{DiskBytes: -1}).Tidy()
	if got := filesIn(o.Dir); got != 0 {
		t.Errorf("a start with the disk off left %d files", got)
	}
}
