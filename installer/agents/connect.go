package agents

import (
	"context"
	"runtime"
	"slices"

	"shale/internal/fault"
)

// Request says what Connect does beyond showing the settings.
type Request struct {
	Agent              string // empty for all; or OtherID
	Write, Undo, Check bool
	HideKey            bool // from the settings that are shown
}

// Connection is a server with the agents that were asked about.
type Connection struct {
	Server Server   `json:"shale"`
	Agents []Report `json:"agents"`
	Other  *Other   `json:"other,omitempty"` // in their place, for OtherID
}

// Report is an agent's setup, after what was asked for.
type Report struct {
	Setup
	Outcome *Outcome `json:"write,omitempty"`
	Steps   []Step   `json:"check,omitempty"`
}

// Passed reports whether no check has failed.
func (c Connection) Passed() bool {
	return !slices.ContainsFunc(c.Agents, func(r Report) bool { return len(r.Steps) > 0 && !r.Steps[len(r.Steps)-1].Passed })
}

// Connect is what every front end calls. A check that fails is in the report, and is no error.
func Connect(ctx context.Context, s Server, request Request) (Connection, error) {
	c, shown := Connection{Server: s}, s
	if request.HideKey {
		shown = s.WithoutKey()
	}
	chosen, err := request.agents()
	if err != nil {
		return c, err
	}
	if request.Agent == OtherID {
		c.Other = new(shown.Other(runtime.GOOS))
	}
	for _, a := range chosen {
		var r Report
		if r.Outcome, err = a.change(s, request); err != nil {
			return c, err
		}
		r.Setup = a.Setup(s)
		r.Text = a.Text(shown)
		if request.Check {
			r.Steps = a.Check(ctx, s)
		}
		c.Agents = append(c.Agents, r)
	}
	return c, ctx.Err()
}

// agents lists those that a request is about, or says why it cannot be met.
func (r Request) agents() ([]Agent, error) {
	changes := r.Write || r.Undo
	switch {
	case r.Write && r.Undo:
		return nil, fault.New(fault.Invalid, "Settings cannot be written and undone at once.").Fix("Ask for one of the two.")
	case r.Agent == OtherID && (changes || r.Check):
		return nil, fault.New(fault.Invalid, "Shale does not know another app's settings, so it can only show what to type there.").
			Fix("Run `shale connect other` alone.")
	case r.Agent == OtherID:
		return nil, nil
	case r.Agent == "" && changes:
		return nil, fault.New(fault.Invalid, "Shale changes the settings of one agent at a time.").Fix("Name it, as in `shale connect claude --write`.")
	case r.Agent == "":
		return All(), nil
	}
	a, err := Find(r.Agent)
	return []Agent{a}, err
}

// change has no outcome unless a write or an undo is asked for.
func (a Agent) change(s Server, request Request) (outcome *Outcome, err error) {
	var done Outcome
	switch {
	case request.Write:
		done, err = a.Write(s)
		outcome = &done
	case request.Undo:
		done, err = a.Undo()
		outcome = &done
	}
	return outcome, err
}
