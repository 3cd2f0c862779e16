package llama

import (
	"github.com/ebitengine/purego"

	"shale/engine/ggml"
	"shale/internal/fault"
)

// findReserve returns struct ggml_cgraph * llama_graph_reserve(ctx, uint32_t n_tokens, n_seqs, n_outputs), or 0. It is
// exported under its C++ name only.
func findReserve(m ggml.Module) uintptr {
	const itanium, microsoft = "_Z19llama_graph_reserveP13llama_contextjjj", "?llama_graph_reserve@@YAPEAUggml_cgraph@@PEAUllama_context@@III@Z"
	return max(m.Address(itanium), m.Address(microsoft))
}

// Reserves reports whether this build of llama.cpp can do Context.Reserve.
func (l *Library) Reserves() bool { return l.reserve != 0 }

// Reserve lays out the compute buffer for a pass of that many tokens at the context's end. Shorter passes then use
// the same layout. A buffer that is too small for it is replaced.
func (c *Context) Reserve(tokens int) error {
	c.Wait()
	lib := c.model.lib
	outputs := min(tokens, max(MaxOutputs, len(c.Sequences)))
	var graph uintptr
	reason, _ := lib.log.record(func() {
		graph, _, _ = purego.SyscallN(lib.reserve, uintptr(c.handle), uintptr(tokens), uintptr(len(c.Sequences)), uintptr(outputs))
	})
	if graph == 0 {
		return fault.New(fault.TooLarge, "The graphics card has no room left for the model to compute in: %s.", reason).
			Fix("Close other programs that use the card.")
	}
	return nil
}
