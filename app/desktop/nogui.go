//go:build nogui || !cgo

package desktop

import (
	"context"

	"shale/gui/backend"
	"shale/internal/fault"
)

// Available says that this build cannot open a window.
func Available() error {
	return fault.New(fault.Unsupported, "This build of Shale has no window.").
		Fix("Use \"shale serve\" or \"shale run\", or build it with cgo and without the nogui tag.")
}

// Run returns the fault of Available.
func Run(context.Context, backend.Service, Options) error { return Available() }
