package engine_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/sched"
	"shale/engine/synth"
	"shale/internal/options"
)

// tolerance is by how much a logprob after a cached prompt may differ from that after a cold one. Passes of other
// sizes add their numbers in another order, which quantised activations then round differently.
// The tiny hybrid models heed their context so little that they need a narrow one. In the starter, rounding changes
// which experts a token gets, as docs/conversion.md measures.
const tolerance, starterTolerance = 0.005, 0.6

// agent is a conversation as a client keeps it.
type agent struct {
	t *testing.T
	engine.Request
}

// filler is a text of about so many bytes that no other topic shares.
func filler(topic string, bytes int) string {
	var text strings.Builder
	for i := 0; text.Len() < bytes; i++ {
		fmt.Fprintf(&text, "%s rule %d: check file %d first. ", topic, i, i*i%97)
	}
	return text.String()
}

func newAgent(t *testing.T, topic string, systemBytes int) *agent {
	r := ask("", 4)
	r.Messages, r.Effort, r.TopLogprobs = []chat.Message{{Role: chat.System, Text: filler(topic, systemBytes)}}, chat.EffortOff, 20
	return &agent{t, r}
}

func (a *agent) fork() *agent {
	b := *a
	b.Messages = slices.Clone(a.Messages)
	return &b
}

// say sends the next turn, and adds the reply to the conversation.
func (a *agent) say(e *rig, text string) engine.Result {
	a.t.Helper()
	a.Messages = append(a.Messages, chat.Message{Role: chat.User, Text: text})
	got := answer(a.t, e, a.Request)
	a.Messages = append(a.Messages, chat.Message{Role: chat.Assistant, Text: got.Answer, Thinking: got.Thinking})
	return got
}

// lastRequest is the one that say last sent.
func (a *agent) lastRequest() engine.Request {
	r := a.Request
	r.Messages = slices.Clone(r.Messages[:len(r.Messages)-1])
	return r
}

// logprobGap is the largest difference at the first token, among the ten likeliest. It is infinite if one is missing.
func logprobGap(got, want engine.Result) (gap float64) {
	for _, w := range want.Logprobs[0].Top[:10] {
		nearest := math.Inf(1)
		for _, g := range got.Logprobs[0].Top {
			if g.Piece == w.Piece {
				nearest = min(nearest, math.Abs(g.Value-w.Value))
			}
		}
		gap = max(gap, nearest)
	}
	return gap
}

// coldRuns answers from an empty context.
type coldRuns struct {
	t *testing.T
	e *rig
}

func newColdRuns(t *testing.T, path string, o options.Engine) coldRuns {
	o.Parallel = 1
	return coldRuns{t, loaded(t, setup{PromptRAMBytes: -1}, path, o)}
}

func (c coldRuns) answer(r engine.Request) engine.Result {
	c.t.Helper()
	c.e.Close()
	got := answer(c.t, c.e, r)
	if got.CachedTokens != 0 {
		c.t.Fatalf("a cold run reused %d tokens", got.CachedTokens)
	}
	return got
}

func (c coldRuns) check(name string, got engine.Result, r engine.Request, tolerance float64) {
	c.t.Helper()
	gap := logprobGap(got, c.answer(r))
	c.t.Logf("%s: %d of %d tokens from %q, logprobs within %.2g of a cold run's", name, got.CachedTokens, got.PromptTokens, got.Reuse, gap)
	if gap > tolerance {
		c.t.Errorf("%s: logprobs differ from a cold run's by %g, want at most %g", name, gap, tolerance)
	}
}

func roomy() options.Engine { return options.Engine{CPUOnly: true, ContextTokens: 4096, Threads: 1} }

