package plan

import (
	"cmp"
	"strings"

	"shale/engine/gguf"
)

// kv is what some layers keep of a text, as the number of values for each cell of each kind of cache.
type kv struct {
	values        int64 // of the cache that has a cell for each token of the context
	indexerValues int64 // the part of those that a sparse attention's indexer has
	windowValues  int64 // of the one that has only a sliding window's tokens
	// DeepSeek V4 also has a cell for every 4 tokens in some layers, and for every 128 in others.
	fineValues, coarseValues int64
	stateBytes               int64 // one copy of the recurrent state
}

const fineRatio, coarseRatio = 4, 128

func (k kv) plus(o kv, times int64) kv {
	return kv{
		values:        k.values + times*o.values,
		indexerValues: k.indexerValues + times*o.indexerValues,
		windowValues:  k.windowValues + times*o.windowValues,
		fineValues:    k.fineValues + times*o.fineValues,
		coarseValues:  k.coarseValues + times*o.coarseValues,
		stateBytes:    k.stateBytes + times*o.stateBytes,
	}
}

func (k kv) atLeast(o kv) kv {
	return kv{
		values:       max(k.values, o.values),
		windowValues: max(k.windowValues, o.windowValues),
		fineValues:   max(k.fineValues, o.fineValues),
		coarseValues: max(k.coarseValues, o.coarseValues),
		stateBytes:   max(k.stateBytes, o.stateBytes),
	}
}

// withoutState is the part that attention reads.
func (k kv) withoutState() kv {
	k.stateBytes = 0
	return k
}

// growing is the part that grows with the context.
func (k kv) growing() kv {
	k.windowValues = 0
	return k.withoutState()
}

// cells is how many llama.cpp allocates for that many tokens.
func cells(tokens int) int64 { return (int64(tokens) + 255) / 256 * 256 }

// kvBytes is the size of k under a plan.
func (s shape) kvBytes(p *Plan, k kv) int64 {
	tokens, sequences := int(cells(p.ContextTokens)), int64(p.Parallel)
	values := k.values * int64(tokens)
	values += sequences * k.fineValues * cells(tokens/fineRatio)
	values += sequences * k.coarseValues * cells(tokens/coarseRatio)
	if s.compresses { // each sequence then has its own window
		values += k.windowValues * sequences * s.windowCells(tokens, p.ChunkTokens, 1)
	} else {
		values += k.windowValues * s.windowCells(tokens, p.ChunkTokens, p.Parallel)
	}
	bytes := values * 2
	if p.Int8KV {
		bytes = values * 34 / 32
	}
	states := sequences
	if p.Drafts {
		states *= 1 + Snapshots
	}
	return bytes + states*k.stateBytes
}

// windowCells has room for each sequence's window, and for the longest pass.
func (s shape) windowCells(tokens, chunk, sequences int) int64 {
	return cells(min(tokens, int(s.window)*sequences+chunk))
}

// attention is the KV of a layer that attends to the whole context with that many heads.
func (s shape) attention(kvHeads int64) kv {
	if s.latent() { // the values are a part of the keys
		return kv{values: kvHeads*s.keySize + s.indexerSize}
	}
	return kv{values: kvHeads*(s.keySize+s.valueSize) + 2*s.indexerSize, indexerValues: 2 * s.indexerSize}
}

// slidingAttention is the KV of a layer that attends to a window.
func (s shape) slidingAttention(kvHeads int64) kv {
	return kv{windowValues: kvHeads * (cmp.Or(s.windowKeySize, s.keySize) + cmp.Or(s.windowValueSize, s.valueSize))}
}

// compressedAttention is the KV of a layer of DeepSeek V4, with the state of the cells that are not complete yet.
func (s shape) compressedAttention(ratio int64) kv {
	k := kv{windowValues: s.keySize}
	const planes = 2 // values and their scores
	switch ratio {
	case fineRatio: // a cell overlaps the one before, which doubles both its tokens and its width
		k.fineValues = s.keySize + s.indexerSize
		k.stateBytes = 4 * planes * (2 * fineRatio) * (2 * k.fineValues)
	case coarseRatio:
		k.coarseValues = s.keySize
		k.stateBytes = 4 * planes * coarseRatio * k.coarseValues
	}
	return k
}

// recurrence is the state of a layer of Mamba, Gated DeltaNet or Kimi Delta Attention.
func (s shape) recurrence() kv {
	if s.deltaHeadSize > 0 {
		return kv{stateBytes: 4 * s.heads * s.deltaHeadSize * (s.deltaHeadSize + 3*max(s.ssmKernel-1, 0))}
	}
	return kv{stateBytes: 4 * (s.ssmWidth*s.ssmState + max(s.ssmKernel-1, 0)*(s.ssmWidth+2*s.ssmGroups*s.ssmState))}
}

// layerKVs returns what each of a model's layers keeps.
func (s shape) layerKVs(m *gguf.Model, layers int) []kv {
	kvHeads := perLayer(m, "attention.head_count_kv", layers, s.kvHeads)
	ratios := perLayer(m, "attention.compress_ratios", layers, 0)
	slides := slidingLayers(m, layers)
	recurs := layersWith(m, ".ssm_conv1d.weight")
	attends := layersWith(m, ".attn_output.weight")
	kvs := make([]kv, layers)
	for i := range min(layers, layers-count(m, "attention.shared_kv_layers")) { // the last may reuse an earlier one's
		if recurs[i] || s.deltaHeadSize > 0 && kvHeads[i] == 0 {
			kvs[i] = s.recurrence()
		}
		switch {
		case kvHeads[i] == 0 || recurs[i] && !attends[i]:
		case s.compresses:
			kvs[i] = s.compressedAttention(ratios[i])
		case s.window > 0 && slides[i]:
			kvs[i] = kvs[i].plus(s.slidingAttention(kvHeads[i]), 1)
		default:
			kvs[i] = kvs[i].plus(s.attention(kvHeads[i]), 1)
		}
	}
	return kvs
}

// perLayer returns a key's value for each layer. Without an array, they all have the usual one.
func perLayer(m *gguf.Model, key string, layers int, usual int64) []int64 {
	given, _ := m.Ints(m.Architecture() + "." + key)
	values := make([]int64, layers)
	for i := range values {
		values[i] = usual
		if i < len(given) {
			values[i] = max(given[i], 0)
		}
	}
	return values
}

// layersWith returns the layers that have a tensor whose name ends so.
func layersWith(m *gguf.Model, suffix string) map[int]bool {
	layers := map[int]bool{}
	for _, t := range m.Tensors {
		if strings.HasSuffix(t.Name, suffix) {
			layers[layerOf(t)] = true
		}
	}
	return layers
}

// slidingLayers returns which layers have a sliding window. Where neither the header nor windowPeriod says, none is
// taken to, which errs high.
func slidingLayers(m *gguf.Model, layers int) []bool {
	const key = "attention.sliding_window_pattern"
	slides := make([]bool, layers)
	if given, ok := m.Bools(m.Architecture() + "." + key); ok {
		copy(slides, given)
		return slides
	}
	period := windowPeriod(m.Architecture())
	if period == 0 {
		return slides
	}
	period = cmp.Or(max(count(m, key), 0), period)
	for i := range slides {
		slides[i] = (i+1)%period != 0
	}
	return slides
}

// windowPeriod is llama.cpp's rule for headers that give no pattern: one layer in so many attends to the whole context.
func windowPeriod(architecture string) int {
	switch architecture {
	case "gpt-oss", "gemma2":
		return 2
	case "cohere2", "olmo2", "afmoe":
		return 4
	case "gemma3":
		return 6
	}
	return 0
}
