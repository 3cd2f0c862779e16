package engine

import (
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/internal/options"
)

// Footprint is the first half of Plan, which reads the files. plan.Choose is the second.
func Footprint(files Files, o options.Engine) (plan.Footprint, error) {
	c, err := inspect(files, o)
	return c.footprint, err
}

// FootprintOf is Footprint for the header of a model that is not on the disk.
func FootprintOf(header *gguf.Model) (plan.Footprint, error) {
	if err := checkKind(header); err != nil {
		return plan.Footprint{}, err
	}
	return plan.Measure(header), nil
}

// isOllamaOnly knows the files that Ollama rewrites as it loads them: those with its own name for an architecture, and
// those with the picture encoder inside.
func isOllamaOnly(header *gguf.Model) bool {
	return slices.Contains([]string{"gptoss", "qwen25vl", "glm4moelite", "deepseekocr", "glmocr"}, header.Architecture()) ||
		slices.ContainsFunc(header.Tensors, func(t gguf.Tensor) bool { return strings.HasPrefix(t.Name, "v.blk.") })
}
