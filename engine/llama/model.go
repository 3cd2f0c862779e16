package llama

import (
	"context"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"github.com/hybridgroup/yzma/exp/speculative"
	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"shale/engine/ggml"
	"shale/internal/fault"
)

// ModelOptions say where a model's weights go.
type ModelOptions struct {
	GPU       *ggml.Device // nil keeps everything on the CPU
	GPULayers int          // counted from the last; a negative number means all
	// Further are the cards that take over from GPU, in order. They need Layers, the file's count of all its layers.
	Further   []Stretch
	Layers    int
	Hosted    []Hosted
	Mapped    bool                // leave the weights that no card takes in their file's mapping
	Copied    bool                // read the CPU's weights into RAM, where they are aligned better than in the file
	LazyTable bool                // leave an n-gram table on disk, which llama.cpp by itself does not on an integrated GPU
	Head      bool                // load the file's draft head too
	Progress  func(share float64) // may be nil
}

// Stretch is a card that takes the layers from one on.
type Stretch struct {
	GPU        ggml.Device
	FirstLayer int
}

// Hosted are tensors that go to a proxy's host memory. The proxy must be one of the cards.
type Hosted struct {
	Proxy   *ggml.Proxy
	Pattern string // matches their names
}

// mostDevices is how many entries llama.cpp reads of a split: llama_max_devices().
const mostDevices = 16

// place fills in where the weights go. The parameters point to memory that pins holds.
func (o ModelOptions) place(params *yzma.ModelParams, pins *runtime.Pinner) {
	params.SplitMode, params.NGpuLayers = yzma.SplitModeLayer, 0
	if o.Mapped { // repacking would copy the weights into RAM
		params.LoadMode, params.UseExtraBufts = yzma.LoadModeMmap, 0
	}
	if o.Copied && !o.Mapped {
		params.LoadMode = yzma.LoadModeNone
	}
	devices, split := make([]uintptr, mostDevices+1), make([]float32, mostDevices)
	pins.Pin(&devices[0])
	params.Devices = uintptr(unsafe.Pointer(&devices[0]))
	if o.GPU == nil {
		return
	}
	devices[0], params.NGpuLayers = o.GPU.Handle(), int32(o.GPULayers)
	if len(o.Further) > 0 {
		// llama.cpp compares shares of the layers on the cards, the output among them. Half a layer is safe from rounding.
		var start float32
		if o.GPULayers >= 0 {
			start = float32(max(o.Layers+1-o.GPULayers, 0))
		}
		for i, s := range o.Further {
			end := float32(s.FirstLayer) - 0.5
			devices[i+1], split[i], start = s.GPU.Handle(), end-start, end
		}
		split[len(o.Further)] = float32(o.Layers+1) - start
		pins.Pin(&split[0])
		params.TensorSplit = &split[0]
	}
	var overrides []yzma.TensorBuftOverride
	override := func(pattern string, bufferType uintptr) {
		text := &append([]byte(pattern), 0)[0]
		pins.Pin(text)
		overrides = append(overrides, yzma.TensorBuftOverride{Pattern: text, Type: yzma.GGMLBackendBufferType(bufferType)})
	}
	for _, h := range o.Hosted {
		override(h.Pattern, h.Proxy.WeightsHandle(o.Mapped))
	}
	if len(o.Hosted) > 0 && !o.Mapped { // mapped weights cannot be pinned, and repacked ones cannot be copied to a card
		params.LoadMode, params.UseExtraBufts = yzma.LoadModeNone, 0
	}
	if len(o.Further) > 0 {
		// Any override, even one that matches nothing, turns off pipelining, whose compute buffers can take gigabytes.
		override("^$", 0)
	}
	overrides = append(overrides, yzma.TensorBuftOverride{})
	pins.Pin(&overrides[0])
	params.TensorBuftOverrides = uintptr(unsafe.Pointer(&overrides[0]))
}

// Model is a model's weights. Close it after its contexts.
type Model struct {
	Vocabulary  Vocabulary
	Allocations []Allocation

	lib    *Library
	handle yzma.Model
}

// Load reads a model, given its first shard. It gives up soon after ctx ends.
func (l *Library) Load(ctx context.Context, path string, o ModelOptions) (*Model, error) {
	params := yzma.ModelDefaultParams()
	if len(o.Further) >= mostDevices {
		return nil, fault.New(fault.Invalid, "llama.cpp uses at most %d cards.", mostDevices).Change("engine.gpus", "Name fewer in %s.")
	}
	if o.LazyTable {
		params.LazyMode = yzma.LazyModeOn
	}
	params.LoadMTP = 0
	if o.Head {
		params.LoadMTP = 1
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	o.place(&params, &pins)
	params.SetProgressCallback(func(share float32, _ uintptr) uint8 {
		if ctx.Err() != nil {
			return 0
		}
		if o.Progress != nil {
			o.Progress(float64(share))
		}
		return 1
	})
	defer params.SetProgressCallback(nil)

	var handle yzma.Model
	reason, allocations := l.log.record(func() { handle, _ = yzma.ModelLoadFromFile(path, params) })
	if handle == 0 {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, loadFault(filepath.Base(path), reason)
	}
	return &Model{Vocabulary: newVocabulary(handle), Allocations: allocations, lib: l, handle: handle}, nil
}

// DrivesHeads reports whether this build of llama.cpp exports the functions that a Head needs, which are not yet part
// of its C interface. Call it before NewHead, and not while another goroutine drives a Head.
func (l *Library) DrivesHeads() bool {
	return speculative.Available() || speculative.Load(l.dir) == nil && speculative.Available()
}

func loadFault(file, reason string) error {
	if _, architecture, ok := strings.Cut(reason, "unknown model architecture: "); ok {
		return fault.New(fault.Unsupported, "%s has the architecture %s, which llama.cpp v%s does not know.", file, architecture, Version).
			Fix("Choose another model, or look for a newer Shale.")
	}
	if outOfMemory(reason) {
		return fault.New(fault.TooLarge, "There is not enough memory for %s: %s.", file, reason).
			Fix("Close other programs or choose a smaller model.")
	}
	return fault.New(fault.Damaged, "llama.cpp cannot load %s: %s.", file, reason).
		Fix("Download the file again. If it still fails, choose another file of this model.")
}

// Writes reports whether the model continues a text by itself, unlike an encoder or a diffusion model.
func (m *Model) Writes() bool {
	return yzma.ModelHasDecoder(m.handle) && !yzma.ModelHasEncoder(m.handle) && !yzma.ModelIsDiffusion(m.handle)
}

// Close frees the weights.
func (m *Model) Close() {
	_ = yzma.ModelFree(m.handle) // fails only for a model that is already freed
	m.handle = 0
}
