// Package doctor examines the PC: the runtime, each card, the CPU and the plan. Every check says in plain words what it
// found, and ends in a verdict that names the setting which it decides.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"shale/app/hardware"
	"shale/engine/plan"
	"shale/engine/probe"
)

// Status is how a check ended.
type Status string

// The statuses, from the best to the worst.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Check is one finding.
type Check struct {
	Section string `json:"section"` // "Runtime", "GPU 0: " and its name, "CPU: " and its name, "Settings" or "Plan"
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Summary string `json:"summary"`          // a sentence that needs no knowledge of models
	Advice  string `json:"advice,omitempty"` // the same for what to do, unless the check passed
	Action  Action `json:"-"`
	Detail  string `json:"detail"`
	Setting string `json:"setting"` // the key of the setting that the check decides
	Verdict string `json:"verdict"` // that key, and what to do with it

	Probe *probe.Result `json:"probe,omitempty"` // the figures behind Detail
}

// Report is a whole examination.
type Report struct {
	Status Status          `json:"status"` // the worst of the checks
	Checks []Check         `json:"checks"`
	PC     hardware.Survey `json:"pc"`
	Plan   *plan.Plan      `json:"plan"` // nil if there is none
}

// Options say what to examine.
type Options struct {
	PC         hardware.Survey
	BestPack   hardware.Pack // of those that could run on the PC; if empty, the first of PC.Packs
	RuntimeErr error         // why PC has no runtime, if that is a fault
	Model      string
	Guessed    bool // the plan goes by the size of the model's files alone
	Plan       func(context.Context) (plan.Plan, error)

	SettingsErr     error    // the mistake in the settings file
	UnknownSettings []string // a sentence for each of its keys that is no setting
}

// Run examines the PC, and calls emit with each check as it ends. If ctx ends, it returns the checks so far.
func Run(ctx context.Context, o Options, emit func(Check)) (Report, error) {
	r := Report{Status: OK, PC: o.PC}
	section := "Runtime"
	add := func(c Check) {
		c.Section, c.Verdict = section, c.Setting+": "+c.Verdict
		if order := []Status{OK, Warn, Fail}; slices.Index(order, c.Status) > slices.Index(order, r.Status) {
			r.Status = c.Status
		}
		r.Checks = append(r.Checks, c)
		emit(c)
	}
	p, planErr := o.Plan(ctx)
	// A card that is fenced off belongs to another program, unless the user has chosen it.
	leftAlone := func(c hardware.Card) bool {
		return c.FencedBy != "" && !slices.ContainsFunc(p.Parts, func(part plan.Part) bool { return part.Card == c.Key })
	}
	examine := func(c hardware.Card) error {
		if !c.Usable || leftAlone(c) || o.PC.CPU == "" {
			return ctx.Err()
		}
		options := probe.Options{Full: true, AllocateBytes: worthAsking(o.PC, c)}
		return o.PC.Probe(ctx, c, options, func(result probe.Result) { add(judge(c, result)) })
	}

	add(checkRuntime(o))
	if hidden := hardware.Hidden(); len(hidden) > 0 {
		add(checkVariables(hidden, o.PC))
	}
	for i, c := range o.PC.Cards {
		section = fmt.Sprintf("GPU %d: %s", i, c.Name)
		add(checkDriver(o.PC, c))
		if err := examine(c); err != nil {
			return r, err
		}
	}
	section = "CPU: " + o.PC.CPU
	if err := examine(hardware.CPU()); err != nil {
		return r, err
	}
	section = "Settings"
	for _, c := range checkSettings(o) {
		add(c)
	}
	section = "Plan"
	if ctx.Err() != nil {
		return r, ctx.Err()
	}
	if p.Verdict != "" {
		r.Plan = &p
	}
	if o.Guessed {
		r.Plan = nil
		add(checkGuess(o.Model, p))
	} else {
		add(checkPlan(o.Model, p, planErr))
	}
	return r, nil
}
