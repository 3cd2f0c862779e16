package plan

import (
	"errors"
	"strings"
	"testing"

	"shale/internal/fault"
	"shale/internal/options"
)

func TestImpossibleOptionsAreRefused(t *testing.T) {
	if _, err := Choose(flagship(), pc("linux", 64), options.Engine{CacheBytes: 1}); err == nil || !strings.Contains(err.Error(), "engine.expert_cache") {
		t.Errorf("a cache without a card: got %v", err)
	}
	if _, err := Choose(Footprint{}, pc("linux", 64), options.Engine{}); !errors.Is(err, fault.Unsupported) {
		t.Errorf("a header without layers: got %v", err)
	}
}
