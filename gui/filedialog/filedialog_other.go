//go:build !linux && !windows

package filedialog

import "context"

// Ask returns ErrNone.
func Ask(context.Context, Request) (paths []string, err error) { return nil, ErrNone }
