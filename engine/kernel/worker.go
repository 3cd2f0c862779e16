package kernel

// A worker is one thread's scratch space.
type worker struct {
	multiplier
	floats   arena[float32]
	gate, up [][]float32

	// Each thread quantises an expert's hidden values for itself, which is quicker than a second wait.
	bytes    arena[byte]
	hidden   [][]byte
	hiddenOf *expert
	serial   int // of the batch that hiddenOf was in
}

// drain runs tasks until none is left to claim.
func (w *worker) drain(t *Team) {
	k := t.claim()
	if k.expert != nil {
		prefetch(k.firstPiece())
	}
	for k.expert != nil {
		if k.down {
			k = w.project(t, k)
		} else {
			k = w.activate(t, k)
		}
	}
}

// activate computes a range of the expert's hidden values, and returns the next task.
func (w *worker) activate(t *Team, k task) task {
	e := k.expert
	w.floats.reset()
	w.gate, w.up = w.gate[:0], w.up[:0]
	for range e.hidden {
		w.gate = append(w.gate, w.floats.take(k.to-k.from))
		w.up = append(w.up, w.floats.take(k.to-k.from))
	}
	if e.activation.gated() {
		w.multiply(w.gate, 0, &e.gate, k.from, k.to, e.gateIn, e.up.rows(k.from, k.to))
	}
	next := w.multiplyAndClaim(t, w.up, 0, &e.up, k, e.upIn)
	for i, hidden := range e.hidden {
		e.activation.apply(hidden[k.from:k.to], w.gate[i], w.up[i])
	}
	t.finish(&e.gating)
	return next
}

// project computes a range of the expert's outputs, and returns the next task.
func (w *worker) project(t *Team, k task) task {
	e := k.expert
	if w.hiddenOf != e || w.serial != t.batch.serial {
		if e.gating.Load() > 0 {
			prefetch(e.down.rows(k.from, k.to))
			t.awaitZero(&e.gating)
		}
		w.bytes.reset()
		w.hidden, w.hiddenOf, w.serial = w.hidden[:0], e, t.batch.serial
		for _, hidden := range e.hidden {
			x := w.bytes.take(e.down.layout.bytes(len(hidden)))
			e.down.layout.quantize(x, hidden)
			w.hidden = append(w.hidden, x)
		}
	}
	next := w.multiplyAndClaim(t, e.out, k.from, &e.down, k, w.hidden)
	t.finish(&t.unfinished)
	return next
}

// multiplyAndClaim claims the next task before the last piece of this one, so that prefetching never pauses.
func (w *worker) multiplyAndClaim(t *Team, out [][]float32, at int, m *weights, k task, x [][]byte) task {
	last := k.from + (k.to-k.from-1)&^(m.pieceRows-1)
	w.multiply(out, at, m, k.from, last, x, m.rows(last, k.to))
	next := t.claim()
	w.multiply(out, at+last-k.from, m, last, k.to, x, next.firstPiece())
	return next
}
