package vision

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/engine/enginetest"
	"shale/engine/gemm"
	"shale/engine/ggml"
	"shale/engine/synth"
	"shale/internal/fault"
)

func TestTheCacheGoesByContentWithinItsBudget(t *testing.T) {
	const pictureBytes = 64 * 256 * 4
	e := open(t, generate(t, synth.TinyEncoder()), Options{Threads: 1, CacheBytes: 2 * pictureBytes})
	if s := e.Stats(); s.Up || s.MaxTokens != CPUTokens || s.Device != "CPU" {
		t.Errorf("before a picture: got %+v, want it down, on the CPU", s)
	}
	seen := map[uint64][]float32{}
	for i, step := range []struct {
		seed uint64
		hit  bool
	}{{1, false}, {1, true}, {2, false}, {1, true}, {3, false}, {1, true}, {2, false}} {
		rows := encode(t, e, pattern(t, 256, 256, step.seed))
		if s := e.Stats(); s.Last.Cached != step.hit || (s.Last.Time == 0) != step.hit || s.CacheBytes > s.CacheBudgetBytes {
			t.Errorf("step %d: got %+v, want a hit: %t", i, s, step.hit)
		}
		for seed, before := range seen {
			if slices.Equal(rows, before) != (seed == step.seed) {
				t.Errorf("step %d: the rows of pictures %d and %d are confused", i, seed, step.seed)
			}
		}
		seen[step.seed] = rows
	}
	s := e.Stats()
	if want := (Totals{Images: 7, ImageTokens: 7 * 64, CacheHits: 3, Starts: 1, EncodeTime: s.EncodeTime}); s.Totals != want || s.CacheImages != 2 || len(s.Times) != 4 {
		t.Errorf("got %+v, want %+v with two pictures cached", s, want)
	}
}

func TestOnePictureFromManyIsEncodedOnce(t *testing.T) {
	e, p := open(t, generate(t, synth.TinyEncoder()), Options{Threads: 1}), pattern(t, 256, 256, 1)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() { _, _ = e.Encode(t.Context(), e.Layout(p)) })
	}
	if all.Wait(); e.Stats().Images != 4 || e.Stats().CacheHits != 3 {
		t.Errorf("got %+v, want three hits of four", e.Stats().Totals)
	}
}

func TestMemoryGoesBackWhenIdle(t *testing.T) {
	e, p := open(t, generate(t, synth.TinyEncoder()), Options{Threads: 1, Idle: time.Millisecond, CacheBytes: 1}), pattern(t, 256, 256, 1)
	first := encode(t, e, p)
	for tick := time.Tick(time.Millisecond); e.Stats().Up; {
		<-tick
	}
	if s := e.Stats(); s.Stops != 1 || s.MemoryBytes != 0 {
		t.Errorf("got %+v, want one stop", s)
	}
	if again := encode(t, e, p); !slices.Equal(first, again) || e.Stats().Starts != 2 {
		t.Errorf("after %d starts the rows are equal: %t", e.Stats().Starts, slices.Equal(first, again))
	}
}

// countdown is cancelled from the given call of Err on.
type countdown struct {
	context.Context
	calls int
}

func (c *countdown) Err() error {
	if c.calls--; c.calls < 0 {
		return context.Canceled
	}
	return nil
}

// checks counts how often encoding a picture looks for a cancel.
func checks(t *testing.T, e *Encoder, l Layout) int {
	t.Helper()
	ctx := &countdown{t.Context(), math.MaxInt}
	_, err := e.Encode(ctx, l)
	must(t, err)
	return math.MaxInt - ctx.calls
}

// multiplyOn overrules the choice that a session made for this CPU. It leaves the products to ggml if team is nil.
func (s *session) multiplyOn(team *gemm.Team) {
	s.products = nil
	if team != nil {
		s.products = &gemm.Products{Team: team, MulMat: s.lib.Ops.MulMat}
	}
}

// The graph is cut at each product that gemm takes. With AVX-512 it takes none, so there are far fewer points.
func TestACancelAtAnyPointLeavesNothingBehind(t *testing.T) {
	path := generate(t, synth.TinyEncoder())
	p := pattern(t, 256, 256, 1)
	for name, team := range map[string]*gemm.Team{"gemm's products": gemm.NewTeam(1), "ggml's products": nil} {
		t.Run(name, func(t *testing.T) {
			fresh := open(t, path, Options{Threads: 1, CacheBytes: 1})
			encode(t, fresh, p)
			fresh.session.multiplyOn(team)
			inGraph := checks(t, fresh, fresh.Layout(p))

			e := open(t, path, Options{Threads: 1})
			cancelAfter := func(points ...int) {
				for _, calls := range points {
					if _, err := e.Encode(&countdown{t.Context(), calls}, e.Layout(p)); !errors.Is(err, context.Canceled) {
						t.Fatalf("after %d checks: got %v, want the cancel", calls, err)
					}
				}
			}
			cancelAfter(0, 5, len(e.file.tensors)) // while it loads, and right after
			e.session.multiplyOn(team)
			cancelAfter(1, inGraph/2, inGraph-1)
			if s := e.Stats(); s.Totals != (Totals{Starts: 1}) || s.CacheImages != 0 || s.Err != nil {
				t.Errorf("got %+v, want no failure and no picture", s)
			}
			if !slices.Equal(encode(t, e, p), encode(t, fresh, p)) {
				t.Errorf("after cancels within %d checks, the rows differ from those of a new encoder", inGraph)
			}
		})
	}
}

