package plan

import "cmp"

// Outline is what a catalog knows of a model that is not downloaded yet.
type Outline struct {
	// Family names the model's dimensions: "qwen4exp" (Qwen3.8-Flash-Next), "qwen35moe" (Qwen3.6-35B-A3B),
	// "granitemoe" (Granite 3.1 1B) or "smol" (SmolLM2-135M and SmolVLM-256M). Any other gets those of a usual 8B model.
	Family      string
	Experts     int   // in a layer, if not the family's number
	ExpertBytes int64 // the routed experts
	OtherBytes  int64 // all other weights, but for the two below
	TableBytes  int64 // the n-gram table
	HeadBytes   int64 // the draft head, if there is one
}

// family is what the files of one model share.
type family struct {
	shape
	layers, experts, trainedTokens int
	attendsEvery                   int     // the other layers are recurrent
	inputShare, outputShare        float64 // of Outline.OtherBytes
	tied                           bool    // the output layer is a copy of the input's
}

func familyOf(name string) family {
	qwen := shape{vocabulary: 248320, kvHeads: 2, keySize: 256, valueSize: 256, ssmState: 128, ssmGroups: 16, ssmKernel: 4}
	switch name {
	case "qwen4exp":
		qwen.width, qwen.heads, qwen.expertWidth, qwen.expertsUsed, qwen.ssmWidth = 2560, 24, 640, 10, 6144
		qwen.streams, qwen.indexerSize = 4, 128
		return family{qwen, 48, 512, 262144, 4, 0.07, 0.12, false}
	case "qwen35moe":
		qwen.width, qwen.heads, qwen.expertWidth, qwen.expertsUsed, qwen.ssmWidth = 2048, 16, 512, 8, 4096
		return family{qwen, 40, 256, 262144, 4, 0.2, 0.2, false}
	case "granitemoe":
		s := shape{width: 1024, vocabulary: 49155, heads: 16, kvHeads: 8, keySize: 64, valueSize: 64, ffnWidth: 512, expertWidth: 512, expertsUsed: 8}
		return family{s, 24, 32, 131072, 1, 0.39, 0, true}
	case "smol":
		s := shape{width: 576, vocabulary: 49280, heads: 9, kvHeads: 3, keySize: 64, valueSize: 64, ffnWidth: 1536}
		return family{s, 30, 0, 8192, 1, 0.2, 0, true}
	}
	s := shape{width: 4096, vocabulary: 128256, heads: 32, kvHeads: 8, keySize: 128, valueSize: 128, ffnWidth: 14336}
	return family{s, 32, 64, 0, 1, 0.06, 0.08, false}
}

// Estimate stands in for Measure before there is a header. It takes all layers to be of one size.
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
		n.Head = Head{Layer: f.layers, weightBytes: o.HeadBytes - tableBytes, expertBytes: o.HeadBytes * 64 / 100, outputBytes: tableBytes, inputBytes: tableBytes}
	}
	n.addTable(o.TableBytes)
	layers := make([]Span, f.layers)
	for i := range layers {
		layers[i] = Span{DenseBytes: denseBytes / int64(f.layers), ExpertBytes: o.ExpertBytes / int64(f.layers), recurrent: 1}
		if (i+1)%f.attendsEvery == 0 {
			layers[i].attending, layers[i].recurrent = 1, 0
		}
	}
	n.sum(layers)
	return n
}
