//go:build linux && amd64

package kernel

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"shale/engine/gguf"
)

// The flagship's experts.
const (
	modelCols  = 2560
	hiddenCols = 640
)

// A pool is a ring of weights, far larger than the caches, so that each part is cold when its turn comes.
type pool struct {
	data []byte
	at   int
}

func newPool() *pool { return &pool{data: make([]byte, 640<<20)} }

func (p *pool) fill(f format) {
	tile := f.random(rand.New(rand.NewPCG(1, 1)), 64, modelCols).Data
	for at := 0; at < len(p.data); at += len(tile) {
		copy(p.data[at:], tile)
	}
	p.at = 0
}

// next returns n bytes, a whole number of blocks.
func (p *pool) next(n int) []byte {
	if p.at+n > len(p.data) {
		p.at = 0
	}
	p.at += n
	return p.data[p.at-n : p.at]
}

// scan reads every byte with the standard library's vector loop.
func scan(data []byte) { bytes.Count(data, []byte{0}) }

// medians runs the contenders in turn, round after round, and returns the median time of each in microseconds.
func medians(b *testing.B, contenders ...func()) []float64 {
	times := make([][]time.Duration, len(contenders))
	for b.Loop() {
		for i, f := range contenders {
			start := time.Now()
			f()
			times[i] = append(times[i], time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
	var out []float64
	for _, t := range times {
		slices.Sort(t)
		out = append(out, t[len(t)/2].Seconds()*1e6)
	}
	return out
}

// BenchmarkMatrix multiplies cold matrices of the flagship's shapes on one thread. Its metric "further" is what each
// token after the first adds, as a share of the time for one.
func BenchmarkMatrix(b *testing.B) {
	p, ring := openPeer(b), newPool()
	b.Log(p.variant)
	for _, m := range needMethods(b) {
		b.Run(fmt.Sprintf("%v/%s", m.typ, m.level), func(b *testing.B) {
			ring.fill(m.format)
			for _, cols := range []int{modelCols, hiddenCols} {
				if cols%m.blockCols() != 0 {
					continue
				}
				for _, tokens := range []int{1, 2, 4, 8, 20} {
					b.Run(fmt.Sprintf("cols=%d/tokens=%d", cols, tokens), func(b *testing.B) {
						benchMatrix(b, p, ring, &m, cols, tokens)
					})
				}
			}
		})
	}
}

func benchMatrix(b *testing.B, p *peer, ring *pool, m *method, cols, tokens int) {
	shape := Matrix{Type: m.typ, Rows: modelCols * hiddenCols / cols, Cols: cols}
	size := shape.Rows * m.rowBytes(cols)
	ours, theirs := ourProduct(m, shape, tokens), p.product(b, shape, tokens)
	first := ourProduct(m, shape, 1)
	us := medians(b,
		func() { ours(ring.next(size)) },
		func() { theirs(ring.next(size)) },
		func() { first(ring.next(size)) },
		func() { scan(ring.next(size)) },
	)
	b.ReportMetric(us[0], "us")
	b.ReportMetric(us[1]/us[0], "x-ggml")
	if tokens > 1 {
		b.ReportMetric((us[0]/us[2]-1)/float64(tokens-1), "further")
	} else {
		b.ReportMetric(float64(size)/us[0]/1e3, "GB/s")
		b.ReportMetric(float64(size)/us[3]/1e3, "scan-GB/s")
	}
}

// ourProduct returns a function that quantises that many tokens, and multiplies them with weights of that shape.
func ourProduct(m *method, shape Matrix, tokens int) func(weights []byte) {
	rng := rand.New(rand.NewPCG(2, 2))
	in, out := normals(rng, tokens, shape.Cols), normals(rng, tokens, shape.Rows)
	x, room, scratch := make([][]byte, tokens), new(arena[byte]), new(multiplier)
	return func(weights []byte) {
		room.reset()
		for i := range x {
			x[i] = room.take(m.layout.bytes(shape.Cols))
			m.layout.quantize(x[i], in[i])
		}
		shape.Data = weights
		w := m.bind(shape)
		scratch.multiply(out, 0, &w, 0, shape.Rows, x, nil)
	}
}

// product is ourProduct with the operation that llama.cpp uses for experts.
func (p *peer) product(b *testing.B, shape Matrix, tokens int) func(weights []byte) {
	in, routes := normals(rand.New(rand.NewPCG(2, 2)), 1, tokens*shape.Cols)[0], make([]int32, tokens)
	ctx := p.context(b)
	w := p.view(ctx, shape.Type, shape.Cols, shape.Rows, 1)
	x, ids := p.view(ctx, gguf.F32, shape.Cols, 1, tokens), p.view(ctx, gguf.I32, 1, tokens, 1)
	run := p.runner(b, ctx, p.mulMatID(ctx, w, x, ids), 1)
	return func(weights []byte) {
		point(w, weights)
		point(x, in)
		point(ids, routes)
		run()
	}
}

// BenchmarkTeam times whole calls on cold Q2_0 experts. The contenders run one after the other, since the threads
// of each spin.
func BenchmarkTeam(b *testing.B) {
	needMethods(b)
	p, ring := openPeer(b), newPool()
	ring.fill(q2Format())
	cores := runtime.GOMAXPROCS(0)
	for _, threads := range slices.Compact([]int{1, min(4, cores), min(8, cores), min(14, cores)}) {
		b.Run(fmt.Sprintf("threads=%d/scan", threads), func(b *testing.B) { benchScan(b, ring, threads) })
		for _, c := range []call{{1, 1}, {2, 1}, {3, 1}, {8, 1}, {8, 4}} {
			name := fmt.Sprintf("threads=%d/experts=%d/tokens=%d/", threads, c.experts, c.tokens)
			b.Run(name+"ours", func(b *testing.B) { c.report(b, c.ours(b, ring, threads)) })
			b.Run(name+"ggml", func(b *testing.B) { c.report(b, c.ggml(b, p, ring, threads)) })
		}
	}
}

const q2MatrixBytes = modelCols * hiddenCols / 64 * 18

// benchScan gives the limit: threads that read long runs of memory and never meet.
func benchScan(b *testing.B, ring *pool, threads int) {
	const experts = 16
	us := medians(b, func() {
		var all sync.WaitGroup
		for range threads {
			data := ring.next(experts * 3 * q2MatrixBytes)
			all.Go(func() { scan(data) })
		}
		all.Wait()
	})[0] / float64(experts*threads)
	b.ReportMetric(us, "us/expert")
	b.ReportMetric(3*q2MatrixBytes/us/1e3, "GB/s")
}

// A call routes every token to every expert.
type call struct{ experts, tokens int }

func (c call) report(b *testing.B, f func()) {
	us := medians(b, f)[0]
	b.ReportMetric(us, "us/call")
	b.ReportMetric(float64(c.experts*3*q2MatrixBytes)/us/1e3, "GB/s")
}

func (c call) ours(b *testing.B, ring *pool, threads int) func() {
	team, rng := NewTeam(threads), rand.New(rand.NewPCG(2, 2))
	b.Cleanup(team.Close)
	in, jobs := normals(rng, c.tokens, modelCols), make([]Job, c.experts)
	for i := range jobs {
		jobs[i] = Job{In: in, Out: normals(rng, c.tokens, modelCols)}
	}
	return func() {
		for i := range jobs {
			jobs[i].Gate = Matrix{gguf.Q2_0, hiddenCols, modelCols, ring.next(q2MatrixBytes)}
			jobs[i].Up = Matrix{gguf.Q2_0, hiddenCols, modelCols, ring.next(q2MatrixBytes)}
			jobs[i].Down = Matrix{gguf.Q2_0, modelCols, hiddenCols, ring.next(q2MatrixBytes)}
		}
		compute(team, jobs...)
	}
}

// ggml builds the graph that llama.cpp does.
func (c call) ggml(b *testing.B, p *peer, ring *pool, threads int) func() {
	in, routes := normals(rand.New(rand.NewPCG(2, 2)), 1, c.tokens*modelCols)[0], make([]int32, c.experts*c.tokens)
	for i := range routes {
		routes[i] = int32(i % c.experts)
	}
	ctx := p.context(b)
	x, ids := p.view(ctx, gguf.F32, modelCols, 1, c.tokens), p.view(ctx, gguf.I32, c.experts, c.tokens, 1)
	gate := p.view(ctx, gguf.Q2_0, modelCols, hiddenCols, c.experts)
	up := p.view(ctx, gguf.Q2_0, modelCols, hiddenCols, c.experts)
	down := p.view(ctx, gguf.Q2_0, hiddenCols, modelCols, c.experts)
	hidden := p.swiglu(ctx, p.mulMatID(ctx, gate, x, ids), p.mulMatID(ctx, up, x, ids))
	theirRun := p.runner(b, ctx, p.mulMatID(ctx, down, hidden, ids), threads)
	return func() {
		point(x, in)
		point(ids, routes)
		for _, w := range []*tensor{gate, up, down} {
			point(w, ring.next(c.experts*q2MatrixBytes))
		}
		theirRun()
	}
}
