package child

import (
	"context"
	"errors"
	"os"
	"runtime"
	"testing"
	"time"
)

var hoard [][]byte

// testPool's children answer with their process id, unless the job is to misbehave.
var testPool = NewPool[string, int](Kind{Flag: "--test-child", Most: 1, MemoryBytes: 256 << 20, IdleTime: time.Hour, MostJobTime: time.Minute})

func TestMain(m *testing.M) {
	do := func(job string) int {
		for job == "grow" {
			hoard = append(hoard, make([]byte, 64<<20))
		}
		if job == "hang" {
			time.Sleep(time.Hour)
		}
		return os.Getpid()
	}
	testPool.Serve(func() (func(string) int, error) { return do, nil }, func(int) {})
	os.Exit(m.Run())
}

func childID(t *testing.T) int {
	t.Helper()
	id, err := testPool.Run(t.Context(), "id", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestAChildIsKeptAndReplacedOnceItHasEnded(t *testing.T) {
	first := childID(t)
	if again := childID(t); again != first || first == os.Getpid() {
		t.Errorf("got the processes %d and %d, want the same child twice", first, again)
	}
	_ = testPool.idle[0].cmd.Process.Kill()
	if childID(t) == first {
		t.Error("got the killed child's id")
	}
}

func TestAJobPastALimitFailsAlone(t *testing.T) {
	if _, err := testPool.Run(t.Context(), "hang", 200*time.Millisecond); !errors.Is(err, ErrTime) {
		t.Errorf("got %v, want %v", err, ErrTime)
	}
	childID(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := testPool.Run(ctx, "hang", time.Minute); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's end", err)
	}
	if runtime.GOOS != "windows" || os.Getenv("SHALE_TEST_LONG") != "" { // Wine does not enforce a job's limit on memory
		if _, err := testPool.Run(t.Context(), "grow", time.Minute); !errors.Is(err, ErrMemory) {
			t.Errorf("got %v, want %v", err, ErrMemory)
		}
	}
	childID(t)
}
