//go:build !windows

package instance

func yieldFocus() {}
