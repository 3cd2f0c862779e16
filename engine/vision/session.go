package vision

import (
	"context"
	"errors"
	"fmt"
	"image"
	"maps"
	"os"
	"slices"

	"shale/engine/gemm"
	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/internal/fault"
	"shale/internal/units"
)

// A graph runs in stretches of so many nodes, between which a cancel takes effect.
const (
	cpuStretch = 12
	gpuStretch = 160
)

var errNoRoom = errors.New("it has too little free memory")

// session is an encoder's weights and working memory on one device. One goroutine at a time uses it.
type session struct {
	file     *File
	lib      *llama.Library
	ops      *ggml.Operations
	device   ggml.Device
	stream   ggml.Stream
	weights  map[string]*ggml.Tensor
	buffer   ggml.Buffer
	scratch  ggml.Scratch
	stretch  *ggml.Graph
	products *gemm.Products // nil where ggml multiplies
	closers  []func()
}

// start loads the weights. Errors that are the device's doing are no faults; their text follows "because".
func start(ctx context.Context, lib *llama.Library, f *File, device ggml.Device, threads int) (_ *session, err error) {
	s := &session{file: f, lib: lib, device: device, weights: map[string]*ggml.Tensor{}}
	if s.ops, err = lib.Operations(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := s.open(threads); err != nil {
		return nil, err
	}
	heap, store := lib.NewHeap(), s.ops.NewBuilder(len(f.tensors))
	s.scratch, s.stretch = s.ops.NewScratch(device), heap.Graph(gpuStretch)
	s.closers = append(s.closers, heap.Close, store.Close, s.scratch.Close, s.buffer.Close)
	names := slices.Sorted(maps.Keys(f.tensors))
	for _, name := range names {
		t := f.tensors[name]
		s.weights[name] = store.Matrix(t.Type, t.Shape[0], t.Shape[1])
	}
	var ok bool
	if s.buffer, ok = store.Allocate(device); !ok {
		return nil, errNoRoom
	}
	return s, s.read(ctx, names)
}

func (s *session) open(threads int) (err error) {
	if s.device.Kind != ggml.CPU {
		if s.stream, err = s.device.NewStream(); err != nil {
			return errors.New("it does not start")
		}
		s.closers = append(s.closers, s.stream.Close)
		return nil
	}
	pool, err := s.lib.NewThreads(threads, false)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, pool.Close, s.stream.Close)
	s.stream, err = pool.NewStream()
	if gemm.Outruns(s.device) {
		s.products = &gemm.Products{Team: gemm.NewTeam(threads), MulMat: s.lib.Ops.MulMat}
	}
	return err
}

func (s *session) read(ctx context.Context, names []string) error {
	unreadable := func(err error) error {
		return fault.New(fault.Damaged, "The picture encoder cannot be read: %w.", err).Fix("Check that its drive is connected, and load the model again.")
	}
	file, err := os.Open(s.file.Path)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || stampOf(info) != s.file.stamp {
		return unreadable(fmt.Errorf("%s has changed since the model was loaded", s.file.Path))
	}
	stage := make([]byte, 16*units.MiB)
	for _, name := range names {
		t := s.file.tensors[name]
		for at := int64(0); at < t.Bytes(); at += int64(len(stage)) {
			if err := ctx.Err(); err != nil {
				return err
			}
			piece := stage[:min(int64(len(stage)), t.Bytes()-at)]
			if _, err := file.ReadAt(piece, t.Offset+at); err != nil {
				return unreadable(err)
			}
			ggml.Write(s.ops, s.weights[name], at, piece)
		}
	}
	return nil
}

// encode runs the transformer once. After an error other than ctx's, only close may follow.
func (s *session) encode(ctx context.Context, m *image.RGBA) ([]float32, error) {
	in := s.file.input(m)
	n := network{File: s.file, Builder: s.ops.NewBuilder(tensorsPerLayer * int(s.file.layers+1)), device: s.device, weights: s.weights}
	defer n.Close()
	result := n.build(int64(in.patches))
	graph, err := n.Graph(s.device, result)
	if err != nil {
		return nil, err
	}
	if !s.scratch.Place(graph) {
		return nil, errNoRoom
	}
	n.fill(s.ops, in)
	if err := s.run(ctx, graph); err != nil {
		return nil, err
	}
	rows := s.ops.Read(result)
	if slices.ContainsFunc(rows, func(v float32) bool { return v-v != 0 }) { // true of NaN and infinity
		return nil, errors.New("it computed values that are not numbers")
	}
	return rows, nil
}

func (s *session) run(ctx context.Context, graph *ggml.Graph) error {
	most := gpuStretch
	if s.device.Kind == ggml.CPU {
		most = cpuStretch
	}
	for nodes := graph.Nodes(); len(nodes) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		count := min(most, len(nodes))
		if own := slices.IndexFunc(nodes[:count], s.multiplies); own == 0 {
			s.products.Compute(nodes[0])
			nodes = nodes[1:]
			continue
		} else if own > 0 {
			count = own
		}
		s.stretch.Set(graph, 0, nodes[:count]...)
		err := s.stream.Compute(s.stretch)
		if s.stream.Synchronize(); err != nil {
			return errors.New("it failed to compute")
		}
		nodes = nodes[count:]
	}
	return nil
}

func (s *session) multiplies(node *ggml.Tensor) bool {
	return s.products != nil && s.products.Takes(node)
}

func (s *session) bytes() int64 { return s.buffer.Size() + s.scratch.Size() }

func (s *session) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
