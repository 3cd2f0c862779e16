package plan

import (
	"regexp"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/units"
)

// ExpertPattern matches the names of the routed experts' weights. Go and llama.cpp read it alike.
const ExpertPattern = `\.ffn_(gate|up|down|gate_up)_exps\.weight$`

// Needs is what a model asks of memory, from its header alone.
type Needs struct {
	Layers        int
	TrainedTokens int // the longest context that it was made for
	Experts       int // in a layer; 0 for a dense model
	ExpertLayers  int

	DenseBytes       int64 // weights that every token reads
	ExpertBytes      int64
	LayerExpertBytes int64 // of the layer with the largest
	InputBytes       int64 // lookup tables, which stay in RAM
	Head             Head  // counted in none of the above

	kvValues    int64 // for each token
	layerValues int64 // the share of one layer that attends
	stateBytes  int64 // recurrent state, whatever the context
	workValues  int64 // activations for each token of a pass
}

// lazyBytes is the size from which llama.cpp leaves a per-layer lookup table on disk.
const lazyBytes = 4 * units.GiB

// Measure sums up a model's header.
func Measure(m *gguf.Model) Needs {
	key := func(name string) int64 {
		if perLayer, ok := m.Ints(m.Architecture() + "." + name); ok && len(perLayer) > 0 {
			return slices.Max(perLayer)
		}
		n, _ := m.Int(m.Architecture() + "." + name)
		return n
	}
	n := Needs{Layers: ownLayers(m), TrainedTokens: int(key("context_length")), Experts: int(key("expert_count"))}
	own, head := splitHead(m)
	recurrent := n.weigh(own)
	n.Head = head

	width, heads := key("embedding_length"), max(key("attention.head_count"), 1)
	orElse := func(name string, otherwise int64) int64 {
		if v := key(name); v > 0 {
			return v
		}
		return otherwise
	}
	perHead := orElse("attention.key_length", width/heads) + orElse("attention.value_length", width/heads)
	n.layerValues = orElse("attention.head_count_kv", heads)*perHead + 2*key("attention.indexer.key_length")
	n.kvValues = max(int64(n.Layers)-recurrent, 0) * n.layerValues
	n.stateBytes = recurrent * 4 * key("ssm.inner_size") * (key("ssm.state_size") + 2*key("ssm.conv_kernel"))
	n.workValues = width*(8+2*key("expert_used_count")+4*key("hyper_connection.count")) + 3*key("feed_forward_length")
	return n
}

// weigh sorts the tensors' bytes, and returns the number of recurrent layers.
func (n *Needs) weigh(tensors []gguf.Tensor) (recurrent int64) {
	expert := regexp.MustCompile(ExpertPattern)
	byLayer := map[string]int64{}
	var embeddings int64
	tied := true
	for _, t := range tensors {
		switch {
		case expert.MatchString(t.Name):
			n.ExpertBytes += t.Bytes()
			layer, _, _ := strings.Cut(t.Name, ".ffn_")
			byLayer[layer] += t.Bytes()
			n.LayerExpertBytes = max(n.LayerExpertBytes, byLayer[layer])
		case t.Name == "token_embd.weight":
			embeddings = t.Bytes()
			n.InputBytes += t.Bytes()
		case t.Name == "per_layer_token_embd.weight":
			if t.Bytes() <= lazyBytes {
				n.InputBytes += t.Bytes()
			}
		default:
			n.DenseBytes += t.Bytes()
			tied = tied && t.Name != "output.weight"
			if strings.HasSuffix(t.Name, ".ssm_conv1d.weight") {
				recurrent++
			}
		}
	}
	if tied {
		n.DenseBytes += embeddings // the card gets a copy as its output layer
	}
	n.ExpertLayers = len(byLayer)
	return recurrent
}

// SlotBytes is the mean size of one expert.
func (n Needs) SlotBytes() int64 { return n.ExpertBytes / int64(max(n.ExpertLayers*n.Experts, 1)) }

// stateFor estimates KV and recurrent state. It errs high for models that compress or window their KV.
func (n Needs) stateFor(tokens int, int8KV bool) int64 {
	values := n.kvValues * int64(tokens)
	if int8KV {
		return n.stateBytes + values*34/32
	}
	return n.stateBytes + values*2
}

// workFor estimates the compute buffer: activations, and the attention mask.
func (n Needs) workFor(chunk, tokens int) int64 {
	return int64(chunk) * (4*n.workValues + 2*int64(tokens))
}
