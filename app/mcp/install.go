package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shale/internal/fault"
)

// An interrupted setup gets this long to record how far its download is.
const setupGrace = 5 * time.Second

type installArguments struct {
	Model   string   `json:"model,omitempty" jsonschema:"an id from models, a GGUF file or a Hugging Face name; if left out, the stored model or else the recommendation"`
	GPUs    string   `json:"gpus,omitempty" jsonschema:"the cards to use, by number, such as 0,1"`
	Context int      `json:"context,omitempty" jsonschema:"context size in tokens; if left out, as memory allows"`
	Vision  string   `json:"vision,omitempty" jsonschema:"images: off, or where their encoder runs: cpu or gpu"`
	KV      string   `json:"kv,omitempty" jsonschema:"format of the KV cache: f16 or int8"`
	LowRAM  string   `json:"low_ram,omitempty" jsonschema:"leave experts in their file: auto, on or off"`
	Pack    string   `json:"pack,omitempty" jsonschema:"auto, cuda, rocm, sycl, vulkan or cpu"`
	Flags   []string `json:"flags,omitempty" jsonschema:"further choices of shale setup, such as --reserve=2GiB or --cpu"`

	Confirm     bool `json:"confirm,omitempty" jsonschema:"carry out the plan that these answers gave, once the user has agreed to it"`
	Cancel      bool `json:"cancel,omitempty" jsonschema:"end the install under way; what is downloaded is kept"`
	WaitSeconds *int `json:"wait_seconds,omitempty" jsonschema:"how long to wait for the end, from 0 to 600; 50 if left out"`
}

func (a installArguments) flags() []string {
	flags := slices.Clone(a.Flags)
	for _, f := range [][2]string{
		{"model", a.Model}, {"gpus", a.GPUs}, {"vision", a.Vision}, {"kv", a.KV}, {"low-ram", a.LowRAM}, {"pack", a.Pack},
	} {
		if f[1] != "" {
			flags = append(flags, "--"+f[0]+"="+f[1])
		}
	}
	if a.Context != 0 {
		flags = append(flags, "--context="+strconv.Itoa(a.Context))
	}
	return flags
}

type installResult struct {
	Summary string `json:"summary"`
	State   string `json:"state" jsonschema:"planned, running, done, failed or cancelled"`
	Model   string `json:"model"`
	Plan    string `json:"plan,omitempty"`
}

// plan is what the client was last shown.
type plan struct {
	flags []string
	model string // empty before the first plan, and once it is carried out
}

func (t *tools) install(ctx context.Context, in installArguments, progress notify) (installResult, error) {
	wait, err := within("wait_seconds", in.WaitSeconds, 0, 50, 600)
	if err != nil {
		return installResult{}, err
	}
	if in.Cancel {
		if s := t.cancelSetup(); s != nil {
			return s.result(), nil
		}
		return installResult{}, fault.New(fault.NotFound, "No install has begun in this session.").Fix("Leave cancel out.")
	}
	s, err := t.setupFor(in)
	if err != nil {
		return installResult{}, err
	}
	if s == nil {
		return t.plan(ctx, in.flags())
	}
	for end := time.After(time.Duration(wait) * time.Second); ; {
		select {
		case <-time.After(pollEvery):
			progress(s.last(1))
			continue
		case <-s.ended:
		case <-end:
		case <-ctx.Done():
		}
		return s.report()
	}
}

// setupFor returns the setup whose end the client has not heard of, or begins one that is planned and confirmed.
// Otherwise it returns nil.
func (t *tools) setupFor(in installArguments) (_ *setup, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	flags := in.flags()
	if s := t.setup; s != nil && !s.reported.Load() {
		if len(flags) == 0 || slices.Equal(flags, s.flags) {
			return s, nil
		}
		if s.result().State == "running" {
			return nil, fault.New(fault.Busy, "%s is being installed.", s.model).Fix("Wait for it, or call install with cancel.")
		}
	}
	if !in.Confirm || t.planned.model == "" || len(flags) > 0 && !slices.Equal(flags, t.planned.flags) {
		return nil, nil
	}
	t.setup, err = beginSetup(t.session, t.planned)
	t.planned = plan{}
	return t.setup, err
}

func (t *tools) plan(ctx context.Context, flags []string) (r installResult, err error) {
	if r.Model, r.Plan, err = t.backend.Plan(ctx, flags); err != nil {
		if running, _ := t.backend.Find(ctx); running.Loaded && errors.Is(err, fault.TooLarge) {
			err = fmt.Errorf("%w The loaded model holds memory too: call stop, and try again", err)
		}
		return r, err
	}
	r.State, r.Summary = "planned", "Nothing is downloaded or changed yet. If the user agrees to this plan, call install again with the same answers and confirm."
	if running, _ := t.backend.Find(ctx); running.Loaded { // a plan needs no running Shale
		r.Summary += " The install ends with a trial load, beside the model that is loaded now: call stop first to free its memory."
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.planned = plan{flags, r.Model}
	return r, nil
}

func (t *tools) latestSetup() *setup {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.setup
}

func (t *tools) cancelSetup() *setup {
	s := t.latestSetup()
	if s != nil {
		s.cancel()
		<-s.ended
		s.reported.Store(true)
	}
	return s
}

// setup is a run of `shale setup`.
type setup struct {
	plan
	cancel   context.CancelFunc
	ended    chan struct{}
	reported atomic.Bool // the client knows how it ended

	mu      sync.Mutex // guards the fields below
	printed strings.Builder
	state   string
}

func beginSetup(ctx context.Context, p plan) (*setup, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &setup{plan: p, cancel: cancel, ended: make(chan struct{}), state: "running"}
	// The model is named, since the recommendation may have changed since the plan.
	cmd := exec.CommandContext(ctx, self, slices.Concat([]string{"setup", "--yes"}, p.flags, []string{"--model=" + p.model})...)
	cmd.Stderr, cmd.WaitDelay, cmd.Cancel = s, setupGrace, func() error { return interrupt(cmd.Process) }
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	go func() {
		defer close(s.ended)
		defer cancel()
		err := cmd.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case err == nil:
			s.state = "done"
		case ctx.Err() != nil:
			s.state = "cancelled"
		default:
			s.state = "failed"
		}
	}()
	return s, nil
}

func (s *setup) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.printed.Write(text)
}

func (s *setup) last(lines int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(lastLines(s.printed.String(), lines), "\n")
}

func (s *setup) result() installResult {
	s.mu.Lock()
	r := installResult{State: s.state, Model: s.model}
	s.mu.Unlock()
	switch r.State {
	case "running":
		r.Summary = cmp.Or(s.last(1), "The install has begun.") + "\nCall install again to go on waiting."
	case "done":
		r.Summary = "The model is installed, has loaded once, and is the stored one. Call start to serve it."
	case "cancelled":
		r.Summary = "The install is cancelled. Another continues its download."
	default:
		r.Summary = "The install failed. It ended with:\n" + s.last(4)
	}
	return r
}

// report is result for the install tool, to which a failure is an error.
func (s *setup) report() (installResult, error) {
	r := s.result()
	if r.State != "running" {
		s.reported.Store(true)
	}
	if r.State == "failed" {
		return r, errors.New(r.Summary)
	}
	return r, nil
}
