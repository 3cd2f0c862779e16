package instance

import (
	"os"
	"path/filepath"
	"testing"
)

func take(t *testing.T, home string, raise bool) *Claim {
	t.Helper()
	c, err := Take(t.Context(), home, raise)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestASecondLaunchRaisesTheFirst(t *testing.T) {
	home := t.TempDir()
	for _, stale := range []string{"window.lock", "window.raise"} {
		if err := os.WriteFile(filepath.Join(home, stale), []byte("1"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	first := take(t, home, true)
	if first == nil {
		t.Fatal("what a dead Shale left keeps the claim")
	}
	if take(t, home, false) != nil || first.answer() {
		t.Error("a hidden launch took the claim, or knocked")
	}
	raised := make(chan struct{})
	go first.Listen(t.Context(), raised)
	if take(t, home, true) != nil {
		t.Error("the claim was given twice")
	}
	<-raised
	first.Close()
	for _, home := range []string{home, filepath.Join(t.TempDir(), "other")} {
		c := take(t, home, true)
		if c == nil {
			t.Fatalf("no claim to %s", home)
		}
		defer c.Close()
	}
}
