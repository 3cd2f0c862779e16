package hardware

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/probe"
)

func TestMain(m *testing.M) {
	if code, isChild := RunChild(os.Args[1:]); isChild {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

func TestSelfTest(t *testing.T) {
	if err := SelfTest(t.Context(), enginetest.Runtime(t), nil); err != nil {
		t.Errorf("the CPU: %v", err)
	}
	if err := SelfTest(t.Context(), enginetest.Runtime(t), []string{"0000:7f:1f.7"}); err == nil || !strings.Contains(err.Error(), "no card") {
		t.Errorf("a card that is not there: got %v", err)
	}
	if err := SelfTest(t.Context(), t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "does not load") {
		t.Errorf("an empty folder: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := SelfTest(ctx, enginetest.Runtime(t), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
}

func TestEveryProbeGetsItsOwnResultThoughChildrenFail(t *testing.T) {
	var steps []probe.Step
	err := Survey{Runtime: t.TempDir()}.Probe(t.Context(), CPU(), probe.Options{}, func(r probe.Result) {
		if steps = append(steps, r.Step); !strings.Contains(r.Problem, "does not load") {
			t.Errorf("got %+v, want the child's failure", r)
		}
	})
	if err != nil || !slices.Equal(steps, probe.Steps(false)) {
		t.Errorf("got %q and %v, want each probe once", steps, err)
	}
}
