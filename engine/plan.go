package engine

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"

	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/vision"
	"shale/internal/fault"
	"shale/internal/options"
)

// Plan says where Open would put a model on a machine, and why. It reads only the files' headers. For a model that is
// too large it returns a fault, and the plan that was tried.
func Plan(files Files, o options.Engine, machine plan.Machine) (plan.Plan, error) {
	c, err := inspect(files, o)
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Choose(c.footprint, machine, o)
}

// contents is what the headers of a model's files say.
type contents struct {
	header    *gguf.Model  // nil if the model is not downloaded
	encoder   *vision.File // nil without images
	footprint plan.Footprint
	noVision  []string // a note, if the model has an encoder that Shale cannot run
}

// inspect checks all that can be checked before a library is opened.
func inspect(files Files, o options.Engine) (c contents, err error) {
	if err := o.Validate(); err != nil {
		return c, err
	}
	c.footprint = plan.Estimate(files.Expected.Outline)
	if files.Model != "" {
		if err := c.measure(files.Model, cmp.Or(o.DraftModel, files.Head)); err != nil {
			return c, err
		}
	}
	c.encoder, c.noVision, err = openEncoder(files.Encoder, c.header, o)
	if files.Encoder == "" {
		c.footprint.EncoderBytes = files.Expected.EncoderBytes
	} else if c.encoder != nil {
		c.footprint.EncoderBytes = c.encoder.Bytes
	}
	return c, err
}

// measure replaces the estimate. The head in headPath, if that names a file, takes the place of the model's own.
func (c *contents) measure(path, headPath string) (err error) {
	if c.header, err = gguf.Open(path); err != nil {
		return err
	}
	if err := checkKind(c.header); err != nil {
		return err
	}
	expectedHead := c.footprint.Head
	c.footprint = plan.Measure(c.header)
	if !c.footprint.Head.Exists() {
		c.footprint.Head = expectedHead
	}
	if headPath == "" {
		return nil
	}
	head, err := gguf.Open(headPath)
	if err != nil {
		return err
	}
	c.footprint.Head, err = plan.MeasureHead(head, c.header)
	return err
}

// Survey reads the machine as Open would find it now. Unless the options are for the CPU only, it opens the cards.
func Survey(c Config, runtimeDir string, o options.Engine) (plan.Machine, error) {
	lib, err := llama.Open(runtimeDir)
	if err != nil {
		return plan.Machine{}, err
	}
	_, machine, err := c.survey(lib, o)
	return machine, err
}

// survey returns the cards under the keys that the machine gives them.
func (c Config) survey(lib *llama.Library, o options.Engine) (cards []runner.Card, machine plan.Machine, err error) {
	if !o.CPUOnly {
		cards = runner.Cards(lib)
	}
	if c.Machine == nil {
		freeRAM, err := c.FreeRAM()
		if err != nil {
			return nil, machine, fmt.Errorf("reading the free RAM: %w", err)
		}
		return cards, plan.Machine{OS: runtime.GOOS, Cards: runner.Facts(cards), FreeRAMBytes: freeRAM}, nil
	}
	machine = c.Machine(runner.Facts(cards))
	for i := range cards {
		cards[i].Card = machine.Cards[i]
	}
	return cards, machine, nil
}

// checkKind turns away the GGUF files that are neither chat nor embedding models, for which llama.cpp's reasons would puzzle.
func checkKind(header *gguf.Model) error {
	name := filepath.Base(header.Paths[0])
	kind, _ := header.String("general.type")
	tokenizer, _ := header.String("tokenizer.ggml.model")
	_, embeds := header.Embedding()
	switch {
	case header.Architecture() == "clip" || kind == "mmproj":
		return fault.New(fault.Unsupported, "%s is a picture encoder, not a language model.", name).Fix("Choose the model's own file, which lies beside it.")
	case kind == "adapter" || kind == "imatrix":
		return fault.New(fault.Unsupported, "%s is an %s, not a whole model.", name, kind).Fix("Choose the model's own file.")
	case plan.OnlyHead(header):
		return fault.New(fault.Unsupported, "%s is a draft head, not a whole model.", name).Fix("Choose the model's own file, and give this one as its draft model.")
	case isOllamaOnly(header):
		return fault.New(fault.Unsupported, "This model is in a variant of GGUF that only Ollama reads.").
			Fix("Get the same model from Hugging Face: search for its name.")
	case header.Classifies():
		return fault.New(fault.Unsupported, "%s ranks or classifies texts, which Shale cannot do.", name).Fix("Choose a chat model or an embedding model.")
	case header.Bidirectional() && !embeds:
		return noWriter(name)
	case tokenizer == "no_vocab" || tokenizer == "none":
		return fault.New(fault.Unsupported, "%s has no tokenizer, so it cannot read text.", name).Fix("Choose the file of a chat or instruct model.")
	}
	return nil
}

func noWriter(name string) error {
	return fault.New(fault.Unsupported, "%s is not a model that continues text, and names no pooling for embeddings.", name).
		Fix("Choose a chat model or an embedding model.")
}
