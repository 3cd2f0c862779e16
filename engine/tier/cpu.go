package tier

import (
	"slices"

	"shale/engine/kernel"
	"shale/engine/tier/policy"
)

// worker computes missed experts. It writes each route's result to the next CPU row of the staging memory.
type worker interface {
	// start may return before the work has begun. x holds a row for each token.
	start(l *layer, misses []policy.Miss, x []float32)
	wait() error
	close()
}

// cpu is a worker that hands each layer to the best one for it: our kernels if they have its types and its
// activation, else ggml.
type cpu struct {
	workers []worker
	byLayer []worker
	last    worker
	team    *kernel.Team // nil if no layer has kernels
}

func newCPU(t *Tier, threads int) (*cpu, error) {
	c := &cpu{byLayer: make([]worker, len(t.layers))}
	var kernels, graphs worker
	if slices.ContainsFunc(t.layers, (*layer).hasKernels) {
		c.team = kernel.NewTeam(threads)
		kernels = &kernelWorker{staging: t.staging, team: c.team}
		c.workers = append(c.workers, kernels)
	}
	for i, l := range t.layers {
		if l.hasKernels() || l.expert == nil {
			c.byLayer[i] = kernels
			continue
		}
		if graphs == nil {
			// Beside our team, ggml's threads sleep between graphs: two teams that spin would starve each other.
			w, err := newGraphWorker(t, threads, kernels == nil)
			if err != nil {
				c.close()
				return nil, err
			}
			graphs = w
			c.workers = append(c.workers, graphs)
		}
		c.byLayer[i] = graphs
	}
	return c, nil
}

// borrowCPU returns a cpu on the team of another tier's, which is never at work at the same time; a second team would
// starve it. It returns nil if that team cannot compute every layer.
func borrowCPU(t *Tier, owner *cpu) *cpu {
	if owner == nil || owner.team == nil || len(t.layersWhere((*layer).hasKernels)) < len(t.layers) {
		return nil
	}
	kernels := &kernelWorker{staging: t.staging, team: owner.team}
	return &cpu{byLayer: slices.Repeat([]worker{kernels}, len(t.layers))}
}

func (c *cpu) start(l *layer, misses []policy.Miss, x []float32) {
	c.last = c.byLayer[l.index]
	c.last.start(l, misses, x)
}

func (c *cpu) wait() error { return c.last.wait() }

func (c *cpu) close() {
	for _, w := range c.workers {
		w.close()
	}
}
