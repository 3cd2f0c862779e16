package vision

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"shale/engine/gguf"
	"shale/internal/fault"
	"shale/internal/units"
)

// The projectors, which turn the transformer's patches into a language model's rows.
const (
	qwen     = "qwen3vl_merger"
	idefics3 = "idefics3"
)

const (
	channels   = 3
	ownEncoder = "Choose the mmproj file that was released with this model."
)

// File is a checked mmproj file: every tensor that the graph needs is there, in the shape that it needs.
type File struct {
	Path      string
	Bytes     int64 // of the weights
	Projector string

	stamp                          stamp
	width, ffnWidth, heads, layers int64
	outWidth                       int64 // of the projector
	patch, merge                   int   // a patch's side in pixels; a token's in patches
	side                           int   // of the grid of learned positions, in patches
	mostTiles                      int   // along a side, for idefics3
	deepstack                      []int64
	epsilon                        float32
	mean, deviation                [channels]float32
	tensors                        map[string]gguf.Tensor // by the graph's names, each as a matrix
}

// stamp tells a file from one that has taken its place.
type stamp struct{ bytes, changed int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// Open reads and checks the header of an mmproj file.
func Open(path string) (*File, error) {
	header, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(path)
	plain, _ := header.String("clip.projector_type")
	mixed, _ := header.String("clip.vision.projector_type")
	f := &File{Path: path, Projector: cmp.Or(mixed, plain), tensors: map[string]gguf.Tensor{}}
	if info, err := os.Stat(path); err == nil { // or else reading the weights will say why
		f.stamp = stampOf(info)
	}
	switch gelu, _ := header.Bool("clip.use_gelu"); {
	case header.Architecture() != "clip":
		return nil, fault.New(fault.Unsupported, "%s is not a picture encoder.", name).Fix("Choose the file whose name starts with mmproj.")
	case f.Projector != qwen && f.Projector != idefics3:
		return nil, fault.New(fault.Unsupported, "%s has the projector %q, and Shale runs only %s and %s.", name, f.Projector, qwen, idefics3).
			Change("engine.vision", "Choose a model of the Qwen3 family or SmolVLM, or set %s to off.")
	case !gelu || len(header.Paths) > 1:
		return nil, fault.New(fault.Unsupported, "%s is split, or has another activation than GELU.", name).Fix(ownEncoder)
	}
	if err := cmp.Or(f.readNumbers(header), f.readColours(header)); err != nil {
		return nil, fault.New(fault.Damaged, "%s is damaged: %w.", name, err).Fix("Download it again.")
	}
	if err := f.readTensors(header); err != nil {
		return nil, fault.New(fault.Unsupported, "%s is not a plain %s encoder: %w.", name, f.Projector, err).Fix(ownEncoder)
	}
	return f, nil
}

func impossible(key string) error {
	return fmt.Errorf("it gives %s no value, or an impossible one", key)
}

func (f *File) readNumbers(header *gguf.Model) (err error) {
	number := func(key string, usual, most int64) int64 {
		n, ok := header.Int("clip.vision." + key)
		if !ok {
			n = usual
		}
		if n < 1 || n > most {
			err = cmp.Or(err, impossible(key))
			return 1
		}
		return n
	}
	const wide = 1 << 16
	f.width, f.ffnWidth, f.outWidth = number("embedding_length", 0, wide), number("feed_forward_length", 0, wide), number("projection_dim", 0, wide)
	f.heads, f.layers, f.patch = number("attention.head_count", 0, 256), number("block_count", 0, 128), int(number("patch_size", 0, 32))
	size := number("image_size", 0, 2048)
	f.side, f.merge = int(size)/f.patch, int(number("spatial_merge_size", 2, 2))
	if f.Projector == idefics3 {
		f.merge = int(number("projector.scale_factor", 0, 8))
		f.mostTiles = min(max(int(number("preproc_image_size", size, wide)/size), 1), mostTiles)
	}
	epsilon, _ := header.Float("clip.vision.attention.layer_norm_epsilon")
	f.epsilon = float32(epsilon)
	switch {
	case err != nil:
		return err
	case !(epsilon > 0 && epsilon < 1):
		return impossible("layer_norm_epsilon")
	case f.Projector == qwen && f.merge != 2:
		return impossible("spatial_merge_size")
	case f.width%(4*f.heads) != 0:
		return impossible("attention.head_count")
	case f.side == 0 || f.side > 128 || f.Projector == idefics3 && f.side%f.merge != 0:
		return impossible("image_size")
	}
	return nil
}

func (f *File) readColours(header *gguf.Model) error {
	mean, _ := header.Floats("clip.vision.image_mean")
	deviation, _ := header.Floats("clip.vision.image_std")
	for c := range channels {
		if c >= min(len(mean), len(deviation)) || !(deviation[c] > 0 && math.Abs(mean[c]) <= 1) {
			return impossible("image_mean or image_std")
		}
		f.mean[c], f.deviation[c] = float32(mean[c]), float32(deviation[c])
	}
	return nil
}

// RowWidth is the number of values in a row. Deepstack layers each add a projector's worth.
func (f *File) RowWidth() int { return int(f.outWidth) * (1 + len(f.deepstack)) }

// MemoryBytes is the most that the encoder takes on a device, with flash attention, under a cap on tokens.
func (f *File) MemoryBytes(maxTokens int) int64 {
	patches := int64(maxTokens * f.merge * f.merge)
	if f.Projector == idefics3 {
		patches = int64(f.side * f.side)
	}
	// A card's backend keeps its own 16-bit copies of a product's input beside the graph's scratch space.
	const backendBytes = 64 * units.MiB
	perPatch := 4 * (8*f.width + 2*f.ffnWidth + 2*int64(f.RowWidth()/(f.merge*f.merge)))
	return f.Bytes + patches*perPatch + backendBytes
}
