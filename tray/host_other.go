//go:build !linux

package tray

import "runtime"

// host is the part of the desktop that shows tray icons. Windows and macOS always have one.
type host struct{}

func openHost() (*host, error) { return &host{}, nil }

func (*host) present() bool { return runtime.GOOS == "windows" || runtime.GOOS == "darwin" }

func (*host) close() {}
