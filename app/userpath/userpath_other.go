//go:build !windows

package userpath

import "shale/internal/fault"

// Set says that only Windows has such a list.
func Set(dir string, _ bool) error {
	return fault.New(fault.Unsupported, "Only on Windows does Shale change PATH.").Fix("Add or remove %s in your shell's profile.", dir)
}
