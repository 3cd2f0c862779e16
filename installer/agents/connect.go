package agents

import (
	"context"
	"runtime"
	"slices"

	"shale/internal/fault"
)

// Wish says what Connect does beyond showing the settings.
type Wish struct {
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

// Report is an agent's setup, after what was wished.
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
func Connect(ctx context.Context, s Server, wish Wish) (Connection, error) {
	c, shown := Connection{Server: s}, s
	if wish.HideKey {
		shown = s.WithoutKey()
	}
	chosen, err := wish.agents()
	if err != nil {
		return c, err
	}
	if wish.Agent == OtherID {
		c.Other = new(shown.Other(runtime.GOOS))
	}
	for _, a := range chosen {
		var r Report
		if r.Outcome, err = a.change(s, wish); err != nil {
			return c, err
		}
		r.Setup = a.Setup(s)
		r.Text = a.Text(shown)
		if wish.Check {
			r.Steps = a.Check(ctx, s)
		}
		c.Agents = append(c.Agents, r)
	}
	return c, ctx.Err()
}

// agents lists those that a wish is about, or says why it cannot be granted.
func (w Wish) agents() ([]Agent, error) {
	changes := w.Write || w.Undo
	switch {
	case w.Write && w.Undo:
		return nil, fault.New(fault.Invalid, "Settings cannot be written and undone at once.").Fix("Ask for one of the two.")
	case w.Agent == OtherID && (changes || w.Check):
		return nil, fault.New(fault.Invalid, "Shale does not know another app's settings, so it can only show what to type there.").
			Fix("Run `shale connect other` alone.")
	case w.Agent == OtherID:
		return nil, nil
	case w.Agent == "" && changes:
		return nil, fault.New(fault.Invalid, "Shale changes the settings of one agent at a time.").Fix("Name it, as in `shale connect claude --write`.")
	case w.Agent == "":
		return All(), nil
	}
	a, err := Find(w.Agent)
	return []Agent{a}, err
}

// change has no outcome unless a write or an undo is wished.
func (a Agent) change(s Server, wish Wish) (outcome *Outcome, err error) {
	var done Outcome
	switch {
	case wish.Write:
		done, err = a.Write(s)
		outcome = &done
	case wish.Undo:
		done, err = a.Undo()
		outcome = &done
	}
	return outcome, err
}
