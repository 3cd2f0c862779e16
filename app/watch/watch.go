// Package watch keeps Shale running. The process that the user starts stays small and loads no driver: it runs the app
// as its child, keeps the log, saves a crash and starts the app again.
//
// The child's standard error is a pipe to the watcher, which so gets all that Go, llama.cpp or a driver has to say, and
// the exit status tells of a fault that Go never sees. The child's standard output is the user's standard error.
// Its input is a pipe that ends with the watcher.
package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"shale/internal/fault"
)

const (
	mostRestarts  = 3
	restartPeriod = 10 * time.Minute
	// quitPatience is how long an app that quits may go without a word. Past it, it waits for a driver or a long pass.
	quitPatience = 10 * time.Second
)

// Options say what to run.
type Options struct {
	Args    []string // without the program's name
	Home    string
	Version string
	Stderr  io.Writer

	quitPatience time.Duration // for tests
}

// Run runs the app until it ends by itself or is killed, and returns its exit code. The end of ctx asks it to quit.
// The error says why it is not, or no longer, started.
func Run(ctx context.Context, o Options) (exitCode int, err error) {
	debug.SetGCPercent(10) // the heap would otherwise grow to 4 MB before it is collected
	self, err := os.Executable()
	if err != nil {
		return 1, startFault(err)
	}
	log := logIn(o.Home)
	var restarts []time.Time
	for resume := (State{}); ; {
		log.note("Shale %s starts.", o.Version)
		out := &output{user: o.Stderr, log: log, state: resume, quits: make(chan struct{}, 1)}
		end, err := runOnce(ctx, self, o, out)
		if err != nil {
			return 1, startFault(err)
		}
		if end.forced {
			// It may still be writing to out, if even a kill has not ended it.
			const text = "Shale did not end in time when it was asked to quit, and was killed."
			fmt.Fprintln(o.Stderr, text)
			log.note(text)
			Forget(o.Home)
			return end.code, nil
		}
		if !end.crashed {
			log.note("Shale has ended (%s).", end.how)
			if end.killed {
				out.say("Shale was killed, by someone or by the system for lack of memory.")
			}
			return end.code, nil
		}
		crash := out.crash(end)
		changed := out.state.Files.Changed()
		if changed != "" {
			crash.blameFile(changed, end.step)
		}
		err = crash.save(o, out.text())
		out.say(crash.What())
		if err != nil {
			out.say(fmt.Sprintf("The crash cannot be saved (%v).", err))
		}
		if end.asked || out.quitting {
			Forget(o.Home)
			return end.code, nil
		}
		if restarts = recent(restarts, time.Now()); len(restarts) == mostRestarts && changed == "" {
			log.note("Shale is not started again.")
			return 1, fault.New(fault.Runtime, "Shale has crashed again after %d restarts in ten minutes, and stays stopped.", mostRestarts).
				Fix("Run `shale doctor`. `shale report` packs the crashes for a bug report.")
		}
		resume = State{Flags: out.state.Flags, Safer: crash.Step}
		if changed != "" {
			resume.Files = out.state.Files
		} else {
			restarts = append(restarts, time.Now())
		}
		out.say("Shale is starting again.")
	}
}

func recent(times []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(times, func(t time.Time) bool { return now.Sub(t) > restartPeriod })
}

func startFault(err error) error {
	return fault.New(fault.Runtime, "Shale cannot start its own process: %w.", err).
		Fix("Check that no security program blocks it, or set %s=1 to do without restarts.", OffVariable)
}

// ending is how a child ended.
type ending struct {
	code    int
	how     string
	crashed bool
	killed  bool
	asked   bool // to quit
	forced  bool // it did not, and was killed
	step    Step // the path that it took
}

// runOnce starts the child from out's state, and waits for it.
func runOnce(ctx context.Context, self string, o Options, out *output) (ending, error) {
	last, _ := Last(o.Home)
	out.state.Safer = max(out.state.Safer, last.Step)
	step := out.state.Safer
	resume, _ := json.Marshal(out.state) // it holds nothing that JSON lacks
	cmd := exec.Command(self, o.Args...)
	cmd.Env = slices.Concat(os.Environ(), out.state.Safer.environment(), []string{childVariable + "=" + string(resume)})
	cmd.Stdout, cmd.Stderr = o.Stderr, out
	cmd.WaitDelay = time.Second // a browser that the app has opened keeps the pipe
	input, err := cmd.StdinPipe()
	if err != nil {
		return ending{}, err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(faultSignals(), syscall.SIGABRT, syscall.SIGQUIT)...)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return ending{}, err
	}
	waited := make(chan error, 1)
	go func() { waited <- cmd.Wait() }()
	patience := cmp.Or(o.quitPatience, quitPatience)
	var overdue <-chan time.Time
	for quit, asked := ctx.Done(), false; ; {
		select {
		case <-quit:
			_, _ = input.Write([]byte{'q'}) // it fails if the child has ended
			letRun(cmd.Process)
			quit, overdue = nil, time.After(patience)
		case <-out.quits:
			overdue = time.After(patience)
		case <-overdue:
			return kill(cmd.Process, waited), nil
		case s := <-signals: // whoever sends one wants the app's stacks, not the watcher's
			asked = asked || s == syscall.SIGQUIT
			_ = cmd.Process.Signal(s)
		case err := <-waited:
			if cmd.ProcessState == nil {
				return ending{}, errors.Join(err, cmd.Process.Kill())
			}
			out.flush()
			end := judge(cmd.ProcessState)
			end.asked, end.step = asked || ctx.Err() != nil, step
			return end, nil
		}
	}
}

// kill does not wait long for a process to go, since one that is stuck inside the kernel's driver never does.
func kill(p *os.Process, waited <-chan error) ending {
	_ = p.Kill() // it fails if the process has just ended
	select {
	case <-waited:
	case <-time.After(2 * time.Second):
	}
	return ending{code: 128 + int(syscall.SIGKILL), forced: true}
}

func faultSignals() []os.Signal {
	return []os.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE}
}

func judge(p *os.ProcessState) ending {
	if status, _ := p.Sys().(syscall.WaitStatus); status.Signaled() {
		s := status.Signal()
		deliberate := slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE}, s)
		return ending{code: 128 + int(s), how: p.String(), crashed: !deliberate, killed: s == syscall.SIGKILL}
	}
	return ending{code: p.ExitCode(), how: p.String(), crashed: isCrash(uint32(p.ExitCode()))}
}

// isCrash judges an exit code. That of a wrong command line cannot occur, since the watcher has parsed the same one.
func isCrash(code uint32) bool {
	const (
		failed        = 1 // also Windows' Task Manager, and Xlib when the desktop ends
		interrupted   = 130
		consoleClosed = 0xC000013A
		loggedOff     = 0x40010004
		noDesktop     = 0xC000026B // a start during logoff
		stopProcess   = 0xFFFFFFFF // PowerShell's
	)
	return !slices.Contains([]uint32{0, failed, interrupted, consoleClosed, loggedOff, noDesktop, stopProcess}, code)
}
