package models_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/sample"
	"shale/engine/synth"
	"shale/installer"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// tinyModels generates one model, and names a copy of it for each name. The first is the default.
func tinyModels(t *testing.T, names ...string) (specs []models.Spec) {
	t.Helper()
	enginetest.Runtime(t)
	content := read(t, enginetest.Generate(t, synth.TinyDense()))
	for _, name := range names {
		path := filepath.Join(t.TempDir(), name+".gguf")
		write(t, path, content)
		o := options.Engine{CPUOnly: true, ContextTokens: 1 << 15, Threads: 1, Drafts: options.DraftsOff}
		specs = append(specs, modelstest.Spec(t, name, engine.Files{Model: path}, o))
	}
	return specs
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	must(t, os.WriteFile(path, content, 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cramped is a pool on a PC that holds one of the models at a time. It counts the loads of weights.
func cramped(t *testing.T, specs ...models.Spec) (*models.Pool, *modelstest.Source, *atomic.Int32) {
	t.Helper()
	fits := sort.Search(64*units.GiB/units.KiB, func(kib int) bool {
		_, err := engine.Plan(specs[0].Files, specs[0].Options, plan.Machine{FreeRAMBytes: int64(kib) * units.KiB})
		return err == nil
	})
	var pool *models.Pool
	var loads atomic.Int32
	pool, source := modelstest.NewPool(t, models.Config{Engine: engine.Config{
		Machine: func([]plan.Card) plan.Machine {
			if len(loadedNames(pool)) > 0 {
				return plan.Machine{FreeRAMBytes: int64(fits-1) * units.KiB}
			}
			return plan.Machine{FreeRAMBytes: int64(fits) * units.KiB}
		},
		Weights: func(_ plan.Plan, load func() (*runner.Weights, error)) (*runner.Weights, error) {
			loads.Add(1)
			return load()
		},
	}}, specs...)
	must(t, pool.Wake(t.Context(), ""))
	return pool, source, &loads
}

// roomy is a pool whose default is loaded, on a PC that holds all its models.
func roomy(t *testing.T, config models.Config, specs ...models.Spec) (*models.Pool, *modelstest.Source) {
	t.Helper()
	config.Engine.FreeRAM = func() (int64, error) { return 64 * units.GiB, nil }
	pool, source := modelstest.NewPool(t, config, specs...)
	must(t, pool.Wake(t.Context(), ""))
	return pool, source
}

func loadedNames(pool *models.Pool) (names []string) {
	for _, m := range pool.Stats().All() {
		if m.Loaded() {
			names = append(names, m.Model.ID)
		}
	}
	return names
}

func wantLoaded(t *testing.T, pool *models.Pool, want ...string) {
	t.Helper()
	if got := loadedNames(pool); !slices.Equal(got, want) {
		t.Errorf("loaded: %q, want %q", got, want)
	}
}

// ask is a request that a tiny model answers with noise; without a limit, until it is stopped.
func ask(model string, maxTokens int) engine.Request {
	return engine.Request{
		Model: model, Messages: []chat.Message{{Role: chat.User, Text: "hi"}}, MaxTokens: maxTokens, Effort: chat.EffortOff,
		Sampling: sample.Options{Temperature: new(0.0)},
	}
}

func wantAnswer(t *testing.T, pool *models.Pool, name, from string) {
	t.Helper()
	if got, err := pool.Generate(t.Context(), ask(name, 2), nil); err != nil || got.Model != from {
		t.Errorf("%q was answered by %q with %v, want %q", name, got.Model, err, from)
	}
}

// pending is a request on its way.
type pending struct {
	cancel context.CancelFunc
	done   chan struct{}
	result engine.Result
	err    error
}

// send starts a request, and returns at its first event or at its end.
func send(t *testing.T, pool *models.Pool, r engine.Request) *pending {
	ctx, cancel := context.WithCancel(t.Context())
	p := &pending{cancel: cancel, done: make(chan struct{})}
	heard := make(chan struct{})
	hear := sync.OnceFunc(func() { close(heard) })
	go func() {
		defer hear()
		defer close(p.done)
		p.result, p.err = pool.Generate(ctx, r, func(engine.Event) { hear() })
	}()
	<-heard
	return p
}

func (p *pending) wait() error {
	<-p.done
	return p.err
}

func (p *pending) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// hold stops a model between two passes, without keeping a lease on it.
func hold(t *testing.T, pool *models.Pool, name string) (release func()) {
	t.Helper()
	model, done, err := pool.Acquire(t.Context(), name)
	must(t, err)
	done()
	return enginetest.Hold(t, model.Inspect)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(2 * time.Millisecond); !done(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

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

// spoil makes the models b, c and d fail: by their header, by their size, and only in llama.cpp.
func spoil(t *testing.T, specs []models.Spec) {
	t.Helper()
	content := read(t, specs[1].Files.Model)
	write(t, specs[1].Files.Model, content[:len(content)/2])
	specs[2].Options.ContextTokens = 1 << 22
	write(t, specs[3].Files.Model, bytes.Replace(content, []byte("output_norm"), []byte("output_form"), 1))
}

func TestAModelThatWillNotLoadLeavesTheRunningOneAsItWas(t *testing.T) {
	specs := tinyModels(t, "a", "b", "c", "d")
	spoil(t, specs)
	pool, source, loads := cramped(t, specs...)
	source.Change(func(specs []models.Spec) { specs[0].Options.ContextTokens = 512 })
	for _, c := range []struct {
		name, cause string
		loads       int32
	}{{"b", "cut off", 1}, {"c", "of RAM", 1}, {"d", "output_norm", 3}, {"d", "output_norm", 3}} {
		_, err := pool.Generate(t.Context(), ask(c.name, 1), nil)
		if !errors.Is(err, fault.NoModel) || !strings.Contains(err.Error(), c.name+" cannot be loaded") || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want its name and %q", c.name, err, c.cause)
		}
		eventually(t, "the default", func() bool { return pool.Stats().Loaded() })
		if s := pool.Stats(); s.Model.ContextTokens != 1<<15 || s.Err != nil || loads.Load() != c.loads {
			t.Errorf("%s: got %+v after %d loads, want the default as it was after %d", c.name, s, loads.Load(), c.loads)
		}
	}
}

// beginSwitch announces a default whose download has not ended.
func beginSwitch(t *testing.T, pool *models.Pool, name string) (*models.Switch, context.Context) {
	t.Helper()
	ctx, job := new(installer.Store).Begin(t.Context(), name)
	t.Cleanup(job.End)
	job.Report("Downloading", 1, 4)
	return pool.BeginSwitch(name, job), ctx
}

func TestTheDefaultChangesOnlyWhenTheNewOneHasLoaded(t *testing.T) {
	specs := tinyModels(t, "a", "b", "c", "d", "e")
	spoil(t, specs)
	tight, _, _ := cramped(t, specs...)
	wide, _ := roomy(t, models.Config{}, specs...)
	for _, pool := range []*models.Pool{tight, wide} {
		for _, spec := range []models.Spec{specs[1], specs[3]} {
			change, _ := beginSwitch(t, pool, spec.Name)
			wantAnswer(t, pool, "", "a")
			err := change.Load(t.Context(), spec)
			wantAnswer(t, pool, "", "a")
			if s := pool.Stats(); !errors.Is(err, fault.Damaged) || !errors.Is(s.Err, err) || s.Trouble() != nil {
				t.Errorf("%s: got %v, shown as %v with %v; want the failure beside a sound default", spec.Name, err, s.Err, s.Trouble())
			}
		}
		change, _ := beginSwitch(t, pool, "e")
		must(t, change.Load(t.Context(), specs[4]))
		wantAnswer(t, pool, "", "e")
		wantLoaded(t, pool, "e")
	}
}

func TestWithoutAnotherModelRequestsWaitForTheDownload(t *testing.T) {
	specs := tinyModels(t, "a")
	pool, _ := modelstest.NewPool(t, models.Config{})
	for _, giveUp := range []func(){pool.CancelLoad, pool.UnloadAll} {
		change, download := beginSwitch(t, pool, "a")
		waiting := send(t, pool, ask("a", 2))
		if s := pool.Stats(); s.State != engine.Loading || s.Progress.DoneBytes != 1 || s.Model.ID != "a" || s.Queued != 1 {
			t.Errorf("stats = %+v, want the download's progress and a request that waits", s)
		}
		giveUp()
		if err := waiting.wait(); !errors.Is(err, fault.NoModel) || download.Err() == nil || !errors.Is(change.Load(t.Context(), specs[0]), context.Canceled) {
			t.Errorf("got %v, want the request, the download and the load ended", err)
		}
	}

	change, _ := beginSwitch(t, pool, "a")
	waiting := send(t, pool, ask("", 2))
	must(t, errors.Join(change.Load(t.Context(), specs[0]), waiting.wait()))
}

func TestALaterChoiceWinsAndLetsTheDownloadGoOn(t *testing.T) {
	specs := tinyModels(t, "a", "b", "c")
	pool, _ := roomy(t, models.Config{}, specs...)
	first, download := beginSwitch(t, pool, "b")
	pool.UnloadAll()
	second, _ := beginSwitch(t, pool, "c")
	must(t, second.Load(t.Context(), specs[2]))
	if err := first.Load(t.Context(), specs[1]); !errors.Is(err, context.Canceled) || download.Err() != nil {
		t.Errorf("got %v, and the download %v; want only the load dropped", err, download.Err())
	}
	wantAnswer(t, pool, "", "c")
}

func TestFreeingTheCardDuringASwitchGivesUpOnlyItsLoad(t *testing.T) {
	specs := tinyModels(t, "a", "b")
	pool, _, _ := cramped(t, specs...)
	for _, name := range []string{"", "b"} {
		change, download := beginSwitch(t, pool, "b")
		must(t, pool.Suspend(name))
		if err := change.Load(t.Context(), specs[1]); !errors.Is(err, context.Canceled) || download.Err() != nil {
			t.Errorf("%q: got %v, and the download %v; want only the load dropped", name, err, download.Err())
		}
		wantAnswer(t, pool, "", "a")
	}

	// This one has its files, and waits for the default's reply.
	running := send(t, pool, ask("", 0))
	change, _ := beginSwitch(t, pool, "b as it was typed")
	ended := make(chan error)
	go func() { ended <- change.Load(t.Context(), specs[1]) }()
	eventually(t, "the load to wait", func() bool { return pool.Draining("a") })
	must(t, pool.Suspend("b"))
	if err, s := <-ended, pool.Stats(); !errors.Is(err, context.Canceled) || s.Model.ID != "a" || running.ended() {
		t.Errorf("got %v and the default %s, want the switch given up and the reply going on", err, s.Model.ID)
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

func TestACutOffFileIsAnOutageUntilItIsWhole(t *testing.T) {
	specs := tinyModels(t, "a")
	path := specs[0].Files.Model
	content := read(t, path)
	pool, _ := roomy(t, models.Config{}, specs...)
	if err := os.Truncate(path, int64(len(content)/2)); err != nil {
		t.Skip("this system keeps a mapped file from being cut off:", err)
	}
	eventually(t, "the model to be freed", func() bool { return pool.Stats().Suspended })
	_, err := pool.Generate(t.Context(), ask("", 1), nil)
	for _, err := range []error{err, pool.Stats().Trouble(), pool.Wake(t.Context(), "")} {
		if !errors.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "a.gguf was changed") {
			t.Errorf("got %v, want an outage that names the file", err)
		}
	}
	write(t, path, content)
	eventually(t, "a load that nobody asked for", func() bool { return pool.Stats().Shown() == engine.Ready })
	wantAnswer(t, pool, "", "a")

	must(t, os.Truncate(path, int64(len(content)/2)))
	eventually(t, "the second outage", func() bool { return pool.Stats().Suspended })
	pool.Unload("")
	if err := pool.Stats().Trouble(); err != nil {
		t.Errorf("after an unload: got %v, want no trouble", err)
	}
}

func TestAStalledModelIsGivenUpAndTheOthersGoOn(t *testing.T) {
	pool, _ := roomy(t, models.Config{Engine: engine.Config{StallTime: 2 * time.Second}}, tinyModels(t, "a", "b")...)
	release := hold(t, pool, "")
	defer release()
	_, err := pool.Generate(t.Context(), ask("", 1), nil)
	eventually(t, "the failure", func() bool { return pool.Stats().State == engine.Failed })
	if err == nil || !strings.Contains(err.Error(), "stalled") || !errors.Is(pool.Stats().Trouble(), err) {
		t.Errorf("got %v, shown as %v; want a stall", err, pool.Stats().Trouble())
	}
	wantAnswer(t, pool, "b", "b")
}

// The statistics are what /health and /status answer from.
func TestStatsWaitForNeitherTheDiskNorADriver(t *testing.T) {
	stuck, freed := make(chan struct{}), make(chan struct{})
	pool, source := modelstest.NewPool(t, models.Config{Engine: engine.Config{Machine: func([]plan.Card) plan.Machine {
		close(stuck)
		<-freed
		return plan.Machine{FreeRAMBytes: 64 * units.GiB}
	}}}, tinyModels(t, "a")...)
	waiting := send(t, pool, ask("a", 1))
	<-stuck
	source.Change(func([]models.Spec) { // every call of the source waits meanwhile
		if s, offered := pool.Stats(), pool.Default(); s.State != engine.Loading || offered.Name != "a" || offered.ContextTokens != 1<<15 {
			t.Errorf("got %s and %+v, want the default loading", s.State, offered)
		}
	})
	close(freed)
	must(t, waiting.wait())
}

func TestTwoModelsShareACard(t *testing.T) {
	card := enginetest.Card(t)
	specs := tinyModels(t, "dense", "experts")
	specs[1].Files.Model = enginetest.Generate(t, synth.TinyQwen35MoE())
	for i := range specs {
		specs[i].Options = options.Engine{Cards: []string{card.Key}, ContextTokens: 256, Threads: 1, Drafts: options.DraftsOff}
	}
	specs[1].Options.CacheBytes = 3 * units.MiB
	pool, _ := roomy(t, models.Config{}, specs...)
	alone := map[string]engine.Result{}
	for _, spec := range specs {
		result, err := pool.Generate(t.Context(), ask(spec.Name, 8), nil)
		must(t, err)
		alone[spec.Name] = result
	}
	pool.Unload("experts")
	var clients sync.WaitGroup
	for name, want := range alone { // one loads while the other decodes
		clients.Go(func() {
			for range 3 {
				if got, err := pool.Generate(t.Context(), ask(name, 8), nil); err != nil || got.Thinking+got.Answer != want.Thinking+want.Answer {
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
