package engine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/sched"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
)

// pending is a request on its way.
type pending struct {
	done   chan struct{}
	result engine.Result
	err    error
}

// send starts a request, and returns when it has a place in the queue or has ended.
func send(ctx context.Context, e *rig, r engine.Request, emit func(engine.Event)) *pending {
	p, accepted := &pending{done: make(chan struct{})}, make(chan struct{})
	go func() {
		defer close(p.done)
		p.result, p.err = e.Generate(ctx, r, func(event engine.Event) {
			if event.Kind == engine.Accepted {
				close(accepted)
			}
			if emit != nil {
				emit(event)
			}
		})
	}()
	select {
	case <-accepted:
	case <-p.done:
	}
	return p
}

func (p *pending) wait(t *testing.T) engine.Result {
	t.Helper()
	if <-p.done; p.err != nil {
		t.Fatal(p.err)
	}
	return p.result
}

// together sends requests so that the scheduler finds them all at once.
func together(t *testing.T, e *rig, requests ...engine.Request) (results []engine.Result) {
	t.Helper()
	release := e.Hold(t)
	var all []*pending
	for _, r := range requests {
		all = append(all, send(t.Context(), e, r, nil))
	}
	release()
	for _, p := range all {
		results = append(results, p.wait(t))
	}
	return results
}

// echo is a script by which the model repeats the last message.
func echo(r engine.Request, _ string) string { return r.Messages[len(r.Messages)-1].Text }

func repeat(text string) engine.Request {
	r := ask(text, 0)
	r.Effort, r.Logprobs = chat.EffortOff, true
	return r
}

func parallel(slots, contextTokens int) options.Engine {
	return options.Engine{CPUOnly: true, ContextTokens: contextTokens, Threads: 1, Parallel: slots}
}

// checkAlone wants each scripted reply whole, and each of its tokens as likely as when the model has no other work.
func checkAlone(t *testing.T, path string, requests []engine.Request, results []engine.Result) {
	t.Helper()
	alone := loaded(t, setup{Script: echo}, path, parallel(1, 4096))
	for i, got := range results {
		want := answer(t, alone, requests[i])
		if got.Answer != echo(requests[i], "") || got.ReplyTokens != want.ReplyTokens || got.Finish != engine.FinishStop {
			t.Fatalf("request %d: got %q in %d tokens, want %q in %d", i, got.Answer, got.ReplyTokens, want.Answer, want.ReplyTokens)
		}
		checkLogprobs(t, got, want)
	}
}

// checkLogprobs compares two replies to one script. Free texts would part at a near-tie, since the rounding depends on the size of
// a pass, and on the tier also on timings.
func checkLogprobs(t *testing.T, got, want engine.Result) {
	t.Helper()
	const tolerance = 0.1 // the tier has been off by up to 0.044
	if len(got.Logprobs) == 0 || len(got.Logprobs) != len(want.Logprobs) {
		t.Fatalf("got %d logprobs, want %d", len(got.Logprobs), len(want.Logprobs))
	}
	worst := 0.0
	for i, l := range got.Logprobs {
		worst = max(worst, math.Abs(l.Value-want.Logprobs[i].Value))
	}
	t.Logf("logprobs within %.2g", worst)
	if worst > tolerance {
		t.Errorf("logprobs differ by %g, want at most %g", worst, tolerance)
	}
}

func TestSlotsShareAPassAndKeepTheirOwnLogits(t *testing.T) {
	withHead := synth.TinyQwen35MoE()
	withHead.Head = synth.HeadInside
	for name, spec := range map[string]synth.Spec{"qwen4exp": synth.TinyQwen4Exp(), "with a head": withHead, "dense": synth.TinyDense()} {
		t.Run(name, func(t *testing.T) {
			path := engine.SharedModel(t, spec)
			e := loaded(t, setup{Script: echo}, path, parallel(3, 1024))
			requests := []engine.Request{repeat("abababababababababababab"), repeat("0123456789"), repeat("ZYXWVUTSRQPONMLK"), repeat("waits its turn")}
			checkAlone(t, path, requests, together(t, e, requests...))
			if most := e.mostAtOnce(); most != 3 {
				t.Errorf("%d requests ran at once, want 3", most)
			}
		})
	}
}

func TestRepliesThatOutgrowTheContextLoseNothing(t *testing.T) {
	path := engine.SharedModel(t, synth.TinyQwen35MoE())
	for name, ramBytes := range map[string]int64{"parked": 0, "read again": -1} {
		t.Run(name, func(t *testing.T) {
			e := loaded(t, setup{Script: echo, PromptRAMBytes: ramBytes}, path, parallel(2, 256))
			requests := []engine.Request{repeat(strings.Repeat("ABCDEFG", 11)), repeat(strings.Repeat("1234567", 11))}
			results := together(t, e, requests...)
			checkAlone(t, path, requests, results)
			sum := results[0].PromptTokens + results[0].ReplyTokens + results[1].PromptTokens + results[1].ReplyTokens
			if restores := e.Stats().Prompts.Restores; e.mostAtOnce() != 2 || sum < 300 || restores != 1+ramBytes {
				t.Errorf("%d tokens with %d restores; want both to run, and one to give way", sum, restores)
			}
		})
	}
}

func TestALongPromptDoesNotStopAReply(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), options.Engine{CPUOnly: true, ContextTokens: 1 << 14, Threads: 1, Parallel: 2})
	// The prompt takes three passes, and the reply gets at least one after each.
	together(t, e, ask(strings.Repeat("\x01", 1100), 1), ask("hi", 2))
	slices.SortFunc(e.records, func(a, b engine.Record) int { return cmp.Compare(a.PromptTokens, b.PromptTokens) })
	_, replyEnd := span(e.records[0])
	if _, promptEnd := span(e.records[1]); e.records[0].ReplyTokens != 2 || !replyEnd.Before(promptEnd) {
		t.Errorf("got %+v, want the reply to end before the long prompt", e.records)
	}
}

