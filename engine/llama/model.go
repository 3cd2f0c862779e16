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
	"shale/fault"
)

// ModelOptions say where a model's weights go.
type ModelOptions struct {
	GPU       *ggml.Device // nil keeps everything on the CPU
	GPULayers int          // counted from the last; a negative number means all
	// Proxy, if set, stands in for GPU and takes the tensors whose names match HostPattern into its pinned memory.
	Proxy       *ggml.Proxy
	HostPattern string
	Head        bool                // load the file's draft head too
	Progress    func(share float64) // may be nil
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
	params.SplitMode, params.NGpuLayers = yzma.SplitModeLayer, int32(o.GPULayers)
	params.LoadMTP = 0
	if o.Head {
		params.LoadMTP = 1
	}
	devices := []uintptr{0, 0}
	var overrides []yzma.TensorBuftOverride
	switch {
	case o.Proxy != nil:
		devices[0] = o.Proxy.Handle()
		overrides = []yzma.TensorBuftOverride{
			{Pattern: &append([]byte(o.HostPattern), 0)[0], Type: yzma.GGMLBackendBufferType(o.Proxy.WeightsHandle())}, {},
		}
		// Mapped weights cannot be pinned, and repacked ones cannot be copied to a card.
		params.LoadMode, params.UseExtraBufts = yzma.LoadModeNone, 0
	case o.GPU != nil:
		devices[0] = o.GPU.Handle()
	default:
		params.NGpuLayers = 0
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(&devices[0])
	params.Devices = uintptr(unsafe.Pointer(&devices[0]))
	if overrides != nil {
		pins.Pin(&overrides[0])
		params.TensorBuftOverrides = uintptr(unsafe.Pointer(&overrides[0]))
	}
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

	l.log.take()
	handle, _ := yzma.ModelLoadFromFile(path, params)
	reason, allocations := l.log.take()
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
