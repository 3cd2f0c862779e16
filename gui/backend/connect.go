package backend

import (
	"context"

	"shale/installer/agents"
)

// Connector points coding agents at Shale.
type Connector interface {
	// Connect shows the agents' settings, and writes or checks them if that is wished. A check waits for the model.
	Connect(ctx context.Context, wish agents.Wish) (agents.Connection, error)
}
