package engine_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/picture/picturetest"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// justTooSmall gives the options a card on which the model does not quite fit whole, so that its context grows.
func justTooSmall(t *testing.T, path string, card runner.Card, o options.Engine) options.Engine {
	t.Helper()
	header, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	machine := plan.Machine{OS: "linux", Cards: []plan.Card{card.Card}, FreeRAMBytes: 64 * units.GiB}
	for o.FreeBytes = 512 * units.MiB; o.FreeBytes > 0; o.FreeBytes -= units.MiB / 4 {
		if p, _ := plan.Choose(plan.Measure(header), machine, o); p.Strategy == plan.Tier && len(p.Steps) > 1 {
			return o
		}
	}
	t.Fatal("no size of card makes the context grow")
	return o
}

func TestTheContextGrowsForAConversationAndShrinksAfterIt(t *testing.T) {
	card := enginetest.Card(t)
	spec := synth.TinyWithNGrams()
	spec.Pictures = true
	spec.ContextTokens = 64 // and so is the first step
	files := fromDisk(t, enginetest.Generate(t, spec))
	files.Encoder = tinyEncoder(t, synth.TinyEncoder())
	o := options.Engine{ContextTokens: 256, Threads: 1, Parallel: 2, Cards: []string{card.Key}, ReserveBytes: 300 * units.MiB, Vision: options.VisionCPU}
	long := show("What is in this picture of mine?", 24, picturetest.Pattern(t, 64, 64, 1))
	long.Effort = chat.EffortOff
	long.Logprobs = true

	fixed := newRig(t, setup{Script: echo})
	if err := fixed.Load(t.Context(), files, o); err != nil {
		t.Fatal(err)
	}
	want := answer(t, fixed, long)
	fixed.Close()

	var freeRAM atomic.Int64
	freeRAM.Store(64 * units.GiB)
	e := newRig(t, setup{Script: echo, QuietTime: time.Nanosecond, FreeRAM: func() (int64, error) { return freeRAM.Load(), nil }})
	o.KVInRAM = options.On
	if err := e.Load(t.Context(), files, justTooSmall(t, files.Model, card, o)); err != nil {
		t.Fatal(err)
	}
	if s := e.Stats(); s.KV.Tokens != 64 || s.KV.Place != plan.KVStreamed || s.Model.ContextTokens != 256 {
		t.Fatalf("a window of %d begins as %+v, want 64 of 256 tokens, streamed", s.Model.ContextTokens, s.KV)
	}

	freeRAM.Store(0)
	_, err := e.Generate(t.Context(), long, nil)
	if !errors.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "of RAM, but") {
		t.Fatalf("without RAM: got %v, want an error that names it", err)
	}
	freeRAM.Store(64 * units.GiB)
	got := answer(t, e, long)
	checkLogprobs(t, got, want)
	if got.CachedTokens == 0 {
		t.Errorf("got %+v, want it to go on from what the refused request had read", got.Usage)
	}
	if kv := e.Stats().KV; kv.Tokens != 128 || kv.Hits == 0 {
		t.Errorf("after %d tokens the KV is %+v, want room for 128, and hits", got.PromptTokens+got.ReplyTokens, kv)
	}

	if err := e.Clear(); err != nil {
		t.Fatal(err)
	}
	answer(t, e, ask("hi", 2))
	if kv := e.Stats().KV; kv.Tokens != 64 {
		t.Errorf("for a short conversation the KV is %+v, want room for 64", kv)
	}
}
