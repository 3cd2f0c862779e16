package models_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

func TestARequestGetsTheModelThatItNamesAndAnyOtherNameTheDefault(t *testing.T) {
	pool, _ := roomy(t, models.Config{}, tinyModels(t, "a", "b", "c", "d", "e")...)
	for _, c := range [][2]string{{"", "a"}, {"b", "b"}, {"claude-haiku-4-5", "a"}, {"../b.gguf", "a"}} {
		wantAnswer(t, pool, c[0], c[1])
	}
	wantLoaded(t, pool, "a", "b")
	if s := pool.Stats(); s.Totals.Requests != 4 || s.History[2].Model != "b" {
		t.Errorf("got %+v and %+v, want the requests of both models", s.Totals, s.History)
	}

	for _, name := range []string{"c", "d", "e"} {
		wantAnswer(t, pool, name, name)
	}
	wantLoaded(t, pool, "a", "c", "d", "e") // b was used longest ago
}

func TestAfterAnUnloadOnlyItsNameLoadsTheDefault(t *testing.T) {
	pool, _ := roomy(t, models.Config{}, tinyModels(t, "a", "b")...)
	running, other := send(t, pool, ask("", 0)), send(t, pool, ask("b", 0))
	eventually(t, "both models", func() bool { return len(loadedNames(pool)) == 2 })
	pool.Unload("")
	if err := running.wait(); !errors.Is(err, fault.NoModel) || other.ended() {
		t.Errorf("got %v, and the other model's reply has ended: %t; want the one reply to fail", err, other.ended())
	}
	if _, err := pool.Generate(t.Context(), ask("gpt-5", 1), nil); !errors.Is(err, fault.NoModel) {
		t.Errorf("got %v, want no model", err)
	}
	if _, err := pool.Count(t.Context(), ask("", 1)); !errors.Is(err, fault.NoModel) || pool.Stats().Suspended {
		t.Errorf("a count got %v, want no model", err)
	}
	wantAnswer(t, pool, "a", "a")
	pool.UnloadAll()
	wantLoaded(t, pool)
}

func TestAModelMakesWayOnceItsRepliesHaveEnded(t *testing.T) {
	pool, _, _ := cramped(t, tinyModels(t, "a", "b")...)
	release := hold(t, pool, "a")
	running, waiting := send(t, pool, ask("a", 20)), send(t, pool, ask("b", 2))
	eventually(t, "the load to wait", func() bool {
		b, _ := pool.Stats().Of("b")
		return strings.Contains(b.Progress.Step, "a to finish")
	})
	release()
	must(t, errors.Join(running.wait(), waiting.wait()))
	if s := pool.Stats(); running.result.ReplyTokens != 20 || !s.Suspended || s.Model.ID != "a" {
		t.Errorf("got %d tokens and %+v, want a whole reply and the default suspended", running.result.ReplyTokens, s)
	}
	wantLoaded(t, pool, "b")
	wantAnswer(t, pool, "", "a")
	wantLoaded(t, pool, "a")
}

func TestAWaitThatIsGivenUpLeavesTheLoadedModelInPlace(t *testing.T) {
	pool, _, loads := cramped(t, tinyModels(t, "a", "b")...)
	running, waiting := send(t, pool, ask("a", 0)), send(t, pool, ask("b", 2))
	// Once a's turn is over, its new requests wait for b.
	var late *pending
	eventually(t, "the end of the turn", func() bool {
		late = send(t, pool, ask("a", 1))
		time.Sleep(20 * time.Millisecond)
		if pool.Draining("a") {
			return true
		}
		late.cancel()
		<-late.done
		return false
	})
	waiting.cancel()
	<-waiting.done
	running.cancel()
	if err := late.wait(); err != nil || loads.Load() != 1 {
		t.Errorf("got %v after %d loads, want an answer from the first", err, loads.Load())
	}
}

func TestTwoClientsTakeTurnsAndDoNotSwapForEachRequest(t *testing.T) {
	pool, _, loads := cramped(t, tinyModels(t, "a", "b")...)
	const turns = 4
	var answered [2]int
	var clients sync.WaitGroup
	for i, name := range []string{"a", "b"} {
		clients.Go(func() {
			for loads.Load() < turns && !t.Failed() {
				wantAnswer(t, pool, name, name)
				answered[i]++
			}
		})
	}
	clients.Wait()
	t.Logf("%v replies in %d loads", answered, loads.Load())
	if min(answered[0], answered[1]) <= turns {
		t.Errorf("%v replies in %d loads, want several in each turn of either model", answered, loads.Load())
	}
}