func checkAgentTurns(t *testing.T, path string, o options.Engine, systemBytes int, tolerance float64) {
	config := setup{PromptDir: t.TempDir()}
	e, cold := loaded(t, config, path, o), newColdRuns(t, path, o)
	a := newAgent(t, "Build", systemBytes)
	last := a.say(e, "List the files.")
	turn := func(name string, from sched.Reuse) {
		t.Helper()
		got := a.say(e, "And "+name+"?")
		share := float64(got.CachedTokens) / float64(last.PromptTokens+last.ReplyTokens)
		if t.Logf("%s: reused %.1f%% of the turn before", name, 100*share); share < 0.95 || got.Reuse != from {
			t.Errorf("%s: reused %d tokens of %d from %q, want 95%% from %q", name, got.CachedTokens, last.PromptTokens+last.ReplyTokens, got.Reuse, from)
		}
		cold.check(name, got, a.lastRequest(), tolerance)
		last = got
	}
	turn("next", sched.ReuseContext)
	newAgent(t, "Title", 100).say(e, "Name this chat.")
	turn("after another conversation", sched.ReuseRAM)
	e.Close()
	e = loaded(t, config, path, o)
	turn("after a restart", sched.ReuseDisk)

	// The comparison can fail: a state with another early message is further off than the tolerance.
	other := a.lastRequest()
	other.Messages[0].Text = filler("Deploy", 100)
	if gap := logprobGap(last, cold.answer(other)); gap <= tolerance {
		t.Errorf("another system message moves the logprobs by only %g", gap)
	}
}

func TestAgentTurnsReuseThePromptAndKeepTheLogits(t *testing.T) {
	t.Run("qwen4exp", func(t *testing.T) {
		checkAgentTurns(t, engine.SharedModel(t, synth.TinyWithNGrams()), roomy(), 400, tolerance)
	})
	t.Run("dense", func(t *testing.T) {
		checkAgentTurns(t, engine.SharedModel(t, synth.TinyDense()), roomy(), 250, 4*tolerance)
	})
	t.Run("qwen4exp with int8 KV", func(t *testing.T) {
		enginetest.Long(t)
		o := roomy()
		o.KV = options.KVInt8
		checkAgentTurns(t, engine.SharedModel(t, synth.TinyWithNGrams()), o, 1200, tolerance)
	})
	t.Run("qwen3next", func(t *testing.T) {
		enginetest.Long(t)
		checkAgentTurns(t, engine.SharedModel(t, synth.TinyQwen3Next()), roomy(), 400, tolerance)
	})
	t.Run("starter", func(t *testing.T) {
		enginetest.Long(t)
		checkAgentTurns(t, enginetest.Starter(t), options.Engine{CPUOnly: true, ContextTokens: 1024}, 500, starterTolerance)
	})
}

// The tiny template drops past think blocks, so no turn is a prefix of the next.
func TestHybridModelReturnsToItsSnapshots(t *testing.T) {
	path := engine.SharedModel(t, synth.TinyWithNGrams())
	e, cold := loaded(t, setup{}, path, roomy()), newColdRuns(t, path, roomy())
	a := newAgent(t, "Build", 60)
	system := a.fork()
	var prompts []int
	for _, text := range []string{"one", "two", "three"} {
		prompts = append(prompts, a.say(e, text).PromptTokens)
	}
	again := answer(t, e, a.lastRequest())
	opener := again.PromptTokens - again.CachedTokens
	if opener > 15 || again.Miss != (engine.Miss{}) {
		t.Fatalf("the same prompt again: %+v, want all but the opener reused", again.Usage)
	}
	cold.check("the same prompt", again, a.lastRequest(), tolerance)

	edited := a.lastRequest()
	edited.Messages[4].Text += "\n" // as when a reply tokenises differently
	got := answer(t, e, edited)
	if got.CachedTokens != prompts[1]-opener || got.Miss.Turn != 5 || got.Miss.Token <= got.CachedTokens || got.Miss.Token > prompts[2] {
		t.Errorf("a changed reply: %+v, want %d tokens reused and a miss in turn 5", got.Usage, prompts[1]-opener)
	}
	cold.check("a changed reply", got, edited, tolerance)

	edited.Messages[3].Text = "deux"
	if got = answer(t, e, edited); got.CachedTokens != prompts[0]-opener || got.Miss.Turn != 4 {
		t.Errorf("an edited question: %+v, want %d tokens reused and a miss in turn 4", got.Usage, prompts[0]-opener)
	}
	if got = system.say(e, "something else"); got.CachedTokens < 40 || got.CachedTokens >= prompts[0]-opener || got.Miss.Turn != 2 {
		t.Errorf("a new conversation: %+v, want the system message reused", got.Usage)
	}
	cold.check("a new conversation", got, system.lastRequest(), tolerance)
	if got = a.say(e, "four"); got.CachedTokens < prompts[2]-opener || got.Reuse != sched.ReuseRAM {
		t.Errorf("the first conversation: %+v, want %d tokens from RAM", got.Usage, prompts[2]-opener)
	}
	if s := e.Stats(); e.records[len(e.records)-1].Usage != got.Usage || s.Prompts.Restores != 1 || s.Prompts.Parks < 3 || s.Prompts.RAMBytes == 0 {
		t.Errorf("history %+v and cache %+v do not show that", e.records, s.Prompts)
	}
}

