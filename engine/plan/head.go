package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
	"shale/internal/units"
)

// Head is a multi-token prediction head: a layer after the model's own that drafts tokens. The zero Head is none.
type Head struct {
	Layer int    `json:"layer"`          // its number, which is the count of the model's own layers
	Path  string `json:"path,omitempty"` // its file; empty if it is in the model's

	weightBytes int64 // the two below included
	expertBytes int64
	outputBytes int64 // 0 for a head that uses the model's
	inputBytes  int64
}

// Beside the expert tier, a head keeps its experts and its output in RAM. The card has a cache for this share of the
// experts, and the output's rows for a shortlist of tokens: the vocabulary's first, and others that the text has had.
const (
	HeadCacheShare  = 0.25
	HeadCommonRows  = 32768
	HeadLearnedRows = 8192

	shortlistBytes = 64 * units.MiB
)

// HeadTokens is the most that a head's context holds, however long the model's is. A head skips most of every long prompt,
// and each cell would take VRAM from the expert cache, and time from every guess.
const HeadTokens = 16384

// hostBytes is how much of the head's weights are in RAM under a strategy.
func (h Head) hostBytes(s Strategy) int64 {
	if s != Tier {
		return h.inputBytes
	}
	return h.inputBytes + h.expertBytes + h.outputBytes
}

// cardBytes is what the head's weights take of the last card under a strategy.
func (h Head) cardBytes(s Strategy) int64 {
	if s != Tier {
		return h.weightBytes
	}
	return h.weightBytes - h.expertBytes - h.outputBytes + int64(HeadCacheShare*float64(h.expertBytes)) + min(shortlistBytes, h.weightBytes/4)
}

// Exists reports whether there is a head.
func (h Head) Exists() bool { return h.Layer > 0 }

func count(m *gguf.Model, key string) int {
	n, _ := m.Int(m.Architecture() + "." + key)
	return int(n)
}

// ownLayers leaves out the heads, which the file counts among its layers.
func ownLayers(m *gguf.Model) int {
	return count(m, "block_count") - max(count(m, "nextn_predict_layers"), 0)
}

// layerOf returns -1 for a tensor outside the layers.
func layerOf(t gguf.Tensor) int {
	rest, ok := strings.CutPrefix(t.Name, "blk.")
	number, _, _ := strings.Cut(rest, ".")
	if layer, err := strconv.Atoi(number); ok && err == nil {
		return layer
	}
	return -1
}

// hasHead reports whether a file holds a head of a kind that Shale drives.
func hasHead(m *gguf.Model) bool {
	joint := fmt.Sprintf("blk.%d.nextn.eh_proj.weight", ownLayers(m))
	return slices.Contains([]string{"qwen35moe", "qwen4exp"}, m.Architecture()) && count(m, "nextn_predict_layers") == 1 &&
		slices.ContainsFunc(m.Tensors, func(t gguf.Tensor) bool { return t.Name == joint })
}

// OnlyHead reports whether a file holds a head without the model's own layers.
func OnlyHead(m *gguf.Model) bool {
	return count(m, "nextn_predict_layers") > 0 && !slices.ContainsFunc(m.Tensors, func(t gguf.Tensor) bool { return layerOf(t) == 0 })
}

// splitHead returns the model's own tensors, and its head if Shale drives it. llama.cpp loads a head only when asked.
func splitHead(m *gguf.Model) (own []gguf.Tensor, head Head) {
	layers := ownLayers(m)
	for _, t := range m.Tensors {
		if layers > 0 && layerOf(t) >= layers {
			head.weightBytes += t.Bytes()
			if strings.HasSuffix(t.Name, "_exps.weight") {
				head.expertBytes += t.Bytes()
			}
		} else {
			own = append(own, t)
		}
	}
	if head.Layer = layers; !hasHead(m) {
		return own, Head{}
	}
	return own, head
}

func embeddingShape(m *gguf.Model) []int64 {
	if i := slices.IndexFunc(m.Tensors, func(t gguf.Tensor) bool { return t.Name == "token_embd.weight" }); i >= 0 {
		return m.Tensors[i].Shape
	}
	return nil
}

// MeasureHead sums up a head that has a file of its own, and checks that it was made for the model.
func MeasureHead(file, model *gguf.Model) (Head, error) {
	const remedy = "Choose the MTP file that was published for this model, or leave out the draft model."
	name := filepath.Base(file.Paths[0])
	switch {
	case !hasHead(file) || !OnlyHead(file):
		return Head{}, fault.New(fault.Unsupported, "%s is not a separate MTP head of a qwen4exp or qwen35moe model.", name).Fix(remedy)
	case embeddingShape(file) == nil:
		return Head{}, fault.New(fault.Unsupported, "%s lacks token embeddings of its own, which llama.cpp needs.", name).
			Fix("Choose the full MTP file rather than the shared one.")
	case file.Architecture() != model.Architecture() || !slices.Equal(embeddingShape(file), embeddingShape(model)) ||
		count(file, "hyper_connection.count") != count(model, "hyper_connection.count"):
		return Head{}, fault.New(fault.Invalid, "%s is the draft head of another model than %s.", name, filepath.Base(model.Paths[0])).Fix(remedy)
	}
	n := Measure(file)
	head := Head{Layer: ownLayers(model), Path: file.Paths[0], weightBytes: n.Head.weightBytes + n.DenseBytes, expertBytes: n.Head.expertBytes, inputBytes: n.InputBytes}
	if i := slices.IndexFunc(file.Tensors, func(t gguf.Tensor) bool { return t.Name == "output.weight" }); i >= 0 {
		head.outputBytes = file.Tensors[i].Bytes()
	}
	return head, nil
}
