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
	for k, ok := t.claim(); ok; k, ok = t.claim() {
		if k.down {
			w.project(t, k.expert, int(k.from), int(k.to))
			t.finish(&t.unfinished)
		} else {
			w.activate(k.expert, int(k.from), int(k.to))
			t.finish(&k.expert.gating)
		}
	}
}

// activate computes a range of the expert's hidden values.
func (w *worker) activate(e *expert, from, to int) {
	prefetch(e.gate.firstPiece(from, to))
	w.floats.reset()
	w.gate, w.up = w.gate[:0], w.up[:0]
	for range e.hidden {
		w.gate, w.up = append(w.gate, w.floats.take(to-from)), append(w.up, w.floats.take(to-from))
	}
	w.multiply(w.gate, 0, &e.gate, from, to, e.gateIn, e.up.rows(from, to))
	w.multiply(w.up, 0, &e.up, from, to, e.upIn, nil)
	for i, hidden := range e.hidden {
		swiglu(hidden[from:to], w.gate[i], w.up[i])
	}
}

// project computes a range of the expert's outputs.
func (w *worker) project(t *Team, e *expert, from, to int) {
	prefetch(e.down.firstPiece(from, to))
	if w.hiddenOf != e || w.serial != t.batch.serial {
		if e.gating.Load() > 0 {
			prefetch(e.down.rows(from, to))
			t.awaitZero(&e.gating)
		}
		w.bytes.reset()
		w.hidden, w.hiddenOf, w.serial = w.hidden[:0], e, t.batch.serial
		for _, hidden := range e.hidden {
			x := w.bytes.take(quantizedBytes(len(hidden)))
			e.down.layout.quantize(x, hidden)
			w.hidden = append(w.hidden, x)
		}
	}
	w.multiply(e.out, from, &e.down, from, to, w.hidden, nil)
}