func TestInterruptedPromptIsKeptForTheRetry(t *testing.T) {
	path := engine.SharedModel(t, synth.TinyQwen35MoE())
	e, r := loaded(t, setup{}, path, roomy()), newAgent(t, "Build", 60).Request
	r.Messages, r.MaxTokens = append(r.Messages, chat.Message{Role: chat.User, Text: filler("Read", 520)}), 0
	ctx, cancel := context.WithCancel(t.Context())
	cut, _ := e.Generate(ctx, r, func(event engine.Event) {
		if event.PrefilledTokens > 0 {
			cancel()
		}
	})
	newAgent(t, "Title", 60).say(e, "Name this chat.")
	r.MaxTokens = 1
	got := answer(t, e, r)
	if cut.Finish != engine.FinishCancelled || got.CachedTokens < min(cut.PrefilledTokens, got.PromptTokens-15) {
		t.Errorf("the retry reused %d tokens after %q at %d", got.CachedTokens, cut.Finish, cut.PrefilledTokens)
	}
	newColdRuns(t, path, roomy()).check("the retry", got, r, tolerance)
}

func TestAnIdleConversationOutlivesACrash(t *testing.T) {
	path, config := engine.SharedModel(t, synth.TinyDense()), setup{PromptDir: t.TempDir(), QuietTime: time.Millisecond}
	a, e := newAgent(t, "Build", 1150), loaded(t, config, path, roomy())
	first := a.say(e, "hi")
	settles(t, "conversations not on disk", func() int { return 1 - int(min(e.Stats().Prompts.DiskBytes, 1)) }, 0)
	// The first engine has not been closed.
	if got := a.say(loaded(t, config, path, roomy()), "go on"); got.Reuse != sched.ReuseDisk || got.CachedTokens < first.PromptTokens-15 {
		t.Errorf("got %+v, want the first turn's %d tokens from disk", got.Usage, first.PromptTokens)
	}
}

func TestBadFilesOfThePromptCacheAreNeverUsed(t *testing.T) {
	path, config := engine.SharedModel(t, synth.TinyDense()), setup{PromptDir: t.TempDir()}
	a, e := newAgent(t, "Build", 100), loaded(t, config, path, onCPU())
	want := a.say(e, "hi")
	for name, change := range map[string]func([]byte) []byte{
		"a flipped bit in the state": func(b []byte) []byte { b[len(b)/2] ^= 4; return b },
		"cut off":                    func(b []byte) []byte { return b[:len(b)-1] },
	} {
		e.Close()
		files, _ := filepath.Glob(filepath.Join(config.PromptDir, "*"))
		content, err := os.ReadFile(files[0])
		if err != nil || len(files) != 1 || os.WriteFile(files[0], change(content), 0o600) != nil {
			t.Fatalf("files %q: %v", files, err)
		}
		if got := answer(t, e, a.lastRequest()); got.CachedTokens != 0 || got.Answer != want.Answer || e.Stats().Prompts.Dropped != 1 {
			t.Errorf("%s: got %+v with %+v, want a cold run and a dropped file", name, got.Usage, e.Stats().Prompts)
		}
	}

	int8KV := onCPU()
	int8KV.KV = options.KVInt8
	for _, c := range []struct {
		name, path string
		options    options.Engine
		reuse      sched.Reuse
	}{
		{"another KV type", path, int8KV, ""},
		{"another model with the same tokens", engine.SharedModel(t, synth.TinyQwen4Exp()), onCPU(), ""},
		{"the first again", path, roomy(), sched.ReuseDisk},
	} {
		if err := e.Load(t.Context(), fromDisk(t, c.path), c.options); err != nil {
			t.Fatal(err)
		}
		if got := answer(t, e, a.lastRequest()); got.Reuse != c.reuse || e.Stats().Prompts.Dropped != 0 {
			t.Errorf("%s: reuse from %q with %+v, want %q", c.name, got.Reuse, e.Stats().Prompts, c.reuse)
		}
	}
}
