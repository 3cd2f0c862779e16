package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestWrappedFaultKeepsKindCauseAndRemedy(t *testing.T) {
	err := fmt.Errorf("loading: %w", New(NotFound, "The file is gone: %w.", fs.ErrNotExist).Fix("Download %s again.", "it"))
	if !errors.Is(err, NotFound) || !errors.Is(err, fs.ErrNotExist) || errors.Is(err, Busy) {
		t.Errorf("%v: want NotFound and ErrNotExist, and not Busy", err)
	}
	cause, remedy := Explain(err)
	if cause != "The file is gone: file does not exist." || remedy != "Download it again." {
		t.Errorf("Explain = %q, %q", cause, remedy)
	}
	if cause, remedy := Explain(fs.ErrClosed); cause != fs.ErrClosed.Error() || remedy != "" {
		t.Errorf("Explain(plain error) = %q, %q", cause, remedy)
	}
}

func TestACauseEndsInOneFullStop(t *testing.T) {
	for _, wrapped := range []string{"Access is denied.", "Access is denied"} {
		if got := New(Runtime, "It cannot be read: %w.", errors.New(wrapped)).Cause; got != "It cannot be read: Access is denied." {
			t.Errorf("got %q", got)
		}
	}
}
