package transfer

import "shale/engine/ggml"

// Launcher queues runs of a graph's nodes on a stream.
type Launcher struct {
	Stream ggml.Stream
	// Pieces are the numbers of operations to launch at once; the last repeats. None launches a run whole.
	Pieces []int
	KV     *KVStream // nil while the card has the whole KV

	device  ggml.Device
	heap    *ggml.Heap
	product ggml.Op
	parent  *ggml.Graph    // whose nodes are launched
	id      uint64         // see ggml.Graph.ID
	graph   *ggml.Graph    // refilled for every launch
	empty   *ggml.Graph    // see flush
	nodes   []*ggml.Tensor // the run being launched; what is left of it is nodes[next:]
	next    int
	piece   int
}

// NewLauncher keeps its graphs in heap.
func NewLauncher(lib *ggml.Library, device ggml.Device, heap *ggml.Heap) *Launcher {
	return &Launcher{device: device, heap: heap, product: lib.Ops.MulMat, empty: heap.Graph(0)}
}

// Use names the graph whose nodes the next runs have. An id other than 0 promises that a run which begins with the
// same node is the same as before.
func (l *Launcher) Use(parent *ggml.Graph, id uint64) {
	l.parent = parent
	l.id = id
}

// Begin starts a run. It leaves out nodes that are nil.
func (l *Launcher) Begin(nodes ...*ggml.Tensor) {
	l.nodes = l.nodes[:0]
	l.next = 0
	l.piece = 0
	l.Add(nodes...)
}

// Add appends to the run.
func (l *Launcher) Add(nodes ...*ggml.Tensor) {
	for _, n := range nodes {
		if n != nil {
			l.nodes = append(l.nodes, n)
		}
	}
}

// Len is the number of nodes in the run.
func (l *Launcher) Len() int { return len(l.nodes) }

// LaunchPiece queues the run's next piece.
//
// Vulkan records its commands anew for every token, and the card idles until the first are submitted. Left alone,
// ggml submits after a fortieth of the last graph's arithmetic, which for one layer is nearly every node. So the run
// is cut here: a short piece to get the card going, then longer ones.
func (l *Launcher) LaunchPiece() error {
	end := len(l.nodes)
	if len(l.Pieces) > 0 {
		end = l.pieceEnd(l.Pieces[min(l.piece, len(l.Pieces)-1)])
		if err := l.flush(l.Stream); err != nil {
			return err
		}
	}
	nodes := l.nodes[l.next:end]
	l.next = end
	l.piece++
	return l.Launch(nodes...)
}

// LaunchRest queues what is left of the run.
func (l *Launcher) LaunchRest() error {
	for l.next < len(l.nodes) {
		if err := l.LaunchPiece(); err != nil {
			return err
		}
	}
	return nil
}

// pieceEnd ends a piece after about that many operations, before a matrix product, where no fusion is torn apart.
// It leaves no remainder much shorter than a piece.
func (l *Launcher) pieceEnd(operations int) int {
	end, count := len(l.nodes), 0
	for i, n := range l.nodes[l.next:] {
		if n.IsView() || !n.Computes() {
			continue
		}
		if count >= operations && n.Op == l.product && end == len(l.nodes) {
			end = l.next + i
			count = 0
		}
		count++
		if end < len(l.nodes) && count > operations/2 {
			return end
		}
	}
	return len(l.nodes)
}

// Launch queues some nodes at once, apart from any run. None may be nil.
func (l *Launcher) Launch(nodes ...*ggml.Tensor) error {
	if l.KV != nil {
		return l.KV.launch(l, nodes)
	}
	return l.launch(l.id, nodes)
}

func (l *Launcher) launch(id uint64, nodes []*ggml.Tensor) error {
	if len(nodes) == 0 {
		return nil
	}
	if l.graph == nil || l.graph.Capacity() < len(nodes) {
		l.graph = l.heap.Graph(2 * len(nodes))
	}
	l.graph.Set(l.parent, id, nodes...)
	return l.Stream.Compute(l.graph)
}

// Submit starts the copies that are queued on the launcher's stream.
func (l *Launcher) Submit() error { return l.flush(l.Stream) }

// flush computes an empty graph on a Vulkan stream. That submits the copies queued so far, and has the next graph go
// as a single submission.
func (l *Launcher) flush(s ggml.Stream) error {
	if l.device.Backend != ggml.Vulkan {
		return nil
	}
	return s.Compute(l.empty)
}
