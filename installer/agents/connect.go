package agents

import (
	"context"
	"slices"

	"shale/internal/fault"
)

// Wish says what Connect does beyond showing the settings.
type Wish struct {
	Agent        string // empty for all
	Write, Check bool
	HideKey      bool // from the settings that are shown
}

// Connection is a server with the agents that were asked about.
type Connection struct {
	Server Server   `json:"shale"`
	Agents []Report `json:"agents"`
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
	c, chosen := Connection{Server: s}, All()
	if wish.Agent != "" {
		a, err := Find(wish.Agent)
		if err != nil {
			return c, err
		}
		chosen = []Agent{a}
	} else if wish.Write {
		return c, fault.New(fault.Invalid, "Shale writes the settings of one agent at a time.").Fix("Name it, as in `shale connect claude --write`.")
	}
	for _, a := range chosen {
		var r Report
		if wish.Write {
			done, err := a.Write(s)
			if err != nil {
				return c, err
			}
			r.Outcome = &done
		}
		if r.Setup = a.Setup(s); wish.Check {
			r.Steps = a.Check(ctx, s)
		}
		if wish.HideKey && s.Key != "" {
			hidden := s
			hidden.Key = "(Shale's key)"
			r.Text = a.text(hidden)
		}
		c.Agents = append(c.Agents, r)
	}
	return c, ctx.Err()
}
