package engine

import (
	"slices"
	"strings"
	"testing"
	"time"

	"shale/engine/chat"
	"shale/engine/draft"
	"shale/engine/enginetest"
	"shale/engine/llama"
	"shale/engine/sample"
	"shale/engine/sched"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
)

// draftRig is a loaded model whose drafter a test may swap between requests.
type draftRig struct {
	testing.TB
	*Model
	sched.Inspector
}

func tryDraftRig(t testing.TB, path string, o options.Engine) (draftRig, error) {
	t.Helper()
	config := Config{FreeRAM: func() (int64, error) { return 64 * units.GiB, nil }, Prompts: NewPrompts("", -1, 0)}
	m, err := Open(t.Context(), config, Files{ID: "drafted", Runtime: enginetest.Runtime(t), Model: path}, o)
	if err != nil {
		return draftRig{}, err
	}
	t.Cleanup(m.Close)
	return draftRig{t, m, m.sched.Inspect()}, nil
}

func newDraftRig(t testing.TB, path string, o options.Engine) draftRig {
	t.Helper()
	r, err := tryDraftRig(t, path, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func smallOnCPU() options.Engine {
	return options.Engine{CPUOnly: true, ContextTokens: options.LeastContextTokens, Threads: 1}
}

func greedyRequest(text string, most int) Request {
	return Request{
		Messages: []chat.Message{{Role: chat.User, Text: text}}, Effort: chat.EffortOff, MaxTokens: most,
		Sampling: sample.Options{Temperature: new(0.0), PresencePenalty: new(0.0), RepeatPenalty: new(1.0)},
	}
}

// evenCosts returns a drafter to which all passes cost the same and the head nothing, so it drafts alike on any PC.
func (r draftRig) evenCosts(head draft.Head) *draft.Drafter {
	var now time.Duration
	r.SetClock(func() time.Duration { now += time.Millisecond; return now })
	return draft.New(r.runner.Undo(), head, func() time.Duration { return 0 })
}

// pass reads tokens in the first slot.
func (r draftRig) pass(tokens []llama.Token, outputs int) error {
	err := r.Sequence.Read(tokens, outputs)
	if err == nil {
		r.Tokens = append(r.Tokens, tokens...)
	}
	return err
}

// draftRun is a finished request with what it left in the context.
type draftRun struct {
	Result
	held     []llama.Token
	presence float32 // the request's penalty
}

// run answers from an empty context.
func (r draftRig) run(d *draft.Drafter, request Request) draftRun {
	r.Helper()
	r.SetDrafter(d)
	r.Rewind(0)
	result, err := r.Generate(r.Context(), request, nil)
	if err != nil {
		r.Fatal(err)
	}
	return draftRun{result, slices.Clone(r.Tokens), float32(*request.Sampling.PresencePenalty)}
}

// nearTie is the gap between two logits that another order of summing may close.
const nearTie = 0.2

// divergences replays a greedy reply one token a pass, as without drafts. For each token that is not the best there,
// it returns by how much its logit falls short.
func (r draftRig) divergences(run draftRun) (gaps []float32) {
	r.Helper()
	r.Rewind(0)
	for at, end := 0, 0; end < len(run.held); at = end {
		end = max(min(at+r.runner.Chunk(), run.PromptTokens), at+1)
		if err := r.pass(run.held[at:end], 1); err != nil {
			r.Fatal(err)
		}
		logits, err := r.runner.Logits(0)
		if err != nil {
			r.Fatal(err)
		}
		if end >= run.PromptTokens && end < len(run.held) {
			for _, seen := range slices.Compact(slices.Sorted(slices.Values(run.held[run.PromptTokens:end]))) {
				logits[seen] -= run.presence
			}
			if gap := slices.Max(logits) - logits[run.held[end]]; gap != 0 {
				gaps = append(gaps, gap)
			}
		}
	}
	return gaps
}

// checkDrafted wants drafts both accepted and rejected, and the text of a reply without them but for near-ties.
func (r draftRig) checkDrafted(got, want draftRun) {
	r.Helper()
	r.Logf("%d of %d drafts accepted in %d tokens", got.AcceptedTokens, got.DraftTokens, got.ReplyTokens)
	if got.AcceptedTokens == 0 || got.AcceptedTokens == got.DraftTokens || want.DraftTokens != 0 {
		r.Errorf("%d of %d drafts accepted, and %d made when off; want some, not all, and none", got.AcceptedTokens, got.DraftTokens, want.DraftTokens)
	}
	if got.Answer == want.Answer {
		return
	}
	gaps := r.divergences(got)
	r.Logf("the texts differ, at gaps of %v", gaps)
	if len(gaps) == 0 || len(gaps) > got.ReplyTokens/20 || slices.Max(gaps) > nearTie {
		r.Errorf("answer = %q, want %q", got.Answer, want.Answer)
	}
}

// foresight is a head that knows the text to come, and is wrong at every seventh place.
func (r draftRig) foresight(text []llama.Token) draft.Head {
	return func(_ llama.Token, guesses []llama.Token) error {
		for i := range guesses {
			guesses[i] = 'x'
			if at := len(r.Tokens) + 1 + i; at < len(text) && at%7 != 0 {
				guesses[i] = text[at]
			}
		}
		return nil
	}
}

func TestDraftsFromThePromptKeepTheText(t *testing.T) {
	r := newDraftRig(t, enginetest.Smol(t), options.Engine{CPUOnly: true, ContextTokens: options.LeastContextTokens})
	if r.Drafter() == nil {
		t.Fatal("drafts are off by default")
	}
	request := greedyRequest("Repeat this list exactly:\nred apple, red cherry, red apple pie, green pear, green apple tart, red cherry jam", 32)
	r.checkDrafted(r.run(r.evenCosts(nil), request), r.run(nil, request))
}

func TestDraftsEndAReplyAtItsEndToken(t *testing.T) {
	r := newDraftRig(t, enginetest.Smol(t), options.Engine{CPUOnly: true, ContextTokens: options.LeastContextTokens})
	request := greedyRequest("What is the capital of France?", 40)
	want := r.run(nil, request)
	// The head guesses the end token too, and goes on past it.
	text := r.weights.Vocabulary.Encode(slices.Clone(want.held), "<|im_end|>\n<|im_start|>user\n")
	d := r.evenCosts(r.foresight(text))
	r.run(d, request) // teaches it the costs
	got := r.run(d, request)
	if got.Finish != FinishStop || got.Answer != want.Answer || !slices.Equal(got.held, want.held) || got.AcceptedTokens == 0 {
		t.Errorf("got %+v, want %+v with accepted drafts", got, want)
	}
}

func TestDraftsChangeNothingElse(t *testing.T) {
	specs := map[string]synth.Spec{"qwen4exp": synth.TinyQwen4Exp(), "qwen35moe": synth.TinyQwen35MoE(), "dense": synth.TinyDense()}
	for name, spec := range specs {
		t.Run(name, func(t *testing.T) {
			r := newDraftRig(t, SharedModel(t, spec), smallOnCPU())
			whole := r.run(nil, unrepeating(40))
			requests := map[string]Request{"end of the context": greedyRequest(strings.Repeat("ab", 105), 0)}
			for i := range 4 { // so that the end falls on each place of a pass
				place := string(rune('1' + i))
				requests["limit "+place] = greedyRequest("Hello world", 20+i)
				stopped := unrepeating(40) // so that the stop string does not come earlier too
				letters := []rune(whole.Answer)
				stopped.Stop = []string{string(letters[len(letters)/2+i:][:4])}
				requests["stop string "+place] = stopped
			}
			for name, request := range requests {
				want := r.run(nil, request)
				got := r.run(r.evenCosts(r.foresight(want.held)), request)
				if got.Answer != want.Answer || got.Finish != want.Finish || got.StopText != want.StopText ||
					got.ReplyTokens != want.ReplyTokens || !slices.Equal(got.held, want.held) || got.AcceptedTokens == 0 {
					t.Errorf("%s: got %+v, want %+v with accepted drafts", name, got, want)
				}
			}
		})
	}
}

func TestDraftsKeepTheRandomStream(t *testing.T) {
	r := newDraftRig(t, SharedModel(t, synth.TinyDense()), smallOnCPU())
	request := greedyRequest("Hello world", 40)
	request.Sampling = sample.Options{Temperature: new(1.0), TopK: new(3), PresencePenalty: new(0.5), Seed: new(int64(7))}
	want := r.run(nil, request)
	got := r.run(r.evenCosts(r.foresight(want.held)), request)
	if got.Answer != want.Answer || got.AcceptedTokens == 0 || got.AcceptedTokens == got.DraftTokens {
		t.Errorf("got %+v, want %+v with drafts both accepted and rejected", got.Result, want.Result)
	}
}

func TestDraftsOffMakesNoneAndTakesNoMemory(t *testing.T) {
	o := smallOnCPU()
	o.Drafts = options.DraftsOff
	r := newDraftRig(t, SharedModel(t, synth.TinyQwen35MoE()), o)
	if r.Drafter() != nil || r.runner.Undo() != 0 || len(r.info.Notes) != 0 {
		t.Errorf("drafter %v, %d snapshots, notes %q; want none", r.Drafter(), r.runner.Undo(), r.info.Notes)
	}
}

func TestAModelThatCannotRollBackGetsNoDraftsAndANote(t *testing.T) {
	r := newDraftRig(t, SharedModel(t, synth.TinyQwen3Next()), smallOnCPU())
	got := r.run(r.Drafter(), greedyRequest(strings.Repeat("ab", 20), 60))
	if r.Drafter() != nil || got.ReplyTokens != 60 || len(r.info.Notes) != 1 || !strings.Contains(r.info.Notes[0], "without drafts") {
		t.Errorf("got %+v with notes %q, want a whole reply without drafts and a note", got.Usage, r.info.Notes)
	}
}
