package client

import (
	"context"
	"os"
	"path/filepath"

	"github.com/shirou/gopsutil/v4/process"

	"shale/internal/atomicfile"
	"shale/internal/record"
)

const runningVersion = 1

// running is the record by which commands find the Shale that serves from their home, whatever port it was given.
type running struct {
	PID  int `json:"pid"`
	Port int `json:"port"`
}

func runningPath(home string) string { return filepath.Join(home, "running.json") }

// Announce notes that this process serves the API of a home on a port. Of several, the last one counts.
func Announce(home string, port int) error {
	return record.Write(runningPath(home), runningVersion, running{PID: os.Getpid(), Port: port}, 0o600)
}

// Withdraw takes this process's announcement back.
func Withdraw(home string) {
	if r, err := record.Read[running](runningPath(home), runningVersion); err == nil && r.PID == os.Getpid() {
		_ = atomicfile.Remove(runningPath(home)) // one that stays names a process that has ended
	}
}

// Running returns the Shale that serves from a home, if there is one. It asks no port but the one that was announced.
func Running(ctx context.Context, home, key string) (Client, bool) {
	r, err := record.Read[running](runningPath(home), runningVersion)
	if err != nil {
		return Client{}, false
	}
	if alive, _ := process.PidExistsWithContext(ctx, int32(r.PID)); !alive {
		return Client{}, false
	}
	c := Client{Port: r.Port, Key: key}
	_, err = c.health(ctx)
	return c, err == nil
}
