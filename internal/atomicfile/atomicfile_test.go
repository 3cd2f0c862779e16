package atomicfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestAReaderSeesOnlyWholeFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "测试 é")
	var writers sync.WaitGroup
	for letter := range byte(4) {
		writers.Go(func() {
			for range 5 {
				if err := Write(path, bytes.Repeat([]byte{letter}, 1<<16), 0o600); err != nil {
					t.Error(err)
				}
				f, err := Open(path)
				if err != nil {
					t.Error(err)
					return
				}
				got, err := io.ReadAll(f)
				if err = errors.Join(err, f.Close()); err != nil || len(got) != 1<<16 || bytes.Count(got, got[:1]) != len(got) {
					t.Errorf("read %d bytes, %v; want one writer's file", len(got), err)
				}
			}
		})
	}
	writers.Wait()
}

func TestAFailureLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path, failure := filepath.Join(dir, "f"), errors.New("no room")
	if err := Write(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := Stream(path, 0o600, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return failure
	})
	got, _ := os.ReadFile(path)
	if all, _ := os.ReadDir(dir); !errors.Is(err, failure) || string(got) != "old" || len(all) != 1 {
		t.Errorf("got %v, %q and %d files; want the failure, the old text and one file", err, got, len(all))
	}
}

func TestALinkIsFollowed(t *testing.T) {
	link, target := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "dotfile")
	if err := errors.Join(Write(target, nil, 0o600), os.Symlink(target, link)); err != nil {
		t.Skip("this account cannot make links:", err)
	}
	if _, err := os.Readlink(link); err != nil {
		t.Skip("Wine only pretends to make links:", err)
	}
	err := Write(link, []byte("new"), 0o600)
	if got, _ := os.ReadFile(target); err != nil || string(got) != "new" {
		t.Errorf("the target holds %q, %v; want the new text", got, err)
	}
}
