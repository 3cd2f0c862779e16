package ggml

import (
	"sync"
	"sync/atomic"
)

// Substitute computes some of a CPU context's nodes in ggml's place.
type Substitute interface {
	Takes(node *Tensor) bool
	// Compute writes the node's result. Those of its sources are ready.
	Compute(node *Tensor)
}

// Substitution is a Substitute as llama.cpp's context takes it: a ggml_backend_sched_eval_callback, and its data.
type Substitution struct {
	Callback, Data uintptr

	substitute Substitute
	op         Op // of the node that ggml is passing over
}

var (
	substitutions    sync.Map // *Substitution, by its Data
	lastSubstitution atomic.Int64
	// There is one callback for all, since callbacks cannot be freed.
	evalCallback = sync.OnceValue(func() function { return callback(onEval) })
)

// NewSubstitution serves one context at a time. The caller closes it.
func NewSubstitution(substitute Substitute) *Substitution {
	s := &Substitution{Callback: uintptr(evalCallback()), Data: uintptr(lastSubstitution.Add(1)), substitute: substitute}
	substitutions.Store(s.Data, s)
	return s
}

// Close follows the freeing of the context.
func (s *Substitution) Close() { substitutions.Delete(s.Data) }

// onEval is asked about each node. The scheduler computes up to one that is wanted, and then shows that. Meanwhile the
// node has no operation, so ggml leaves it alone.
func onEval(tensor, ask, data uintptr) uintptr {
	found, _ := substitutions.Load(data)
	s, _ := found.(*Substitution)
	node := at[Tensor](tensor)
	if byte(ask) == 0 {
		node.Op = s.op
		s.substitute.Compute(node)
		return 1
	}
	if !s.substitute.Takes(node) {
		return 0
	}
	s.op = node.Op
	node.Op = 0
	return 1
}