func TestASlowReaderHoldsUpNoSwap(t *testing.T) {
	pool, _, _ := cramped(t, tinyModels(t, "a", "b")...)
	other := sync.OnceFunc(func() { wantAnswer(t, pool, "b", "b") }) // would never return if this reader kept its lease
	got, err := pool.Generate(t.Context(), ask("a", 5), func(engine.Event) { other() })
	if err != nil || got.ReplyTokens != 5 {
		t.Errorf("got %d tokens and %v, want the whole reply", got.ReplyTokens, err)
	}
}

func TestAnIdleModelIsSuspendedAndComesBackWithThePresentSettings(t *testing.T) {
	specs := tinyModels(t, "a", "b")
	pool, source := roomy(t, models.Config{}, specs...)
	release := hold(t, pool, "")
	running := send(t, pool, ask("", 20))
	pool.SetIdleTime(time.Nanosecond)
	release()
	must(t, running.wait())
	eventually(t, "the idle time", func() bool { return pool.Stats().Suspended })
	pool.SetIdleTime(0)
	if s := pool.Stats(); s.State != engine.Unloaded || s.Model.ID != "a" || s.Model.ContextTokens != 1<<15 {
		t.Fatalf("stats = %+v, want a suspended model with its name and context", s)
	}

	// A load that fails is reported, and tried again.
	path := specs[0].Files.Model
	must(t, pool.Suspend("")) // returns once the file is no longer mapped
	must(t, os.Rename(path, path+".away"))
	if _, err := pool.Generate(t.Context(), ask("", 1), nil); !errors.Is(err, fault.NoModel) || pool.Stats().State != engine.Failed {
		t.Errorf("without the file: %v in the state %s", err, pool.Stats().State)
	}
	must(t, os.Rename(path+".away", path))
	source.Change(func(specs []models.Spec) { specs[0].Options.ContextTokens = 512 })
	if got, err := pool.Generate(t.Context(), ask("", 1), nil); err != nil || got.ContextTokens != 512 {
		t.Errorf("got a context of %d and %v, want the new one", got.ContextTokens, err)
	}

	source.Change(func(specs []models.Spec) { specs[0], specs[1] = specs[1], specs[0] })
	wantAnswer(t, pool, "gpt-5", "a")
	must(t, pool.Suspend(""))
	wantAnswer(t, pool, "", "b")
}

func TestASuspendedModelStaysSoUntilARequestAndThenAnswersAlike(t *testing.T) {
	pool, _ := roomy(t, models.Config{}, tinyModels(t, "a")...)
	want, err := pool.Generate(t.Context(), ask("", 20), nil)
	must(t, errors.Join(err, pool.Suspend(""), pool.SetReserve(t.Context(), units.GiB)))
	if s := pool.Stats(); !s.Suspended {
		t.Errorf("after a new reserve it is %s, want it to leave the card alone", s.State)
	}
	var kinds []engine.EventKind
	got, err := pool.Generate(t.Context(), ask("", 20), func(event engine.Event) { kinds = append(kinds, event.Kind) })
	must(t, err)
	if got.Answer != want.Answer || want.Answer == "" || kinds[0] != engine.Waiting || pool.Stats().Suspended {
		t.Errorf("got %q after the events %v, want %q after a wait", got.Answer, kinds, want.Answer)
	}
}

func TestNoticesComeInOrderAndNeverHoldUpThePool(t *testing.T) {
	pool, _ := modelstest.NewPool(t, models.Config{}, tinyModels(t, "a", "b")...)
	ctx, cancel := context.WithCancel(t.Context())
	notices, unread := pool.Subscribe(ctx), pool.Subscribe(t.Context())
	wantAnswer(t, pool, "a", "a")
	must(t, pool.Wake(t.Context(), "b"))
	pool.Unload("")
	cancel()
	var got []string
	for n := range notices {
		got = append(got, strings.TrimSpace(fmt.Sprint(n.Kind, " ", n.Model, " ", n.State, " ", n.Request.Finish)))
	}
	want := []string{
		"state a loading", "state a ready", "state a working", "request_begun a working", "request_ended a working length", "state a ready",
		"other_model b loading", "other_model b ready", "state  unloaded",
	}
	if !slices.Equal(got, want) {
		t.Errorf("notices = %q, want %q", got, want)
	}
	for range cap(unread) {
		_, _ = pool.Generate(t.Context(), ask("", 1), nil) // each fails at once
	}
	for len(unread) > 0 {
		<-unread
	}
	pool.Unload("b")
	if n := <-unread; n.Missed != len(got) {
		t.Errorf("a slow subscriber missed %d notices, want %d", n.Missed, len(got))
	}
}

