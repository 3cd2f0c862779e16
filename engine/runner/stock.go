package runner

import (
	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/plan"
)

// Each decode pass adds one piece to a stock, and reads at most so many tokens.
const tokensPerPiece = max(llama.MaxOutputs, llama.MostSequences)

// stock is the memory for the move to a step, which the last passes before it gather.
type stock struct {
	*ggml.Stock
	step int
}

// lookAhead comes before each decode pass on the tier. It spreads the slow part of the next move over the passes that lead up
// to it, and the cleaning up over those that follow.
func (r *Runner) lookAhead() {
	near := r.step+1 < len(r.steps) && r.held() > 0 && r.Context.Room() <= r.ReplyRoom()+tokensPerPiece
	if !near {
		r.discardStock()
	}
	if r.justMoved { // the reply has waited long enough
		r.justMoved = false
		return
	}
	if r.litter != nil {
		if !r.litter.Drop() {
			r.litter = nil
		}
		return
	}
	if !near {
		return
	}
	if r.stock == nil {
		r.stock = r.orderStock(r.step + 1)
	}
	if r.Context.Room() <= (r.stock.Lacks()+1)*tokensPerPiece {
		r.stock.Add()
	}
}

// emptyStock wants nothing, but keeps the last context's pinned memory for the next.
func (r *Runner) emptyStock(step int) *stock {
	return &stock{r.weights.Cards[0].Device.NewStock(nil, 0, false), step}
}

// orderStock returns the stock for the move to a step: an empty one if no other would serve, or RAM is short.
func (r *Runner) orderStock(step int) *stock {
	to := r.steps[step]
	if to.KV == plan.KVInRAM || r.steps[r.step].KV == plan.KVInRAM || r.checkFreeRAM(step) != nil {
		return r.emptyStock(step)
	}
	pins := to.PinsAhead && !r.weights.Cards[0].CannotPin && !r.weights.pinning.Refused
	var kvBytes []int64
	for _, proxy := range r.weights.proxies {
		if to.KV == plan.KVStreamed && pins == to.PinsKV {
			kvBytes = append(kvBytes, proxy.KVBytes(to.Cells())...)
		}
	}
	stateBytes := r.savedBytes() * int64(r.Context.Size()) / int64(r.held())
	return &stock{r.weights.Cards[0].Device.NewStock(kvBytes, stateBytes, pins), step}
}

// discardStock leaves the stock for the next passes to give back.
func (r *Runner) discardStock() {
	if r.stock == nil {
		return
	}
	r.litter.Close()
	r.litter = r.stock.Stock
	r.stock = nil
}

// beginMove gives the proxies the stock for a step.
func (r *Runner) beginMove(step int) {
	if r.stock != nil && r.stock.step != step {
		r.discardStock()
	}
	r.litter.Close()
	r.litter = nil
	if r.Tier == nil || step < r.step { // a context that shrinks is idle, and its inputs should be pinned again
		return
	}
	if r.stock == nil {
		r.stock = r.emptyStock(step)
	}
	for _, proxy := range r.weights.proxies {
		proxy.BeginMove(r.stock.Stock)
	}
}

func (r *Runner) endMove() {
	for _, proxy := range r.weights.proxies {
		proxy.EndMove()
	}
	r.justMoved = true
	r.discardStock()
}

// carries reports whether this move's state goes by way of the stock.
func (r *Runner) carries() bool { return r.stock != nil && r.stock.Carries() }

// carry is ggml.Proxy.Carry for every card.
func (r *Runner) carry() (end func()) {
	var ends []func()
	for _, proxy := range r.weights.proxies {
		ends = append(ends, proxy.Carry())
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}
