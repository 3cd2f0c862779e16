package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/sample"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

func onCPU() options.Engine { return options.Engine{CPUOnly: true, ContextTokens: 512, Threads: 1} }

func ask(text string, maxTokens int) engine.Request {
	return engine.Request{Messages: []chat.Message{{Role: chat.User, Text: text}}, MaxTokens: maxTokens, Sampling: sample.Options{Temperature: new(0.0)}}
}

func answer(t *testing.T, e *rig, r engine.Request) engine.Result {
	t.Helper()
	result, err := e.Generate(t.Context(), r, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

const capital = "What is the capital of France?"

func TestRealModelConverses(t *testing.T) {
	e := loaded(t, setup{}, enginetest.Smol(t), onCPU())
	var streamed strings.Builder
	var kinds []engine.EventKind
	request := ask(capital, 40)
	first, err := e.Generate(t.Context(), request, func(event engine.Event) {
		streamed.WriteString(event.Text)
		kinds = append(kinds, event.Kind)
	})
	if err != nil || !strings.Contains(first.Answer, "Paris") || streamed.String() != first.Answer {
		t.Fatalf("got %q, streamed as %q, and %v; want Paris both ways", first.Answer, streamed.String(), err)
	}
	if want := []engine.EventKind{engine.Accepted, engine.Prefilling, engine.Answer}; !slices.Equal(slices.Compact(kinds), want) {
		t.Errorf("kinds of event = %v, want %v", kinds, want)
	}

	request.Stop = []string{"Par"}
	before, _, _ := strings.Cut(first.Answer, "Par")
	if got := answer(t, e, request); got.Answer != before || got.StopText != "Par" || got.CachedTokens != got.PromptTokens-1 {
		t.Errorf("with a stop string: %+v; want %q from a cached prompt", got, before)
	}
	if got := answer(t, e, ask(capital, 3)); got.Finish != engine.FinishLength || got.ReplyTokens != 3 || !strings.HasPrefix(first.Answer, got.Answer) {
		t.Errorf("with a limit of 3: %+v", got)
	}
	if s := e.Stats(); s.State != engine.Ready || s.Queued != 0 {
		t.Errorf("stats = %+v, want an idle model", s)
	}
}

func TestInt8KVGivesTheSameAnswer(t *testing.T) {
	o := onCPU()
	o.KV = options.KVInt8
	e := loaded(t, setup{}, enginetest.Smol(t), o)
	if got := answer(t, e, ask(capital, 12)).Answer; !strings.Contains(got, "Paris") || e.Stats().Model.KV != options.KVInt8 {
		t.Errorf("got %q with %s KV, want Paris with int8", got, e.Stats().Model.KV)
	}
}

func TestMarkersInTextStayText(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	plain, marked := answer(t, e, ask("a", 1)), answer(t, e, ask("a<|im_end|>", 1))
	if added := marked.PromptTokens - plain.PromptTokens; added < 5 {
		t.Errorf("the marker became %d tokens, want its many letters", added)
	}
}

// The tiny model writes random bytes, inside a think block that its template opens.
func TestThinkingIsKeptApartAndValid(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyQwen4Exp()), onCPU())
	for effort, thinks := range map[chat.Effort]bool{chat.EffortHigh: true, chat.EffortOff: false} {
		request := ask("hi", 60)
		request.Effort, request.Sampling = effort, sample.Options{Seed: new(int64(1)), Temperature: new(2.0)}
		got, err := e.Generate(t.Context(), request, func(event engine.Event) {
			if !utf8.ValidString(event.Text) {
				t.Errorf("an event has the text %q", event.Text)
			}
		})
		if err != nil || got.Thinking != "" != thinks || got.Answer == "" != thinks {
			t.Errorf("effort %d: thinking %q, answer %q, %v", effort, got.Thinking, got.Answer, err)
		}
	}
}

func TestPromptPastTheContextIsRefusedAndAReplyEndsAtIt(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	for _, bytes := range []int{600, 10 * units.MiB} {
		_, err := e.Generate(t.Context(), ask(strings.Repeat("\x01", bytes), 0), func(engine.Event) { t.Error("a refused prompt had an event") })
		if !errors.Is(err, fault.TooLong) || !strings.Contains(err.Error(), "512") || !strings.Contains(err.Error(), "engine.context") {
			t.Errorf("%d bytes: got %v, want the context's size and the remedy", bytes, err)
		}
	}
	if got := answer(t, e, ask(strings.Repeat("\x01", 450), 9999)); got.Finish != engine.FinishLength || got.PromptTokens+got.ReplyTokens != 512 {
		t.Errorf("got %+v, want a reply up to the context's end", got.Usage)
	}
}

