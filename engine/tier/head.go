package tier

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/tier/policy"
	"shale/internal/fault"
)

// Head is the tier of a draft head's context. It keeps the head small on the card, and its steps short:
//
//   - Its experts go through a cache of their own.
//   - Its output has rows only for a shortlist of tokens.
//   - A pass that guesses nothing stops once it has written its KV.
type Head struct {
	*Tier
	weights   *ggml.Tensor // the whole output matrix, on the host or the card
	shortlist *policy.Shortlist
	added     []policy.Row // not yet on the card

	card, host   ggml.Buffer
	rows, logits *ggml.Tensor // of the shortlist
	from, to     *ggml.Tensor // describe one copy within the card at a time
}

// HeadOptions configure a Head.
type HeadOptions struct {
	CacheShare  float64 // of the head's experts
	PassTokens  int     // the most of a pass that guesses
	CommonRows  int     // the shortlist always has so many first tokens, which a tokenizer learns in the order of their frequency
	LearnedRows int     // and so many others that the text has had
}

// NewHead puts a head's tier behind the proxy. Create the head's context, and then call Start.
func NewHead(lib *llama.Library, proxy *ggml.Proxy) *Head {
	h := &Head{Tier: New(lib, proxy)}
	h.head = h
	proxy.Intercept(h.Tier)
	return h
}

// Start allocates the cache and the shortlist.
func (h *Head) Start(o HeadOptions) error {
	if err := h.open(0); err != nil {
		return err
	}
	if h.weights == nil {
		return fault.New(fault.Unsupported, "The expert tier does not know this draft head's output.")
	}
	l := h.layers[0]
	slots := min(max(int(o.CacheShare*float64(l.experts)), o.PassTokens*l.used), l.experts)
	layout, _ := policy.OneChunk(h.classes, l.experts, h.classes[0].Bytes(slots)) // it has room for a slot
	if err := h.arrange(layout); err != nil {
		return err
	}
	return h.allocateShortlist(o)
}

// Join follows Start. The head takes the tuning and the CPU's threads of the model's tier on the same card, and must be
// closed before it.
func (h *Head) Join(model *Tier) error {
	tuning := model.tuning
	tuning.ClassSpeeds = nil
	tuning.CPUBytesPerSecond = 0
	if err := h.tune(tuning); err != nil {
		return err
	}
	h.cpu = borrowCPU(h.Tier, model.cpu)
	if h.cpu != nil {
		h.tuning.CPUBytesPerSecond = model.tuning.CPUBytesPerSecond
	}
	return nil
}

func (h *Head) allocateShortlist(o HeadOptions) (err error) {
	h.shortlist = policy.NewShortlist(int(h.weights.Shape[1]), o.CommonRows, o.LearnedRows)
	rows := int64(h.shortlist.Size())
	const padding = 4096 // for kernels that read past the last row
	matrixBytes := (rows*h.weights.Stride[1]/padding + 2) * padding
	if h.card, err = h.device.Allocate(matrixBytes + 4*rows); err != nil {
		return err
	}
	if h.host, err = h.device.AllocatePinned(4 * rows); err != nil {
		return err
	}
	h.lib.Zero(h.heap.Tensor().Define(gguf.I8, matrixBytes, 1, 1).Place(h.card, 0), 0, matrixBytes)
	h.rows = h.heap.Tensor().Define(h.weights.Type, h.weights.Shape[0], rows, 1).Place(h.card, 0)
	h.logits = h.heap.Tensor()
	h.from = h.heap.Tensor()
	h.to = h.heap.Tensor()
	h.added = []policy.Row{{Count: h.shortlist.Common()}}
	return nil
}

// isOutput reports whether a graph's last node is the product that gives the logits, and remembers its matrix.
func (h *Head) isOutput(last *ggml.Tensor) bool {
	if last.Op != h.lib.Ops.MulMat || !last.IsOutput() {
		return false
	}
	h.weights = last.Src[0]
	return true
}

func lastNode(g *ggml.Graph) *ggml.Tensor { return g.Nodes()[len(g.Nodes())-1] }

// guessesIn reports whether a graph's pass has an output.
func (h *Head) guessesIn(g *ggml.Graph) bool { return lastNode(g).Computes() }

// output returns the node that takes the place of a graph's last.
func (h *Head) output(g *ggml.Graph) *ggml.Tensor {
	rows := h.rows.Shape[1]
	return h.logits.Define(gguf.F32, rows, 1, 1).Place(h.card, h.card.Size()-4*rows).Compute(h.lib.Ops.MulMat, h.rows, lastNode(g).Src[1])
}

// Only says which token of the next pass is the one to guess from. It needs its experts, and the others only their KV.
func (h *Head) Only(index int) { h.Live(Rows{First: index, Count: 1}) }

// Learn puts tokens on the shortlist.
func (h *Head) Learn(tokens []int32) { h.added = h.shortlist.Learn(h.added, tokens) }

// Forget takes the tokens that it has learnt off the shortlist.
func (h *Head) Forget() { h.shortlist.Forget() }

// sendRows queues the rows that the shortlist has gained.
func (h *Head) sendRows(s ggml.Stream) {
	rowBytes := h.weights.Stride[1]
	for _, r := range h.added {
		from, to, bytes := int64(r.Token)*rowBytes, int64(r.Row)*rowBytes, int64(r.Count)*rowBytes
		if h.proxy.Holds(h.weights) {
			buffer, offset := h.proxy.Locate(h.weights)
			s.Upload(h.rows, to, buffer.Bytes()[offset+from:][:bytes])
		} else {
			s.Copy(h.to.Define(gguf.I8, bytes, 1, 1).Alias(h.rows, to), h.from.Define(gguf.I8, bytes, 1, 1).Alias(h.weights, from))
		}
	}
	if len(h.added) > 0 {
		h.staging.Barrier(s)
	}
	h.added = h.added[:0]
}

func (h *Head) download(s ggml.Stream) { s.Download(h.host.Bytes()[:4*h.shortlist.Len()], h.logits) }

// Logits are those of the last pass that guessed, once its context has been waited for, and the token of each.
func (h *Head) Logits() (logits []float32, tokens []int32) {
	tokens = h.shortlist.Tokens()
	return ggml.View[float32](h.host.Bytes())[:len(tokens)], tokens
}

// Bytes is what the head's tier holds on the card.
func (h *Head) Bytes() int64 { return h.store.bytes() + h.card.Size() }

// Close is Tier.Close.
func (h *Head) Close() {
	h.card.Close()
	h.host.Close()
	h.Tier.Close()
}
