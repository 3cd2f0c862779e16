package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/app/hardware"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/internal/fault"
	"shale/internal/units"
)

// The keys of the settings that checks decide.
const (
	packKey    = "pack"
	modelKey   = "model"
	cardsKey   = "engine.gpus"
	contextKey = "engine.context"
	reserveKey = "engine.reserve"
	freeKey    = "engine.free_vram"
	lowRAMKey  = "engine.low_ram"
	threadsKey = "engine.threads"
)

const (
	keep      = "keep it."
	planCheck = "plan + KV vs free"
)

func anyUsable(pc hardware.Survey) bool { return len(pc.Machine().Cards) > 0 }

func checkRuntime(o Options) Check {
	pc, best := o.PC, cmp.Or(o.BestPack, o.PC.Packs()[0])
	c := Check{Name: "libraries", Status: Fail, Setting: packKey, Detail: strings.Join(pc.Problems, " ")}
	c.Summary = "The part of Shale that runs models does not start."
	switch {
	case o.RuntimeErr != nil:
		c.Detail, c.Verdict = o.RuntimeErr.Error(), "none can be used until that is mended."
		c.advise(o.RuntimeErr.Error(), openSetup)
		return c
	case pc.Runtime == "":
		c.Detail, c.Verdict = "No runtime is installed.", fmt.Sprintf("run `shale setup`, which gets %s. %s", best.Backend, best.Reason)
		c.Summary = "Shale is not set up yet."
		c.advise("Setup downloads what this PC needs.", openSetup)
		return c
	case pc.CPU == "":
		c.Verdict = "this one does not start. Install what it lacks, or run `shale setup --pack cpu`."
		c.advise(c.Detail, openSetup)
		return c
	}
	backends := strings.Join(append(slices.Clip(pc.Backends), "the CPU"), " and ")
	c.Detail = strings.TrimSpace(fmt.Sprintf("llama.cpp v%s for %s, in %s. %s", llama.Version, backends, pc.Runtime, c.Detail))
	has := func(p hardware.Pack) bool {
		return slices.ContainsFunc(pc.Backends, func(name string) bool { return strings.EqualFold(name, p.Backend) })
	}
	switch {
	case len(pc.Cards) == 0:
		c.Status, c.Verdict = Warn, "keep it. No graphics card was found, so models run on the CPU."
		c.Summary = "No graphics card was found."
		c.advise("Models run on the processor, which is slower. If this PC has a card, install its driver.", Action{})
	case !anyUsable(pc):
		next := pc.Packs()[slices.IndexFunc(pc.Packs(), func(p hardware.Pack) bool { return !has(p) })]
		c.Verdict = fmt.Sprintf("this one drives no card of this PC. Mend that, or set it to %s. %s", next.Backend, next.Reason)
		c.Summary = "Shale cannot use any graphics card of this PC."
		c.advise("Install or update the card's driver, or have Shale drive it another way.", usePack(next.Backend))
	case has(best):
		c.Status, c.Verdict = OK, "keep it. "+best.Reason
		c.Summary = "Shale drives the graphics card in the best way for this PC."
	default:
		c.Status, c.Verdict = Warn, fmt.Sprintf("this one works, but %s suits this PC better. %s", best.Backend, best.Reason)
		c.Summary = "There is a better way to drive the graphics card."
		c.advise(best.Reason, usePack(best.Backend))
	}
	return c
}

func checkVariables(hidden []string, pc hardware.Survey) Check {
	c := Check{Name: "environment", Status: OK, Setting: cardsKey, Verdict: "a card that it names is used whatever these variables say."}
	c.Summary = "Other programs' choice of graphics cards is respected."
	c.Detail = "Set: " + strings.Join(hidden, ", ") + "."
	for _, card := range pc.Cards {
		if card.FencedBy != "" {
			c.Detail += fmt.Sprintf(" %s keeps %s out of the automatic choice.", card.FencedBy, card.Name)
		}
	}
	return c
}

func checkDriver(pc hardware.Survey, card hardware.Card) Check {
	c := Check{Name: "driver", Status: OK, Setting: cardsKey, Verdict: card.Key + " can be used."}
	c.Summary = card.Name + " has a working driver."
	c.Detail = fmt.Sprintf("%s; runtime %s; ", cmp.Or(card.Driver, "version unknown"), cmp.Or(card.Backend, "none"))
	switch {
	case card.TotalBytes == 0:
		c.Detail += "memory unknown."
	case card.Unified:
		c.Detail += fmt.Sprintf("%s of %s free, shared with the CPU.", units.Bytes(card.FreeBytes), units.Bytes(card.TotalBytes))
	default:
		c.Detail += fmt.Sprintf("%s of %s free.", units.Bytes(card.FreeBytes), units.Bytes(card.TotalBytes))
	}
	if !card.Usable {
		c.Status, c.Detail, c.Verdict = Fail, c.Detail+" "+card.Problem, card.Key+" cannot be used."
		c.Summary = card.Name + " cannot be used."
		c.advise(card.Problem, Action{})
		if anyUsable(pc) {
			c.Status = Warn
		}
	}
	return c
}

func checkPlan(model string, p plan.Plan, err error) Check {
	c := Check{Name: planCheck, Status: OK, Setting: contextKey}
	if p.Verdict == "" {
		c.Status, c.Setting, c.Detail, c.Verdict = Fail, modelKey, err.Error(), model+" cannot be planned."
		cause, _ := fault.Explain(err)
		c.Summary = model + " cannot be used."
		c.advise(cause, chooseModel)
		return c
	}
	var places []string
	for _, part := range p.Parts {
		places = append(places, takes(part.UsedBytes(), part.KVBytes, part.BudgetBytes, "on "+part.Name))
	}
	places = append(places, takes(p.RAM.UsedBytes(), p.RAM.KVBytes, p.RAM.BudgetBytes, "in RAM"))
	c.Detail = fmt.Sprintf("%s. %s takes %s.", strings.ToUpper(p.Verdict.Phrase()), model, strings.Join(places, ", and "))
	c.Verdict = units.Count(p.ContextTokens) + " tokens fit."
	c.Summary = model + " " + p.Verdict.Phrase() + "."
	if len(p.Notes) > 0 {
		c.Status, c.Detail = Warn, c.Detail+" "+strings.Join(p.Notes, " ")
		c.Summary = model + " fits, but not at its best."
		c.advise(strings.Join(p.Notes, " "), chooseModel)
	}
	if p.Verdict == plan.TooLarge {
		c.Status, c.Detail, c.Verdict = Fail, c.Detail+" "+p.Problem, p.Remedy
		c.Summary = model + " is too large for this PC."
		c.advise(p.Problem+" Close other programs, or choose a smaller size or a shorter context.", chooseModel)
		if !strings.Contains(p.Remedy, "context") {
			c.Setting = modelKey
		}
	}
	return c
}

func checkGuess(model string, p plan.Plan) Check {
	return Check{
		Name: planCheck, Status: OK, Setting: modelKey, Summary: model + " is not downloaded, so its needs are not known yet.",
		Detail: "By the size of its files alone: " + cmp.Or(p.Verdict.Phrase(), "unknown") + ".", Verdict: "check again once it is downloaded.",
	}
}

func takes(usedBytes, kvBytes, freeBytes int64, where string) string {
	text := fmt.Sprintf("%s of the %s free %s", units.Bytes(usedBytes), units.Bytes(freeBytes), where)
	if kvBytes > 0 {
		text += fmt.Sprintf(" (%s of that is KV)", units.Bytes(kvBytes))
	}
	return text
}
