package plan

import (
	"regexp"

	"shale/engine/gguf"
	"shale/internal/units"
)

// ExpertPattern matches the names of the routed experts' weights. Go and llama.cpp read it alike.
const ExpertPattern = `\.ffn_(gate|up|down|gate_up)_exps\.weight$`

// Footprint is what a model asks of memory. Measure and Estimate make one.
type Footprint struct {
	Layers        int
	TrainedTokens int // the longest context that it was made for
	Experts       int // in a layer; 0 for a dense model
	ExpertLayers  int
	Embeds        bool // it is an embedding model, and TrainedTokens is its longest text

	DenseBytes       int64 // weights that every token reads
	OutputBytes      int64 // the part of those outside the layers
	ExpertBytes      int64
	LayerExpertBytes int64 // of the layer with the largest
	InputBytes       int64 // lookup tables, which stay in RAM
	TableBytes       int64 // a lookup table that stays on disk
	Head             Head  // counted in none of the above
	EncoderBytes     int64 // the picture encoder's weights, likewise; 0 without one

	before    []Span // before[i] sums the layers before layer i
	largestKV kv     // has the most of each kind that one layer has
	shape     shape
	onePass   bool // a text cannot be read in chunks
}

// Span is the sum of a range of layers.
type Span struct {
	DenseBytes, ExpertBytes int64

	kv kv
}

func (s Span) plus(t Span, times int64) Span {
	return Span{
		s.DenseBytes + times*t.DenseBytes, s.ExpertBytes + times*t.ExpertBytes,
		s.kv.plus(t.kv, times),
	}
}

// Span sums count layers from the layer first.
func (n Footprint) Span(first, count int) Span {
	return n.before[first+count].plus(n.before[first], -1)
}

// SlotBytes is the mean size of one expert.
func (n Footprint) SlotBytes() int64 { return n.ExpertBytes / int64(max(n.ExpertLayers*n.Experts, 1)) }

const (
	// lazyBytes is the size from which llama.cpp leaves a per-layer lookup table on disk.
	lazyBytes = 4 * units.GiB
	// mostLayers is llama.cpp's limit. It refuses a header that claims more.
	mostLayers = 512
)

// Measure sums up a model's header.
func Measure(m *gguf.Model) Footprint {
	n := Footprint{TrainedTokens: count(m, "context_length"), Experts: count(m, "expert_count"), shape: shapeOf(m)}
	n.measureEmbedding(m)
	own, head := splitHead(m)
	n.Head = head
	layers := n.weigh(own, min(max(ownLayers(m), 0), mostLayers))
	for i, kv := range n.shape.layerKVs(m, len(layers)) {
		layers[i].kv = kv
	}
	n.sum(layers)
	return n
}

// weigh sorts the tensors' bytes into layers, and those outside the layers into n.
func (n *Footprint) weigh(tensors []gguf.Tensor, count int) []Span {
	expert := regexp.MustCompile(ExpertPattern)
	layers := make([]Span, count)
	var embeddings int64
	tied := true
	for _, t := range tensors {
		switch i := layerOf(t); {
		case t.Name == "token_embd.weight":
			embeddings = t.Bytes()
			n.InputBytes += t.Bytes()
		case t.Name == "per_layer_token_embd.weight":
			n.addTable(t.Bytes())
		case i < 0 || i >= count:
			n.OutputBytes += t.Bytes()
			tied = tied && t.Name != "output.weight"
		case expert.MatchString(t.Name):
			layers[i].ExpertBytes += t.Bytes()
		default:
			layers[i].DenseBytes += t.Bytes()
		}
	}
	if tied && (!n.Embeds || !n.onePass) {
		n.OutputBytes += embeddings // the card gets a copy as its output layer
	}
	return layers
}

func (n *Footprint) addTable(bytes int64) {
	if bytes <= lazyBytes {
		n.InputBytes += bytes
	} else {
		n.TableBytes += bytes
	}
}

// sum sets the totals from the layers.
func (n *Footprint) sum(layers []Span) {
	n.Layers, n.before = len(layers), make([]Span, len(layers)+1)
	for i, layer := range layers {
		n.before[i+1] = n.before[i].plus(layer, 1)
		n.LayerExpertBytes = max(n.LayerExpertBytes, layer.ExpertBytes)
		n.largestKV = n.largestKV.atLeast(layer.kv)
		if layer.ExpertBytes > 0 {
			n.ExpertLayers++
		}
	}
	all := n.before[n.Layers]
	n.DenseBytes, n.ExpertBytes = all.DenseBytes+n.OutputBytes, all.ExpertBytes
}
