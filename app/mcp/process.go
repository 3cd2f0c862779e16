package mcp

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"shale/app/watch"
	"shale/installer/agents"
	"shale/internal/atomicfile"
	"shale/internal/fault"
	"shale/internal/record"
)

const (
	recordVersion = 1
	quitPatience  = 30 * time.Second
)

// launched lets a later session end the Shale that this one started. The time tells it from a process that has its id later.
type launched struct {
	PID       int32 `json:"pid"`
	CreatedMS int64 `json:"created_ms"`
}

func (t *tools) recordPath(url string) string {
	return filepath.Join(t.home, "started-"+url[strings.LastIndex(url, ":")+1:]+".json")
}

func (t *tools) outputPath() string { return filepath.Join(t.home, watch.LogFolder, "started.log") }

func (t *tools) readRecord(url string) launched {
	r, _ := record.Read[launched](t.recordPath(url), recordVersion) // a missing or damaged one names no process
	return r
}

// started returns the Shale that a session has started at that address, or nil.
func (t *tools) started(ctx context.Context, url string) *process.Process {
	r := t.readRecord(url)
	p, err := process.NewProcessWithContext(ctx, r.PID)
	if r.PID == 0 || err != nil {
		return nil
	}
	// Linux derives the time from that of the boot, which can be read a second apart.
	if created, err := p.CreateTimeWithContext(ctx); err != nil || max(created-r.CreatedMS, r.CreatedMS-created) > 2000 || !alive(ctx, p) {
		return nil
	}
	return p
}

func alive(ctx context.Context, p *process.Process) bool {
	exists, _ := process.PidExistsWithContext(ctx, p.Pid)
	states, _ := p.StatusWithContext(ctx) // Windows has none
	return exists && !slices.Contains(states, process.Zombie)
}

// detach starts a Shale that outlives this process. The channel closes if it ends first.
func (t *tools) detach(ctx context.Context, args []string, url string) (<-chan struct{}, error) {
	if _, err := record.Read[launched](t.recordPath(url), recordVersion); errors.Is(err, record.ErrNewer) {
		return nil, fault.New(fault.Unsupported, "%s is from a later version of Shale.", t.recordPath(url)).Fix("Update Shale, or delete that file.")
	}
	self, err := os.Executable()
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(t.outputPath()), 0o700)); err != nil {
		return nil, err
	}
	out, err := os.OpenFile(t.outputPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	var cmd *exec.Cmd
	for _, attributes := range detached() {
		cmd = exec.Command(self, args...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, attributes
		if err = cmd.Start(); err == nil {
			break
		}
	}
	if err != nil {
		return nil, fault.New(fault.Runtime, "Shale cannot start its own process: %w.", err).Fix("Start it with `shale serve`.")
	}
	r := launched{PID: int32(cmd.Process.Pid)}
	r.CreatedMS, _ = (&process.Process{Pid: r.PID}).CreateTimeWithContext(ctx) // without it, stop only unloads
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // its output says why it ended
	}()
	return ended, record.Write(t.recordPath(url), recordVersion, r, 0o600)
}

// lastWords is the end of what the last started Shale has printed.
func (t *tools) lastWords() string {
	data, _ := os.ReadFile(t.outputPath()) // there may be none
	return strings.Join(lastLines(string(data), 4), "\n")
}

// end returns once the process has gone and its port is free.
func (t *tools) end(ctx context.Context, p *process.Process, server agents.Server, force bool) error {
	if server.Running && !force {
		if now, err := t.backend.Status(ctx); err != nil || now.Busy {
			return cmp.Or(err, fault.New(fault.Busy, "Shale is answering requests.").Fix("Wait for them, or call stop with force."))
		}
	}
	watcher, err := os.FindProcess(int(p.Pid))
	if err == nil {
		err = interrupt(watcher)
	}
	for began := time.Now(); err == nil; err = pause(ctx) {
		if now, _ := t.backend.Find(ctx); !alive(ctx, p) && !now.Running {
			return atomicfile.Remove(t.recordPath(server.URL))
		}
		if time.Since(began) > 2*quitPatience {
			return fault.New(fault.Runtime, "Shale does not end.").Fix("Ask the user to end it.")
		} else if time.Since(began) > quitPatience {
			_ = watcher.Kill() // it may just have ended
		}
	}
	return err
}

// interrupt asks a Shale to quit. Windows has no signal for that; there, the end of the watcher ends the app.
func interrupt(p *os.Process) error {
	if runtime.GOOS == "windows" {
		return p.Kill()
	}
	return p.Signal(syscall.SIGTERM)
}
