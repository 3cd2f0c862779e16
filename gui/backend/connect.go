package backend

import (
	"context"

	"shale/installer/agents"
	"shale/internal/refusal"
)

// Connector points coding agents and other apps at Shale.
type Connector interface {
	// Connect shows the agents' settings, and writes, undoes or checks them if that is asked for. A check waits for the model.
	Connect(ctx context.Context, request agents.Request) (agents.Connection, error)
	// Refusals lists the latest requests that the API has turned away, newest first. It is cheap enough to poll.
	Refusals() []refusal.Record
}
