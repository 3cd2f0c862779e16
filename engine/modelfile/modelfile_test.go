package modelfile

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"shale/engine/synth"
)

func TestAFileIsWholeOnceItIsCompleteAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := synth.Write(t.Context(), path, synth.TinyDense(), nil); err != nil {
		t.Fatal(err)
	}
	set := Note(path, "")
	size := set[0].Bytes
	for name, c := range map[string]struct {
		bytes   int64
		written bool
		want    bool
	}{
		"cut off":                  {bytes: size / 2},
		"of full size, but in use": {bytes: size, written: true},
		"left alone":               {bytes: size, want: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := os.Truncate(path, c.bytes); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			done := make(chan error, 1)
			go func() { done <- set.AwaitWhole(ctx) }()
			for ; len(done) == 0; time.Sleep(700 * time.Millisecond) {
				if c.written {
					_ = os.Chtimes(path, time.Now(), time.Now())
				}
			}
			if err := <-done; (err == nil) != c.want {
				t.Errorf("%s: got %v, want it whole: %t", name, err, c.want)
			}
		})
	}
}
