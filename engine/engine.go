// Package engine runs language models in-process. Plan says where a model would go, and Open loads it. A Model turns
// conversations into tokens for its scheduler, and the scheduler's tokens into a reply.
//
// The engine loads no native library, and touches no GPU, before the first Open. Which models are loaded is for its
// caller to decide.
package engine

import (
	"cmp"
	"time"

	"shale/engine/modelfile"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/internal/options"
)

// Config is what a model needs of the machine and of its owner.
type Config struct {
	// FreeRAM reads how much RAM a model may take now.
	FreeRAM func() (bytes int64, err error)
	// Machine, if set, corrects what the runtime says of the cards, and takes FreeRAM's place in planning.
	Machine func([]plan.Card) plan.Machine
	// Prompts is the prompt cache that all models share. Without one, the model keeps prompts in RAM only.
	Prompts *Prompts
	// ProfileDir is the folder for expert profiles and calibrations; empty keeps none.
	ProfileDir string
	// Progress, if set, hears of each step of Open, on the goroutine that takes it.
	Progress func(Progress)

	// QuietTime is how long the model must be idle before its conversations are saved in case of a crash; 0 means 10 seconds.
	QuietTime time.Duration
	// StallTime is how long one pass may take; 0 means five minutes on a card, and an hour where the CPU computes.
	StallTime time.Duration
	// LoadStallTime is how long Open may go without progress; 0 means half an hour.
	LoadStallTime time.Duration
	// OnStall, if set, is called on a goroutine of its own when either has taken longer. The model is lost by then.
	OnStall func(took time.Duration)

	// Weights, if set, is called in the place of load, which reads a model's weights for a plan. So the benchmark can
	// give one copy to several loads, and to their peer.
	Weights func(p plan.Plan, load func() (*runner.Weights, error)) (*runner.Weights, error)
	// Script is for tests. It returns the text that the model is made to write, markers and think tags included,
	// before it ends its turn; "" leaves the model free. It is called on the request's goroutine.
	Script func(r Request, prompt string) string
}

// Files are what a load reads.
type Files struct {
	ID      string // the name under which the model answers
	Runtime string // the folder of a runtime pack
	Model   string // any shard of a GGUF model
	Encoder string // its picture encoder (mmproj), if it has one
	Head    string // its draft head, if that is a file of its own; the option DraftModel takes its place

	// Expected lets Plan count the files that are not downloaded yet, whose paths are empty. Open takes no notice of it.
	Expected Expected
}

// Expected is what a catalog says of a model's files.
type Expected struct {
	plan.Outline
	EncoderBytes int64
}

// Note records the files as they are now, so that a change can be noticed.
func (f Files) Note(o options.Engine) modelfile.Set {
	return modelfile.Note(f.Model, f.Encoder, cmp.Or(o.DraftModel, f.Head))
}

// Progress is how far a long step of a load has come.
type Progress struct {
	Step       string // such as "Loading the weights"
	DoneBytes  int64
	TotalBytes int64 // 0 when the step's size is unknown
}
