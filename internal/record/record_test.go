package record

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

type note struct {
	Text string `json:"text"`
}

func TestOnlyTheSameVersionIsReadAndALaterOneIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		stored string
		want   error
	}{
		"the same version": {`{"version": 2, "text": "old"}`, nil},
		"an earlier one":   {`{"version": 1, "text": "old"}`, ErrNone},
		"cut off":          {`{"version": 2, "te`, ErrNone},
		"another form":     {`{"version": 2, "text": 5}`, ErrNone},
		"a later one":      {`{"version": 3, "text": 5}`, ErrNewer},
	} {
		path := filepath.Join(t.TempDir(), "note.json")
		if err := os.WriteFile(path, []byte(c.stored), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read[note](path, 2); !errors.Is(err, c.want) || (got.Text == "old") != (err == nil) {
			t.Errorf("%s: read %+v and %v, want %v", name, got, err, c.want)
		}
		err := Write(path, 2, note{"new"}, 0o600)
		text, _ := os.ReadFile(path)
		got, _ := Read[note](path, 2)
		if errors.Is(c.want, ErrNewer) {
			if !errors.Is(err, ErrNewer) || string(text) != c.stored {
				t.Errorf("%s: got %v and %s, want the file kept", name, err, text)
			}
		} else if err != nil || got.Text != "new" {
			t.Errorf("%s: got %v and %s, want the new record", name, err, text)
		}
	}
}