func TestAReplacedFileFailsWithItsCause(t *testing.T) {
	path := generate(t, synth.TinyEncoder())
	e, p := open(t, path, Options{Threads: 1}), pattern(t, 256, 256, 1)
	must(t, os.Truncate(path, 9000))
	_, err := e.Encode(t.Context(), e.Layout(p))
	if s := e.Stats(); !errors.Is(err, fault.Damaged) || s.Failures != 1 || !errors.Is(s.Err, err) || s.Up {
		t.Errorf("got %v and %+v, want one failure", err, s)
	}
}

// withBias is the tiny encoder with another last value in a tensor of 32-bit floats.
func withBias(t *testing.T, tensor string, value float64) string {
	t.Helper()
	path := generate(t, synth.TinyEncoder())
	file, err := Open(path)
	must(t, err)
	data, err := os.ReadFile(path)
	must(t, err)
	binary.LittleEndian.PutUint32(data[file.tensors[tensor].Offset+file.tensors[tensor].Bytes()-4:], math.Float32bits(float32(value)))
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestWeightsThatGiveNoNumbersFail(t *testing.T) {
	e := open(t, withBias(t, "mm.2.bias", math.NaN()), Options{Threads: 1})
	if _, err := e.Encode(t.Context(), e.Layout(pattern(t, 9, 9, 1))); !errors.Is(err, fault.Runtime) || e.Stats().CacheImages != 0 {
		t.Errorf("got %v, want a failure, and nothing cached", err)
	}
}

func TestGgmlsProductsGiveTheSameRows(t *testing.T) {
	e, p := open(t, generate(t, synth.TinyEncoder()), Options{Threads: 1, CacheBytes: 1}), pattern(t, 256, 256, 1)
	encode(t, e, p)
	e.session.multiplyOn(gemm.NewTeam(1)) // a CPU with AVX-512 starts without one
	want := encode(t, e, p)
	e.session.products = nil
	if got := worstCosine(encode(t, e, p), want, e.file.RowWidth()); got < leastCosine {
		t.Errorf("got a cosine of %.5f, want %v or more", got, leastCosine)
	}
}

// standIn is the CPU as a card: it gets a card's graph, with keys and values of 16 bits.
func standIn(t *testing.T) *ggml.Device {
	card := enginetest.Library(t).CPU
	card.Kind, card.Description = ggml.DiscreteGPU, "the card"
	return &card
}

func TestAFullCardIsTriedAgainAtTheNextStart(t *testing.T) {
	card := standIn(t)
	e, p := open(t, generate(t, synth.TinyEncoder()), Options{Card: card, Threads: 1, CacheBytes: 1}), pattern(t, 256, 256, 1)
	_, e.file.Bytes = card.Memory()
	want := encode(t, e, p)
	if s := e.Stats(); s.OnGPU || !strings.Contains(s.Fallback, "the card, because it has too little free memory") || s.Failures != 1 || s.MaxTokens != GPUTokens {
		t.Errorf("got %+v, want the CPU with its reason, and the card's cap", s)
	}
	e.file.Bytes = 0
	e.stop()
	got := worstCosine(encode(t, e, p), want, e.file.RowWidth())
	if s := e.Stats(); !s.OnGPU || s.Fallback != "" || got < leastCosine {
		t.Errorf("with room: got %+v and a cosine of %.5f, want the card", s, got)
	}
}

func TestACardThatFailsIsLeftForGood(t *testing.T) {
	const past16Bits = 1e6
	e, p := open(t, withBias(t, "v.blk.0.attn_qkv.bias", past16Bits), Options{Card: standIn(t), Threads: 1, CacheBytes: 1}), pattern(t, 256, 256, 1)
	for range 2 {
		encode(t, e, p)
		e.stop()
	}
	if s := e.Stats(); s.OnGPU || !strings.Contains(s.Fallback, "not numbers") || s.Failures != 1 || s.Images != 2 || s.Err != nil {
		t.Errorf("got %+v, want both pictures from the CPU after one failure", s)
	}
}

func TestRowsOnACardMatchTheCPUs(t *testing.T) {
	enginetest.Long(t)
	card, find := enginetest.Card(t).Device, encoders(t)
	for _, name := range []string{"deepstack", "smolvlm"} {
		t.Run(name, func(t *testing.T) {
			e, p := open(t, find(t, name), Options{Card: &card}), pattern(t, 500, 130, 1)
			got := worstCosine(encode(t, e, p), encode(t, open(t, e.file.Path, Options{}), p), e.file.RowWidth())
			if t.Logf("lowest cosine %.6f", got); got < leastCosine || !e.Stats().OnGPU {
				t.Errorf("got a cosine of %.5f and %+v, want %v or more on the card", got, e.Stats(), leastCosine)
			}
		})
	}
}
