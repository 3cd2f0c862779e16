package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestSteps(t *testing.T) {
	for _, c := range []struct {
		from    Step
		backend string
		ownPack bool
		want    Step
	}{
		{Usual, "cuda", false, NoGraphs}, {NoGraphs, "rocm", false, Vulkan}, {Vulkan, "vulkan", false, CPU}, {CPU, "cuda", false, CPU},
		{NoGraphs, "vulkan", false, CPU}, {NoGraphs, "cuda", true, CPU}, {Usual, "cpu", false, Usual}, {NoGraphs, "", false, NoGraphs},
	} {
		if got := c.from.After(c.backend, c.ownPack); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestOldRestartsDoNotCount(t *testing.T) {
	now := time.Now()
	if got := recent([]time.Time{now.Add(-11 * time.Minute), now.Add(-9 * time.Minute)}, now); len(got) != 1 {
		t.Errorf("got %v, want the later one", got)
	}
}

func TestWindowsExitCodes(t *testing.T) {
	for code, want := range map[uint32]bool{0xC0000005: true, 0xC0000409: true, 3: true, 0xC000013A: false, 0xFFFFFFFF: false} {
		if isCrash(code) != want {
			t.Errorf("%#x: want crash = %v", code, want)
		}
	}
}

func TestLogRotates(t *testing.T) {
	l := log{filepath.Join(t.TempDir(), "logs"), 10}
	for i := range 11 {
		l.append(fmt.Appendf(nil, "%04d\n", i))
	}
	var all string
	for age := logFiles; age >= 0; age-- {
		text, _ := os.ReadFile(l.path(age))
		all += string(text) + "|"
	}
	if want := "|0004\n0005\n|0006\n0007\n|0008\n0009\n|0010\n|"; all != want {
		t.Errorf("got %q, want %q", all, want)
	}
}

func TestOutputSplitAtEveryByte(t *testing.T) {
	const text = "shale-log: logged\r\n..shale-state: {\"Doing\":\"x\"}\nSIGSEGV: bad\n\ngoroutine 1 [running]:\nmain.f()"
	for cut := range len(text) {
		var user strings.Builder
		o := &output{user: &user, log: logIn(os.DevNull)}
		fmt.Fprint(o, text[:cut])
		fmt.Fprint(o, text[cut:])
		o.flush()
		what := o.crash(ending{}).What()
		if user.String() != "..\nSIGSEGV: bad\n" || what != "Shale crashed while x: SIGSEGV: bad." ||
			!strings.HasPrefix(o.text(), "logged\n") || !strings.HasSuffix(o.text(), "main.f()\n") {
			t.Fatalf("cut at %d: got %q, %q and %q", cut, &user, what, o.text())
		}
	}
}

func TestDumpsAreBoundedAndALaterRecordStays(t *testing.T) {
	home := t.TempDir()
	const later = `{"version":2,"step":3}`
	for i := range mostDumps + 2 {
		c := Crash{Time: time.Unix(int64(i), 0)}
		if err := c.save(Options{Home: home}, ""); err != nil {
			t.Fatal(err)
		}
		if i == 0 && os.WriteFile(recordPath(home), []byte(later), 0o600) != nil {
			t.Fatal("no record")
		}
	}
	Forget(home)
	paths, _ := filepath.Glob(filepath.Join(home, CrashFolder, "crash-*"))
	record, _ := os.ReadFile(recordPath(home))
	if last, ok := Last(home); len(paths) != mostDumps || !strings.Contains(paths[0], "000002.") || string(record) != later || ok || last.Step != Usual {
		t.Errorf("got %v and %s", paths, record)
	}
}