func TestCallersTakeTurnsAndOneCannotFillTheQueue(t *testing.T) {
	pool, _ := roomy(t, models.Config{Queue: 4}, tinyModels(t, "a", "b")...)
	release := hold(t, pool, "")
	var accepted []*pending
	var refused string
	for client := range strings.SplitSeq("aaaabaabcd", "") {
		r := ask("", 1)
		r.Client = client
		if p := send(t, pool, r); p.ended() && errors.Is(p.err, fault.Busy) {
			refused += client
		} else {
			accepted = append(accepted, p)
		}
	}
	wantAnswer(t, pool, "b", "b") // each loaded model has a queue of its own
	release()
	for _, p := range accepted {
		must(t, p.wait())
	}
	history := slices.DeleteFunc(pool.Stats().History, func(r engine.Record) bool { return r.Model != "a" })
	slices.SortFunc(history, func(a, b engine.Record) int { return a.Began.Add(a.QueueTime).Compare(b.Began.Add(b.QueueTime)) })
	var served string
	for _, r := range history {
		served += r.Client
	}
	if served != "abcaaa" || refused != "aabd" {
		t.Errorf("served %q and refused %q, want abcaaa and aabd", served, refused)
	}
}

func TestForgetEndsARequestThatWaitsForItsModel(t *testing.T) {
	pool, _, _ := cramped(t, tinyModels(t, "a", "b")...)
	running := send(t, pool, ask("a", 0))
	r := ask("b", 1)
	r.Owner = "doomed"
	waiting := send(t, pool, r)
	must(t, pool.Forget("doomed"))
	if err := waiting.wait(); !errors.Is(err, context.Canceled) || running.ended() {
		t.Errorf("got %v, want that request cancelled and no other", err)
	}
}

func TestAModelThatLeavesWhileALoadIsPlannedFreesItsMemoryOnce(t *testing.T) {
	specs := tinyModels(t, "a", "b", "large")
	specs[2].Options.ContextTokens = 1 << 17
	totalBytes := leastRAM(specs[2]) + units.MiB
	var pool *models.Pool
	var leaves atomic.Bool
	machine := func([]plan.Card) plan.Machine {
		if leaves.Swap(false) {
			if err := pool.Suspend("a"); err != nil {
				t.Error(err)
			}
		}
		var held plan.Machine
		for _, m := range pool.InMemory() {
			held = m.Freed(held)
		}
		return plan.Machine{FreeRAMBytes: totalBytes - held.FreeRAMBytes}
	}
	pool, _ = modelstest.NewPool(t, models.Config{Engine: engine.Config{Machine: machine}}, specs...)
	must(t, pool.Wake(t.Context(), ""))
	wantAnswer(t, pool, "b", "b")
	wantLoaded(t, pool, "a", "b")
	leaves.Store(true)
	wantAnswer(t, pool, "large", "large")
	wantLoaded(t, pool, "large")
}

func TestTwoModelsShareACard(t *testing.T) {
	card := enginetest.Card(t)
	specs := tinyModels(t, "dense", "experts")
	specs[1].Files.Model = enginetest.Generate(t, synth.TinyQwen35MoE())
	for i := range specs {
		specs[i].Options = options.Engine{Cards: []string{card.Key}, ContextTokens: 256, Threads: 1, Drafts: options.DraftsOff}
	}
	specs[1].Options.CacheBytes = 3 * units.MiB
	// The tier divides its experts by timings, and the CPU rounds in another way than the card. So a free text parts at a near-tie,
	// and the logprobs of a fixed one move by up to 0.04.
	const tokens, tolerance = 8, 0.15
	script := func(engine.Request, string) string { return "Z9 q7 X2 k5 J3" }
	pool, _ := roomy(t, models.Config{Engine: engine.Config{Script: script}}, specs...)
	score := func(name string) ([]engine.Logprob, error) {
		request := ask(name, tokens)
		request.Logprobs = true
		result, err := pool.Generate(t.Context(), request, nil)
		return result.Logprobs, err
	}
	near := func(a, b engine.Logprob) bool { return math.Abs(a.Value-b.Value) <= tolerance }
	alone := map[string][]engine.Logprob{}
	for _, spec := range specs {
		logprobs, err := score(spec.Name)
		must(t, err)
		alone[spec.Name] = logprobs
	}
	if slices.EqualFunc(alone["dense"], alone["experts"], near) {
		t.Fatalf("the logprobs %v do not tell the models apart", alone)
	}
	pool.Unload("experts")
	var clients sync.WaitGroup
	for name, want := range alone { // one loads while the other decodes
		clients.Go(func() {
			for range 3 {
				if got, err := score(name); err != nil || len(got) != tokens || !slices.EqualFunc(got, want, near) {
					t.Errorf("%s beside the other: got %+v and %v, want %+v", name, got, err, want)
				}
			}
		})
	}
	clients.Wait()
	for _, m := range pool.Stats().All() {
		if len(m.Model.Devices) != 1 || m.Model.Devices[0].Key != card.Key || m.Model.Devices[0].WeightBytes == 0 {
			t.Errorf("%s is on %+v, want the card", m.Model.ID, m.Model.Devices)
		}
	}
	wantLoaded(t, pool, "dense", "experts")
}
