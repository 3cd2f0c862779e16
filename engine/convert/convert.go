// Package convert turns a Hugging Face model folder into GGUF, with no Python and no loss of precision.
// docs/conversion.md lists what it takes.
package convert

import (
	"context"
	"io"
	"os"

	"shale/engine/gguf"
	"shale/internal/fault"
	"shale/internal/units"
)

// Version tells when a stored conversion is stale. Raising it has every user download and convert their models again.
const Version = 1

// Remedies shared by many faults.
const (
	downloadAgain = "Download the model again."
	useGGUF       = "Choose a GGUF release of this model instead."

	chooseEmbedder = "Choose another embedding model, such as sentence-transformers/all-MiniLM-L6-v2."
)

// Check says from the contents of config.json whether a model can be converted, before its weights are downloaded.
func Check(configJSON []byte) error {
	_, err := parseConfig(configFile, configJSON)
	return err
}

// CheckFolder does the same from all of a model's files but its weights, such as its tokenizer.
func CheckFolder(dir string) error {
	c, err := readConfig(dir)
	if err != nil {
		return err
	}
	return describe(&gguf.Metadata{}, dir, c)
}

// Convert writes the language or embedding model in the folder dir to the file out. It checks all its input before it starts, and holds
// about a mebibyte of weights at a time. out appears whole or not at all. progress may be nil.
func Convert(ctx context.Context, dir, out string, progress func(doneBytes, totalBytes int64)) error {
	c, stored, err := readFolder(dir)
	if err != nil {
		return err
	}
	if c.pair != nil {
		stored, _ = splitWeights(stored)
	}
	steps, err := planTensors(c, stored)
	if err != nil {
		return err
	}
	draft := newDraft(steps)
	if err := describe(&draft.Metadata, dir, c); err != nil {
		return err
	}
	return draft.Write(ctx, out, progress)
}

// describe stores all that a model needs besides weights.
func describe(m *gguf.Metadata, dir string, c config) error {
	if c.bert != nil {
		return describeBERT(m, dir, c)
	}
	c.describe(m)
	return describeText(m, dir, c)
}

func readFolder(dir string) (config, map[string]source, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return config{}, nil, fault.New(fault.NotFound, "There is no folder %s.", dir).Fix("Choose the folder that holds the model's config.json.")
	}
	c, err := readConfig(dir)
	if err != nil {
		return c, nil, err
	}
	stored, err := readWeights(dir)
	return c, stored, err
}

// newDraft starts a file whose first tensor is a typical matrix.
func newDraft(steps []step) *gguf.Draft {
	buffer := make([]byte, units.MiB)
	draft := &gguf.Draft{Weights: func(i int, w io.Writer) error { return steps[i].write(w, buffer) }}
	for _, s := range steps {
		draft.Tensors = append(draft.Tensors, s.Tensor)
	}
	gguf.Set(&draft.Metadata, "general.file_type", fileType(steps[0].Type))
	gguf.Set(&draft.Metadata, "shale.convert.version", uint32(Version))
	return draft
}

// fileType returns the value of enum llama_ftype for a file whose matrices have the given type.
func fileType(t gguf.Type) uint32 {
	return map[gguf.Type]uint32{gguf.F32: 0, gguf.F16: 1, gguf.BF16: 32}[t]
}
