package plan

import "shale/internal/units"

// A context that grows beside a whole model takes at most one part in so many of each card and of the RAM. The pool keeps
// that memory from other models, though few conversations ever use it.
const growthShare = 4

// growingInPlace gives a model that is whole on the cards, or on the CPU, a context that doubles as it fills. It grows into
// memory that the first plan leaves free. A size that the user has asked for is taken at once instead, and so is certain.
func (pl *planner) growingInPlace(first Plan) Plan {
	if !first.growsInPlace() || first.Verdict != Fits || first.Embeds || first.KVInRAM || pl.o.ContextTokens > 0 {
		return first
	}
	steps := []Step{pl.step(first, first)}
	last := first
	for last.ContextTokens < pl.n.TrainedTokens {
		next := pl.longer(last, min(2*last.ContextTokens, pl.n.TrainedTokens))
		if !pl.sparesGrowth(first, next) {
			break
		}
		steps = append(steps, pl.step(next, first))
		last = next
	}
	if len(steps) == 1 {
		return first
	}
	p := first
	p.Steps = steps
	p.ContextTokens = last.ContextTokens
	p.RAM.GrowthBytes = last.RAM.UsedBytes() - first.RAM.UsedBytes()
	why := "the most that memory can spare"
	if p.ContextTokens == pl.n.TrainedTokens {
		why = wholeWindow
	}
	pl.unexplain("context")
	pl.explain("context", "The context is %s tokens, %s. It begins at %s and takes more memory only as it fills.",
		units.Count(p.ContextTokens), why, units.Count(first.ContextTokens))
	return p
}

func (p Plan) growsInPlace() bool { return p.Strategy == Whole || p.Strategy == OnCPU }

// longer is a plan at the moment when its context has been made anew for more tokens, and the old one's state is still in RAM.
func (pl *planner) longer(last Plan, tokens int) Plan {
	p := last
	p.ContextTokens = tokens
	pl.refill(&p)
	p.RAM.GrowthBytes = pl.kvBytes(&last, pl.n.Span(0, pl.n.Layers))
	pl.fillRAM(&p)
	pl.judge(&p)
	return p
}

func (pl *planner) sparesGrowth(first, next Plan) bool {
	if next.Verdict != Fits || next.Experts != first.Experts || pl.commitRoom(&next) < 0 {
		return false
	}
	for i, part := range next.Parts {
		if part.UsedBytes()-first.Parts[i].UsedBytes() > part.BudgetBytes/growthShare {
			return false
		}
	}
	return next.RAM.UsedBytes()-first.RAM.UsedBytes() <= first.RAM.BudgetBytes/growthShare
}
