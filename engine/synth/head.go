package synth

import (
	"fmt"

	"shale/engine/gguf"
)

// Head says where a Qwen model has its multi-token prediction head.
type Head int

// The places of a head.
const (
	NoHead        Head = iota
	HeadInside         // the model and its head
	HeadElsewhere      // the model alone
	HeadAlone          // the head that goes with HeadElsewhere
)

// quietGain scales what the layers of a model with a head write. The next token then depends mostly on the last, which
// the head sees too, so that the two agree often but not always.
const quietGain = 0.15

// headLayers is how many layers the file counts beyond the model's own.
func (s Spec) headLayers() int {
	if s.Head == HeadInside || s.Head == HeadAlone {
		return 1
	}
	return 0
}

// head adds a layer that starts from the token's embedding and a little of the hidden state before it.
func (n *network) head() {
	width := n.width
	n.prefix = fmt.Sprintf("blk.%d.", n.Layers)
	n.input("hc_attn", "attn_norm")
	n.attention()
	n.feedForward(n.Layers)
	if n.tiny {
		sum := n.add("nextn.eh_proj.weight", recipe{gguf.F32, constant, 1}, 2*width, width)
		sum.zero = func(row, column int64) bool { return column%width != row }
	} else {
		n.matrix("nextn.eh_proj", n.denseType("eh_proj"), role{full: .02}, 2*width, width)
	}
	n.filled("nextn.enorm.weight", 1, width)
	if n.family == qwen4Exp {
		n.filled("nextn.hnorm.weight", quietGain, streams*width)
		n.mixer("nextn.hc_head")
	} else {
		n.filled("nextn.hnorm.weight", quietGain, width)
	}
}
