//go:build !windows

package telemetry

// Commit returns zeros, since only Windows has a commit limit by default.
func Commit() (totalBytes, freeBytes int64) { return 0, 0 }