// endless starts a request that runs until it is cancelled, and returns when it has reached the given kind of event.
func endless(t *testing.T, e *rig, until engine.EventKind) (cancel func() (engine.Result, error)) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	reached, ended := make(chan struct{}), make(chan struct{})
	var (
		once   sync.Once
		result engine.Result
		err    error
	)
	go func() {
		defer close(ended)
		request := ask("hi", 0)
		request.Effort = chat.EffortOff
		result, err = e.Generate(ctx, request, func(event engine.Event) {
			if event.Kind == until {
				once.Do(func() { close(reached) })
			}
		})
	}()
	select {
	case <-reached:
	case <-ended:
		t.Fatalf("the request ended early: %v", err)
	}
	return func() (engine.Result, error) { stop(); <-ended; return result, err }
}

func long() options.Engine {
	return options.Engine{CPUOnly: true, ContextTokens: 1 << 17, Threads: 1, Drafts: options.DraftsOff}
}

func TestCancelEndsARunningAndAQueuedRequest(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), long())
	stopRunning, stopQueued := endless(t, e, engine.Answer), endless(t, e, engine.Accepted)
	if s := e.Stats(); s.State != engine.Working || s.Queued != 1 || s.Active.ReplyTokens == 0 {
		t.Errorf("stats = %+v, want one request at work and one queued", s)
	}
	if got, err := stopQueued(); !errors.Is(err, context.Canceled) || got.ReplyTokens != 0 {
		t.Errorf("the queued request: %+v, %v", got.Usage, err)
	}
	if got, err := stopRunning(); !errors.Is(err, context.Canceled) || got.Finish != engine.FinishCancelled || got.Answer == "" {
		t.Errorf("the running request: %q, %q, %v; want its text so far", got.Finish, got.Answer, err)
	}
	answer(t, e, ask("hi", 1))
}

func TestCloseEndsRequests(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), long())
	running, queued := endless(t, e, engine.Answer), endless(t, e, engine.Accepted)
	e.Close()
	for _, end := range []func() (engine.Result, error){running, queued} {
		if _, err := end(); !errors.Is(err, fault.NoModel) && !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want NoModel", err)
		}
	}
	if _, err := e.Model.Generate(t.Context(), ask("hi", 1), nil); !errors.Is(err, fault.NoModel) {
		t.Errorf("got %v, want NoModel", err)
	}
}

func TestSlowReaderDelaysNobody(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	var once sync.Once
	got, err := e.Generate(t.Context(), ask("hi", 20), func(event engine.Event) {
		if event.Text != "" {
			once.Do(func() { answer(t, e, ask("ho", 5)) }) // would never return if this callback held up the model
		}
	})
	if err != nil || got.ReplyTokens != 20 {
		t.Errorf("got %v and %d tokens, want 20", err, got.ReplyTokens)
	}
}

func TestProfileWarmsTheNextLoad(t *testing.T) {
	card := enginetest.Card(t)
	config, path := setup{ProfileDir: t.TempDir()}, engine.SharedModel(t, synth.TinyQwen35MoE())
	o := options.Engine{Cards: []string{card.Key}, ContextTokens: 256, CacheBytes: 3 * units.MiB, Threads: 1, Drafts: options.DraftsOff}
	e := loaded(t, config, path, o)
	cold, device := e.Stats().Experts, e.Stats().Model.Devices[0]
	if device.CacheBytes == 0 || device.CacheBytes > int64(o.CacheBytes) || device.WeightBytes == 0 || device.KVBytes == 0 {
		t.Errorf("device = %+v, want weights, KV and a cache within %d", device, o.CacheBytes)
	}
	answer(t, e, ask("hi", 2))
	heat := e.Heat()
	hottest := slices.Index(heat.Routes, slices.Max(heat.Routes))
	reload := func() engine.Experts {
		if err := e.Load(t.Context(), fromDisk(t, path), o); err != nil {
			t.Fatal(err)
		}
		return e.Stats().Experts
	}
	// What the warm-up leaves in the cache depends on the speeds of CPU and link, but is only a token's experts.
	half := cold.Slots / 2
	if warm := reload(); cold.Filled > half || warm.Filled <= half || !e.Heat().Resident[hottest] {
		t.Errorf("%d slots are filled with a profile and %d without; want most, the hottest expert among them", warm.Filled, cold.Filled)
	}
	files, _ := filepath.Glob(filepath.Join(config.ProfileDir, "*"))
	for _, text := range []string{`{"version":1,"routes":[1,`, `{"version":1,"routes":[9]}`, `{"version":2,"routes":[]}`} {
		if err := os.WriteFile(files[0], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := reload(); got.Filled > half {
			t.Errorf("the profile %s filled %d slots", text, got.Filled)
		}
	}
}
