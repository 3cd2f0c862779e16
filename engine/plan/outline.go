package plan

import (
	"cmp"
	"strings"
	"unicode"
)

// Outline is what a catalog knows of a model that is not downloaded yet.
type Outline struct {
	// Family names the model's dimensions, as familyOf knows them. Any other gets those of a usual 8B model.
	Family      string
	Experts     int   // in a layer, if not the family's number
	ExpertBytes int64 // the routed experts
	OtherBytes  int64 // all other weights, but for the two below
	TableBytes  int64 // the n-gram table
	HeadBytes   int64 // the draft head, if there is one
}

// Estimate stands in for Measure before there is a header. It shares the bytes evenly among the layers.
func Estimate(o Outline) Footprint {
	f := familyOf(o.Family)
	share := func(part float64) int64 { return int64(part * float64(o.OtherBytes)) }
	n := Footprint{TrainedTokens: f.trainedTokens, InputBytes: share(f.inputShare), OutputBytes: share(f.outputShare), shape: f.shape}
	denseBytes := o.OtherBytes - n.InputBytes - n.OutputBytes
	if f.tied {
		n.OutputBytes = n.InputBytes
	}
	if o.ExpertBytes > 0 {
		n.Experts = cmp.Or(o.Experts, f.experts)
	}
	if o.HeadBytes > 0 {
		// The shares are those of ggml-org's head for the flagship.
		tableBytes := o.HeadBytes * 16 / 100
		n.Head = Head{Layer: len(f.layers), weightBytes: o.HeadBytes - tableBytes, expertBytes: o.HeadBytes * 64 / 100, outputBytes: tableBytes, inputBytes: tableBytes}
	}
	n.addTable(o.TableBytes)
	layers := make([]Span, len(f.layers))
	routed := int64(len(f.layers) - strings.Count(f.layers, "a") - strings.Count(f.layers, "m"))
	for i, letter := range f.layers {
		layers[i] = Span{DenseBytes: denseBytes / int64(len(layers)), kv: f.kvOf(letter)}
		if unicode.IsUpper(letter) {
			layers[i].ExpertBytes = o.ExpertBytes / routed
		}
	}
	n.sum(layers)
	return n
}
