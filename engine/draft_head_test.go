package engine

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// headedModel is a tiny model with a head, and the file that holds the head.
type headedModel struct {
	path, headPath string
	options        options.Engine
}

func generateWithHead(t *testing.T, spec synth.Spec, where synth.Head) string {
	t.Helper()
	spec.Head = where
	return SharedModel(t, spec)
}

// eachHead runs a test on both kinds of head, placed as in the published files.
func eachHead(t *testing.T, test func(*testing.T, headedModel)) {
	t.Run("inside qwen35moe", func(t *testing.T) {
		path := generateWithHead(t, synth.TinyQwen35MoE(), synth.HeadInside)
		test(t, headedModel{path, path, smallOnCPU()})
	})
	t.Run("beside qwen4exp", func(t *testing.T) {
		o := smallOnCPU()
		o.DraftModel = generateWithHead(t, synth.TinyQwen4Exp(), synth.HeadAlone)
		test(t, headedModel{generateWithHead(t, synth.TinyQwen4Exp(), synth.HeadElsewhere), o.DraftModel, o})
	})
}

func (r draftRig) guess(next llama.Token) []llama.Token {
	r.Helper()
	guesses := make([]llama.Token, 3)
	if err := r.runner.Guess(next, guesses, llama.Likeliest); err != nil {
		r.Fatal(err)
	}
	return guesses
}

// unrepeating keeps a tiny model out of loops, in which earlier text would draft instead of the head.
func unrepeating(most int) Request {
	request := greedyRequest("Hello world", most)
	request.Sampling.PresencePenalty = new(2.0)
	return request
}

// checkHead wants the text of a reply without drafts, from a head whose first guesses are often right.
func (r draftRig) checkHead(want draftRun, request Request) {
	r.Helper()
	right, asked := 0, 0
	got := r.run(r.evenCosts(func(next llama.Token, guesses []llama.Token) error {
		err := r.Guess(next, guesses)
		if at := len(r.Tokens) + 1; at < len(want.held) {
			if asked++; guesses[0] == want.held[at] {
				right++
			}
		}
		return err
	}), request)
	r.checkDrafted(got, want)
	r.Logf("%d of the head's %d first guesses are right", right, asked)
	if asked < 5 || right < asked/3 || right == asked {
		r.Errorf("%d of the head's %d first guesses are right; want many, but not all", right, asked)
	}
}

func TestDraftsFromTheHeadKeepTheText(t *testing.T) {
	eachHead(t, func(t *testing.T, m headedModel) {
		request := unrepeating(80)
		off := smallOnCPU()
		off.Drafts = options.DraftsOff
		want := newDraftRig(t, m.path, off).run(nil, request)
		r := newDraftRig(t, m.path, m.options)
		r.checkHead(want, request)
		if got := r.run(r.evenCosts(r.Guess), greedyRequest(strings.Repeat("ab", 100), 0)); got.PromptTokens+got.ReplyTokens != options.LeastContextTokens {
			t.Errorf("got %+v, want a reply to the context's end", got.Usage)
		}
	})
}

func TestDraftsFromTheHeadOnTheTier(t *testing.T) {
	card := enginetest.Card(t)
	eachHead(t, func(t *testing.T, m headedModel) {
		header, err := gguf.Open(m.path)
		if err != nil {
			t.Fatal(err)
		}
		needs := plan.Measure(header)
		m.options.CPUOnly, m.options.Cards, m.options.CacheBytes = false, []string{card.Key}, units.Size(4*needs.LayerExpertBytes)
		r := newDraftRig(t, m.path, m.options)
		if x := r.experts(); x.Layers != needs.Layers {
			t.Fatalf("the tier has %d layers, want the model's own %d; notes %q", x.Layers, needs.Layers, r.info.Notes)
		}
		request := unrepeating(48)
		r.checkHead(r.run(nil, request), request)
	})
}

// echoState copies a head so that it starts from the hidden state alone, and so guesses what that state predicts.
func echoState(t *testing.T, path string) (copied string) {
	t.Helper()
	header, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, x := range header.Tensors {
		for name, gain := range map[string]float32{".nextn.enorm.weight": 0, ".nextn.hnorm.weight": 100} {
			for at := int64(0); at < x.Bytes() && strings.HasSuffix(x.Name, name); at += 4 {
				binary.LittleEndian.PutUint32(file[x.Offset+at:], math.Float32bits(gain))
			}
		}
	}
	copied = filepath.Join(t.TempDir(), "echo.gguf")
	if err := os.WriteFile(copied, file, 0o600); err != nil {
		t.Fatal(err)
	}
	return copied
}

func TestHeadGetsTheStateOfTheLastKeptToken(t *testing.T) {
	eachHead(t, func(t *testing.T, m headedModel) {
		if echo := echoState(t, m.headPath); m.path == m.headPath {
			m.path = echo
		} else {
			m.options.DraftModel = echo
		}
		m.options.ContextTokens = 1024
		r := newDraftRig(t, m.path, m.options)
		wrong, passes := 0, 0
		for _, size := range slices.Concat([]int{300, 256, 17}, slices.Repeat([]int{4, 1, 4, 2, 4}, 8)) {
			pass := make([]llama.Token, size)
			for i := range pass {
				pass[i] = llama.Token((len(r.Tokens) + i) * 37 % 256)
			}
			r.logitsAfter(pass...)
			rejected := 0
			if size <= 4 {
				rejected = passes % size
			}
			logits, err := r.runner.Logits(rejected)
			if err != nil {
				t.Fatal(err)
			}
			best := slices.Max(logits)
			r.Rewind(len(r.Tokens) - rejected)
			if passes++; passes/8 == 2 { // the head falls behind
				continue
			}
			// Each guess hands its state to the next, so all three echo the same one.
			for _, guess := range r.guess('a') {
				if logits[guess] < best-1 {
					wrong++
				}
			}
		}
		if wrong > 0 {
			t.Errorf("%d guesses in %d passes are not what the last kept token predicts", wrong, passes)
		}
	})
}

func TestWrongDraftModelsAreRefused(t *testing.T) {
	head, whole := generateWithHead(t, synth.TinyQwen4Exp(), synth.HeadAlone), generateWithHead(t, synth.TinyQwen35MoE(), synth.HeadInside)
	cases := []struct {
		name, model string
		o           options.Engine
		want        fault.Kind
	}{
		{"another model's head", whole, options.Engine{DraftModel: head}, fault.Invalid},
		{"a whole model", whole, options.Engine{DraftModel: whole}, fault.Unsupported},
		{"a head as the model", head, options.Engine{}, fault.Unsupported},
		{"with drafts off", whole, options.Engine{DraftModel: head, Drafts: options.DraftsOff}, fault.Invalid},
		{"an unknown choice", whole, options.Engine{Drafts: "always"}, fault.Invalid},
	}
	for _, c := range cases {
		_, err := tryDraftRig(t, c.model, c.o)
		if f, ok := errors.AsType[*fault.Error](err); !ok || f.Kind != c.want {
			t.Errorf("%s: got %v, want a fault of kind %v", c.name, err, c.want)
		}
	}
}
