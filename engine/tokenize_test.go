package engine_test

import (
	"context"
	"errors"
	"testing"

	"shale/engine"
	"shale/engine/chat"
)

func TestACountEndsWithItsRequest(t *testing.T) {
	e := scriptedEngine(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if n, err := e.Count(ctx, engine.Request{Messages: []chat.Message{{Role: chat.User, Text: "Hi"}}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %d, %v; want the count cancelled", n, err)
	}
}