func TestABusySlotLendsItsSystemMessage(t *testing.T) {
	path := engine.SharedModel(t, synth.TinyQwen35MoE())
	e, a := loaded(t, setup{}, path, parallel(2, 1<<14)), newAgent(t, "Build", 400)
	first := a.Request
	first.Messages, first.MaxTokens = slices.Concat(a.fork().Messages, []chat.Message{{Role: chat.User, Text: "go on"}}), 0
	ctx, cancel := context.WithCancel(t.Context())
	writing := make(chan struct{})
	once := sync.OnceFunc(func() { close(writing) })
	p := send(ctx, e, first, func(event engine.Event) {
		if event.ReplyTokens > 0 {
			once()
		}
	})
	<-writing
	got := a.say(e, "a subagent's task")
	cancel()
	if <-p.done; got.CachedTokens < 300 || !errors.Is(p.err, context.Canceled) {
		t.Errorf("got %+v beside a request that ended with %v, want the system message reused", got.Usage, p.err)
	}
	newColdRuns(t, path, roomy()).check("beside its donor", got, a.lastRequest(), tolerance)
}

func TestCancelWhileQueuedDoesNotWaitForThePass(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	defer e.Hold(t)()
	ctx, cancel := context.WithCancel(t.Context())
	p := send(ctx, e, ask("hi", 1), nil)
	cancel()
	if <-p.done; p.result.Finish != engine.FinishCancelled || e.Stats().Queued != 0 {
		t.Errorf("got %q with %d queued, want it cancelled and gone", p.result.Finish, e.Stats().Queued)
	}
}

// Each client has a conversation of its own, in a context that holds few of them, with a cache that holds few more.
func TestManyClientsGetTheirOwnReplies(t *testing.T) {
	t.Run("few", func(t *testing.T) { manyClients(t, synth.TinyDense(), 8, 4) })
	t.Run("2,000", func(t *testing.T) {
		enginetest.Long(t)
		manyClients(t, synth.TinyQwen35MoE(), 32, 63)
	})
}

func manyClients(t *testing.T, spec synth.Spec, clients, requests int) {
	config := setup{Script: echo, PromptDir: t.TempDir(), PromptRAMBytes: 1 << 20, PromptDiskBytes: 128 << 20}
	e := loaded(t, config, engine.SharedModel(t, spec), parallel(4, 384))
	e.Hold(t)() // so that the scheduler's goroutines have all started
	goroutines, heap := runtime.NumGoroutine(), heapKiB()
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			var history []chat.Message
			for i := range requests {
				r := repeat(fmt.Sprintf("client %d, %d", client, i))
				text := echo(r, "")
				r.Caller, r.Logprobs, r.Messages = fmt.Sprint(client), false, slices.Concat(history, r.Messages)
				ctx, cancel := context.WithCancel(t.Context())
				cutAt := random.IntN(30)
				got, err := e.Generate(ctx, r, func(engine.Event) {
					if cutAt--; cutAt < 0 && i%3 == client%3 {
						cancel()
					}
				})
				cut := ctx.Err() != nil && errors.Is(err, context.Canceled)
				begun := cut && strings.HasPrefix(text, got.Answer)
				if cancel(); !begun && (err != nil || got.Answer != text) {
					t.Errorf("got %q and %v, want %q", got.Answer, err, text)
				}
				if history = slices.Concat(r.Messages, []chat.Message{{Role: chat.Assistant, Text: text}}); len(history) > 6 {
					history = nil
				}
			}
		})
	}
	all.Wait()
	s := e.Stats()
	t.Logf("%+v", s.Prompts)
	if s.State != engine.Ready || s.Queued != 0 || len(e.records) != clients*requests || s.Prompts.Restores == 0 {
		t.Errorf("state %s, %d queued, %d ended, cache %+v", s.State, s.Queued, len(e.records), s.Prompts)
	}
	e.records = nil
	settles(t, "goroutines", runtime.NumGoroutine, goroutines)
	// The slots keep two snapshots each, beside the cache's budget.
	settles(t, "KiB of heap", heapKiB, heap+8<<10)
	t.Logf("heap from %d to %d KiB, goroutines from %d to %d", heap, heapKiB(), goroutines, runtime.NumGoroutine())
}

func heapKiB() int {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc >> 10)
}

func TestSlotsAndSnapshotsOnTheTier(t *testing.T) {
	card := enginetest.Card(t)
	path := engine.SharedModel(t, synth.TinyQwen35MoE())
	o := options.Engine{Cards: []string{card.Key}, ContextTokens: 256, CacheBytes: 3 * units.MiB, Threads: 1, Parallel: 2, Drafts: options.DraftsOff}
	e := loaded(t, setup{Script: echo}, path, o)
	requests := []engine.Request{repeat("ABC"), repeat("123")}
	requests[0].Messages = append(newAgent(t, "Build", 20).Messages, requests[0].Messages...)
	results := together(t, e, requests...)
	together(t, e, repeat("x"), repeat("y"))
	again := answer(t, e, requests[0])
	if s := e.Stats(); s.Experts.Slots == 0 || again.Reuse != sched.ReuseRAM {
		t.Errorf("%d slots of experts, and reuse from %q; want the tier and RAM", s.Experts.Slots, again.Reuse)
	}
	checkAlone(t, path, append(requests, requests[0]), append(results, again))
}
