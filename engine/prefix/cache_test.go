package prefix

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"
)

// parked is a conversation of one letter, with a state of 1,000 bytes and a snapshot of 100.
func parked(letter byte, length int) *Parked {
	data := func(n int) []byte { return bytes.Repeat([]byte{letter}, n) }
	return &Parked{State: data(1000), Head: []byte{}, Conversation: Conversation{
		Stamp:  Stamp{owner: hashOwner(string(letter))},
		Tokens: slices.Repeat([]int32{int32(letter)}, length), Settled: length - 5, Floor: length,
		Snapshots: []Snapshot{{At: length - 5, Place: Question, Data: data(100)}},
	}}
}

func find(c *Cache, letter byte) Hit {
	hit, _ := c.Find(parked(letter, 5000).Tokens, 1<<20)
	return hit
}

// held lists the letters whose conversations the cache has.
func held(c *Cache) (letters string) {
	for _, letter := range []byte("abcde") {
		if find(c, letter).Gain > 0 {
			letters += string(letter)
		}
	}
	return letters
}

// setup describes a store with one model's cache. Without a Dir, it has no disk.
type setup struct {
	Dir                 string
	RAMBytes, DiskBytes int64
	Identity            [32]byte
}

func (o setup) open() *Cache {
	return NewStore(o.Dir, Budget{DiskBytes: o.DiskBytes}).Open(Options{Identity: o.Identity, UsualRAMBytes: o.RAMBytes})
}

func open(t *testing.T, o setup) *Cache {
	c := o.open()
	t.Cleanup(c.Close)
	return c
}

// store parks each conversation in a run of its own, and returns the folder's files.
func store(o setup, all ...*Parked) []string {
	for _, p := range all {
		c := o.open()
		files, _ := c.store.list()
		for _, f := range files { // so that a coarse clock cannot tie them
			touch(f.path, f.used.Add(-time.Minute))
		}
		c.Park(p)
		c.Close()
	}
	files, _ := filepath.Glob(filepath.Join(o.Dir, "*"))
	return files
}

func TestRAMKeepsTheLatestWithinItsBudget(t *testing.T) {
	c := open(t, setup{RAMBytes: 3400})
	for _, letter := range []byte("abc") {
		c.Park(parked(letter, 50))
	}
	c.Restored(find(c, 'a'))
	c.Park(parked('d', 50))
	c.Park(parked('d', 80))
	if s := c.Stats(); held(c) != "acd" || s.RAMBytes != 3300 || s.Evictions != 1 || find(c, 'd').Keep != 80 {
		t.Errorf("holds %q with %+v, want acd, the last in its later turn", held(c), s)
	}
	if c.Hold([][]byte{find(c, 'a').Parked.Snapshots[0].Data}); held(c) != "acd" || c.Stats().RAMBytes != 3300 {
		t.Errorf("a shared snapshot counts twice: %+v", c.Stats())
	}
	if c.Hold([][]byte{make([]byte, 200)}); held(c) != "ad" {
		t.Errorf("holds %q beside a live snapshot, want ad", held(c))
	}
	if hit, _ := c.Find(parked('d', 90).Tokens, 79); hit.Gain != 0 {
		t.Errorf("a conversation that does not fit the context was offered: %+v", hit)
	}
}

func TestNearCopiesGoFirst(t *testing.T) {
	c := open(t, setup{RAMBytes: 3400})
	c.Park(parked('a', 200))
	for i := range 10 {
		p := parked('b', 200)
		p.Tokens[190] = int32(i)
		c.Park(p)
	}
	if find(c, 'a').Gain == 0 {
		t.Error("copies of one conversation pushed out another")
	}
}

func TestDiskOutlivesTheCacheWithinItsBudget(t *testing.T) {
	o := setup{Dir: filepath.Join(t.TempDir(), "测试 é"), DiskBytes: 2*fileBytes(parked('a', 80)) + 10}
	files := store(o, parked('a', 50), parked('b', 50), parked('c', 50))
	c := open(t, o)
	got, err := c.Load(t.Context(), find(c, 'b'))
	want := parked('b', 50)
	want.Stamp = Stamp{} // the request that restores it sets its own
	if len(files) != 2 || held(c) != "bc" || err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%d files hold %q, and b is %+v, %v", len(files), held(c), got, err)
	}
	for _, path := range []string{o.Dir, files[0]} {
		if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v, want it private", path, info.Mode())
		}
	}
	o.DiskBytes *= 2
	if files = store(o, parked('c', 80)); len(files) != 2 || find(open(t, o), 'c').Keep != 80 {
		t.Errorf("%d files after a later turn, want it in place of the earlier", len(files))
	}
	o.Identity[0]++
	if held(open(t, o)) != "" || len(store(o)) != 2 {
		t.Error("another model used or removed the files")
	}
}

func TestAGrowingConversationIsStoredEarlyButSeldom(t *testing.T) {
	o := setup{Dir: t.TempDir(), DiskBytes: 1 << 20}
	store(o, parked('a', 2000))
	c := open(t, o)
	for _, step := range []struct {
		p    *Parked
		want bool
	}{{parked('a', 2400), false}, {parked('a', 2600), true}, {parked('b', 500), false}, {parked('b', 1500), true}} {
		if got := c.Unsaved(step.p.Tokens); got != step.want {
			t.Errorf("Unsaved with %d tokens = %t", len(step.p.Tokens), got)
		}
	}
}

func TestEveryDamageToAFileIsFound(t *testing.T) {
	p := parked('a', 40)
	p.State, p.Head, p.Snapshots[0].Data = []byte("state"), []byte("head"), []byte("snapshot")
	path := store(setup{Dir: t.TempDir(), DiskBytes: 1 << 20}, p)[0]
	good, err := os.ReadFile(path)
	if _, sound := readFile(t.Context(), path, [32]byte{}, 40); err != nil || sound != nil {
		t.Fatal(err, sound)
	}
	bad := [][]byte{append(slices.Clone(good), 0)}
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		bad = append(bad, flipped, good[:i])
	}
	for _, content := range bad {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readFile(t.Context(), path, [32]byte{}, 40); !errors.Is(err, errDamaged) && !errors.Is(err, errLater) {
			t.Fatalf("%q was read with %v", content, err)
		}
	}
}

func TestForeignFilesAreDroppedAndLaterOnesLeft(t *testing.T) {
	o := setup{Dir: t.TempDir(), DiskBytes: 1 << 20}
	files := store(o, parked('a', 50), parked('b', 50))
	for i, at := range []int{len(fileMagic), len(fileMagic) + 4 + 31} { // the version, and the identity's last byte
		content, _ := os.ReadFile(files[i])
		content[at]++
		if err := os.WriteFile(files[i], content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	unfinished := filepath.Join(o.Dir, ".x.prompt.1.tmp")
	if err := os.WriteFile(unfinished, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	touch(unfinished, time.Now().Add(-time.Hour))
	if c := open(t, o); held(c) != "" || c.Stats().Dropped != 1 {
		t.Errorf("holds %q with %+v, want nothing and one dropped", held(c), c.Stats())
	}
	o.DiskBytes = 1
	if left := store(o, parked('c', 50)); !slices.Equal(left, files[:1]) {
		t.Errorf("left %q, want the later version's file alone", left)
	}
}

func TestAFolderThatCannotBeMadeLeavesRAM(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	c := open(t, setup{RAMBytes: 1 << 20, DiskBytes: 1 << 20, Dir: filepath.Join(file, "prompts")})
	if c.Park(parked('a', 2000)); find(c, 'a').Parked == nil {
		t.Error("the conversation is not in RAM")
	}
}
