package llama

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestADamagedCachedLibffiIsReplaced(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("LOCALAPPDATA", cache)
	start := func() {
		t.Helper()
		if out, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$").CombinedOutput(); err != nil {
			t.Fatalf("%v: %.300s", err, out)
		}
	}
	start()
	found, _ := filepath.Glob(filepath.Join(cache, `github.com\jupiterrider\ffi\libffi\*\libffi-8.dll`))
	if len(found) != 1 {
		t.Fatalf("package ffi has cached %q", found)
	}
	path := found[0]
	sound, _ := os.ReadFile(path)
	for name, damaged := range map[string][]byte{"cut off": sound[:len(sound)/2], "zeroed": make([]byte, len(sound))} {
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		start()
		if got, _ := os.ReadFile(path); !bytes.Equal(got, sound) {
			t.Errorf("a copy that was %s is not replaced", name)
		}
	}
	old := time.Now().Add(-time.Hour)
	if err := os.Chtimes(path, old, old); err != nil {
		t.Fatal(err)
	}
	start()
	if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()) < time.Hour/2 {
		t.Errorf("a sound copy was written again (%v): update the hash in package fficache", err)
	}
}
