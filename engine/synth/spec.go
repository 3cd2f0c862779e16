// Package synth generates GGUF models with random weights: real models' full shapes for measuring speed, and tiny
// ones for tests. They say nothing about the quality of answers.
//
// The tiny models are made for comparing two ways of computing the same logits. Every routed expert moves the logits
// by several percent. Routing depends on the token alone, so rounding earlier in the network cannot change which
// experts run, unless a router has a bias and is near a tie. Special tokens always get the logit 0, so greedy decoding
// runs until it is stopped.
package synth

import (
	"context"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// Spec describes a model. Start from one of the constructors.
type Spec struct {
	Layers int  // may be lowered; most models need 4 to have a layer of each kind
	Head   Head // for the Qwen models only
	// Markers are further control tokens, for which a tiny model has room for a few.
	Markers []string
	// Pictures gives a tiny Qwen model the tokens and the template for TinyEncoder. Its attention is sharp and turns
	// fast, so that a wrong position shows in the logits.
	Pictures       bool
	Template       string // takes the place of a tiny model's chat template
	ContextTokens  int64  // the length that it claims to be trained for
	AttendedTokens int64  // the most that a sparse attention's indexer chooses
	// Merges are a real byte-level tokenizer's. With them, a tiny model reads real text in about as few tokens.
	Merges []string

	name   string
	family family
	tiny   bool
	wide   bool // a tiny model with a real one's widths

	width, vocabulary        int64
	heads, kvHeads, headSize int64
	experts, used, ffnWidth  int64
	keyHeads, valueHeads     int64          // of Gated DeltaNet; in Mamba, its groups and its heads
	denseWidth               int64          // of a dense or shared MLP, if not ffnWidth
	latentWidth              int64          // of the experts' input and output, if not width
	lowRank                  int64          // of the hyper-connections, or of latent attention
	layouts                  []expertLayout // the layers take them in turn
	mix                      Mix            // of a full-size model
	drift                    drift          // of a full-size model's embeddings
	window                   int64          // of the layers whose attention slides
	table                    ngramTable     // zero without one
}

// family is llama.cpp's name for an architecture.
type family string

const (
	qwen4Exp  family = "qwen4exp"
	qwen35MoE family = "qwen35moe"
	qwen3Next family = "qwen3next"
	llama     family = "llama"
	gptOSS    family = "gpt-oss"
	gemma4    family = "gemma4"
	deepSeek2 family = "deepseek2"
	deepSeek4 family = "deepseek4"
	nemotron  family = "nemotron_h_moe"
	step35    family = "step35"
	llama4    family = "llama4"
)

func (f family) isQwen() bool { return f == qwen4Exp || f == qwen35MoE || f == qwen3Next }

// expertLayout says how one layer stores its routed experts.
type expertLayout struct {
	up, down gguf.Type // the gate has the type of up
	fused    bool      // gate and up are one tensor
	gateless bool
	scaled   bool // each expert has a scale for its gate and for its up, as in files of NVFP4
}

// Flagship has the shapes of Qwen3.8-Flash-Next and the types of one of its files, and takes 44 to 61 GB. Fed its
// Text, it routes with about the locality of real text, and its next layer's experts are no easier
// to guess than a real model's.
func Flagship(mix Mix) Spec {
	return Spec{
		Layers: FlagshipLayers, name: "Synthetic flagship", family: qwen4Exp,
		width: 2560, vocabulary: 248320, ContextTokens: 262144, heads: 24, kvHeads: 2, headSize: 256,
		experts: 512, used: 10, ffnWidth: 640, keyHeads: 16, valueHeads: 48, lowRank: 320,
		mix: mix, layouts: mix.layouts(), table: flagshipTable(), AttendedTokens: 2048,
		drift: drift{share: 0.6, correlation: 0.99},
	}
}

// FlagshipLayers is the number of the real model's layers.
const FlagshipLayers = 48

// FlagshipHead is a draft head of the published one's size and types, for a Flagship of that many layers.
func FlagshipHead(layers int) Spec {
	s := Flagship(headMix())
	s.Layers = layers
	s.Head = HeadAlone
	return s
}

// tinyWindow is so short that a test's text slides it.
const tinyWindow = 16

func tiny(name string, f family) Spec {
	return Spec{
		Layers: 6, name: name, family: f, tiny: true,
		width: 256, vocabulary: tinyVocabulary, ContextTokens: 8192, heads: 2, kvHeads: 1, headSize: 128,
		experts: 32, used: 4, ffnWidth: 64, keyHeads: 1, valueHeads: 2, lowRank: 32, AttendedTokens: 2048,
		layouts: []expertLayout{
			{up: gguf.Q2_0, down: gguf.Q4_0},
			{up: gguf.Q4_K, down: gguf.Q8_0},
			{up: gguf.IQ3_S, down: gguf.Q2_0},
		},
	}
}

// TinyQwen4Exp has the flagship's architecture, a tokenizer and a chat template. Its six layers route to 4 of 32
// experts, which are stored in three layouts.
func TinyQwen4Exp() Spec { return tiny("Tiny qwen4exp", qwen4Exp) }

// TinyQwen35MoE is like TinyQwen4Exp in the architecture of Qwen3.6. Layers 1 and 4 fuse gate and up.
func TinyQwen35MoE() Spec {
	s := tiny("Tiny qwen35moe", qwen35MoE)
	s.layouts[1].fused = true
	return s
}

// TinyQwen3Next is like TinyQwen4Exp in an architecture whose recurrent state llama.cpp cannot take back.
func TinyQwen3Next() Spec { return tiny("Tiny qwen3next", qwen3Next) }

// TinyDense is a llama model without experts.
func TinyDense() Spec {
	s := tiny("Tiny dense", llama)
	s.Layers, s.experts, s.used, s.layouts = 4, 0, 0, nil
	return s
}

// TinyGateless is a llama model whose experts have no gate: its graph is up, SiLU, down.
func TinyGateless() Spec {
	s := tiny("Tiny gateless", llama)
	s.Layers, s.layouts = 4, []expertLayout{{up: gguf.Q4_0, down: gguf.Q8_0, gateless: true}}
	return s
}

// FullSize are the models for measuring speed. The first is the default.
func FullSize() []Spec {
	var specs []Spec
	for _, mix := range Mixes() {
		specs = append(specs, Flagship(mix))
	}
	return append(specs, GPTOSS120B())
}

// Find returns the one of FullSize that has that MixName, in any case.
func Find(mixName string) (Spec, error) {
	var names []string
	for _, s := range FullSize() {
		if strings.EqualFold(s.mix.Name, mixName) {
			return s, nil
		}
		names = append(names, s.mix.Name)
	}
	return Spec{}, fault.New(fault.Invalid, "The generated model has no type mix called %q.", mixName).
		Fix("Choose one of %s.", strings.Join(names, ", "))
}

// MixName names the published file whose types a full-size model has.
func (s Spec) MixName() string { return s.mix.Name }

// IsFlagship reports whether the model is a Flagship, and so has a FlagshipHead.
func (s Spec) IsFlagship() bool { return s.family == qwen4Exp && !s.tiny }

// Bytes returns the size of the file that Write makes.
func (s Spec) Bytes() int64 { return s.draft().Bytes() }

// Validate reports why the model cannot be generated, if it cannot.
func (s Spec) Validate() error {
	least, most := attentionInterval, FlagshipLayers
	if s.family == llama {
		least = 1
	}
	if s.family == gptOSS {
		least, most = 2, gptOSSLayers
	}
	if s.family == "" || s.Layers < least || s.Layers > most {
		return fault.New(fault.Invalid, "The generated model cannot have %d layers.", s.Layers).
			Fix("Choose from %d to %d.", least, most)
	}
	if s.Head != NoHead && !s.family.isQwen() {
		return fault.New(fault.Invalid, "Only the Qwen models can have a draft head.")
	}
	return nil
}

// Write generates the model at path, whole or not at all. The same Spec gives the same bytes. progress may be nil.
func Write(ctx context.Context, path string, s Spec, progress func(doneBytes, totalBytes int64)) error {
	if err := s.Validate(); err != nil {
		return err
	}
	return s.draft().Write(ctx, path, progress)
}

func (s Spec) draft() *gguf.Draft {
	if s.Pictures { // a change of expert, or of how an input is quantized, would move the logits as far as a wrong position
		s.experts, s.layouts = s.used, []expertLayout{{up: gguf.F32, down: gguf.F32}}
	}
	tensors := s.tensors()
	d := &gguf.Draft{Metadata: s.metadata(), Scratch: true, Weights: newFiller(tensors, !s.tiny || s.wide).write}
	for _, t := range tensors {
		d.Tensors = append(d.Tensors, t.Tensor)
	}
	return d
}
