//go:build !nogui && cgo

package desktop

import (
	"errors"
	"strings"
	"testing"

	"shale/internal/fault"
)

func TestNoDisplayIsAFault(t *testing.T) {
	for display, want := range map[string]string{"": "DISPLAY is not set", "not a display": `"not a display" cannot be opened`} {
		t.Setenv("DISPLAY", display)
		if err := Available(); !errors.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a fault with %q", err, want)
		}
	}
}
