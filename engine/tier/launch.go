package tier

import "shale/engine/ggml"

// launcher queues runs of a graph's nodes on the context's stream.
type launcher struct {
	main  ggml.Stream
	graph *ggml.Graph    // refilled for every launch
	empty *ggml.Graph    // see flush
	nodes []*ggml.Tensor // the run being launched; what is left of it is nodes[next:]
	next  int
	piece int
}

// begin starts a run: one of the tier's own nodes, and some of the program's.
func (l *launcher) begin(lead *ggml.Tensor, nodes []*ggml.Tensor) {
	l.nodes, l.next, l.piece = append(append(l.nodes[:0], lead), nodes...), 0, 0
}

// launchPiece queues the run's next piece.
//
// Vulkan records its commands anew for every token, and the card idles until the first are submitted. Left alone,
// ggml submits after a fortieth of the last graph's arithmetic, which for one layer is nearly every node. So the tier
// cuts the run itself: a short piece to get the card going, then longer ones.
func (t *Tier) launchPiece(p *program) error {
	l := &t.launch
	end := len(l.nodes)
	if pieces := t.tuning.Pieces; len(pieces) > 0 {
		end = l.pieceEnd(pieces[min(l.piece, len(pieces)-1)], t.lib.Ops.MulMat)
		if err := t.flush(l.main); err != nil {
			return err
		}
	}
	nodes := l.nodes[l.next:end]
	l.next, l.piece = end, l.piece+1
	return t.queue(p, p.id, nodes)
}

// launchRest queues what is left of the run.
func (t *Tier) launchRest(p *program) error {
	for t.launch.next < len(t.launch.nodes) {
		if err := t.launchPiece(p); err != nil {
			return err
		}
	}
	return nil
}

// pieceEnd ends a piece after about that many operations, before a matrix product, where no fusion is torn apart.
// It leaves no remainder much shorter than a piece.
func (l *launcher) pieceEnd(operations int, product ggml.Op) int {
	end, count := len(l.nodes), 0
	for i, n := range l.nodes[l.next:] {
		if n.IsView() || !n.Computes() {
			continue
		}
		if count >= operations && n.Op == product && end == len(l.nodes) {
			end, count = l.next+i, 0
		}
		if count++; end < len(l.nodes) && count > operations/2 {
			return end
		}
	}
	return len(l.nodes)
}

func (t *Tier) queue(p *program, id uint64, nodes []*ggml.Tensor) error {
	l := &t.launch
	if l.graph == nil || l.graph.Capacity() < len(nodes) {
		l.graph = t.heap.Graph(2 * len(nodes))
	}
	l.graph.Set(p.graph, id, nodes...)
	return l.main.Compute(l.graph)
}

// flush computes an empty graph on a Vulkan stream. That submits the copies queued so far, and has the next graph go
// as a single submission.
func (t *Tier) flush(s ggml.Stream) error {
	if t.device.Backend != ggml.Vulkan {
		return nil
	}
	return s.Compute(t.launch.empty)
}
