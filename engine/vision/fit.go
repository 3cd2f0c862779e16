package vision

import (
	"path/filepath"
	"slices"

	"shale/engine/gguf"
	"shale/internal/fault"
	"shale/internal/units"
)

// FitsHeader says why the encoder does not belong to a language model, as far as the model's header shows.
func (f *File) FitsHeader(model *gguf.Model) error {
	if width, ok := model.Int(model.Architecture() + ".embedding_length"); ok && width != f.outWidth {
		return f.otherWidth(int(f.outWidth), int(width))
	}
	return nil
}

// Fits says the same of a loaded model, which takes rows of the given width, has multi-axis positions or not, and has
// these special tokens.
func (f *File) Fits(rowWidth int, multiAxis bool, markers []string) error {
	switch opener := map[string]string{qwen: qwenStart, idefics3: tileEdge}[f.Projector]; {
	case rowWidth != f.RowWidth():
		return f.otherWidth(f.RowWidth(), rowWidth)
	case multiAxis != (f.Projector == qwen):
		return f.misfit("the model does not place pictures as a " + f.Projector + " encoder does")
	case !slices.Contains(markers, opener):
		return f.misfit("the model has no token " + opener)
	}
	return nil
}

func (f *File) otherWidth(gives, takes int) error {
	return f.misfit("it gives rows of " + units.Count(gives) + " values, and the model takes " + units.Count(takes))
}

func (f *File) misfit(why string) error {
	return fault.New(fault.Invalid, "%s does not fit the model: %s.", filepath.Base(f.Path), why).Fix(ownEncoder)
}
