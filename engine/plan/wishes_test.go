package plan

import (
	"errors"
	"strings"
	"testing"

	"shale/internal/fault"
)

func TestImpossibleWishesAreRefused(t *testing.T) {
	if _, err := Choose(flagship(), pc("linux", 64), Wishes{CacheBytes: 1}); err == nil || !strings.Contains(err.Error(), "--expert-cache") {
		t.Errorf("a cache without a card: got %v", err)
	}
	if _, err := Choose(Needs{}, pc("linux", 64), Wishes{}); !errors.Is(err, fault.Unsupported) {
		t.Errorf("a header without layers: got %v", err)
	}
}
