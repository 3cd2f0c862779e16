package autostart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheEntryFollowsTheSettingAndTheUser(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	self, _ := os.Executable()
	e := Entry{Home: t.TempDir(), Usual: true, Program: `/gone/a "b" $c 100%/shale`}
	path, _ := entryPath(e.name())
	follow := func(e Entry, wanted, wantOn bool, wantText string) {
		t.Helper()
		on, err := e.Follow(wanted)
		text, _ := os.ReadFile(path)
		if err != nil || on != wantOn || (len(text) == 0) != (wantText == "") || !strings.Contains(string(text), wantText) {
			t.Fatalf("got %v, %v and %q; want %v and %q", on, err, text, wantOn, wantText)
		}
	}
	follow(e, false, false, "")
	follow(e, true, true, `Exec="/gone/a \\"b\\" \\$c 100%%/shale" "--hidden"`)
	e.Program = self
	follow(e, true, true, self) // the program has moved
	follow(Entry{Home: e.Home, Usual: true, Program: "/a/copy"}, true, true, self)

	other := Entry{Home: t.TempDir(), Program: "/other"}
	follow(other, true, true, self)
	if entries, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*")); len(entries) != 2 {
		t.Errorf("got %v, want an entry for each home", entries)
	}
	follow(other, false, false, self)

	for _, disable := range []func() error{
		func() error { return os.Remove(path) },
		func() error { return os.WriteFile(path, []byte("[Desktop Entry]\nHidden=true\n"), 0o600) },
		func() error { return os.WriteFile(path, []byte("X-GNOME-Autostart-enabled=false\n"), 0o600) },
	} {
		if err := disable(); err != nil {
			t.Fatal(err)
		}
		follow(e, true, false, "")
		follow(e, true, true, self) // the setting went off, and the user has turned it on again
	}
	follow(e, false, false, "")
}
