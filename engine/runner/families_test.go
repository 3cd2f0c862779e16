package runner_test

import (
	"testing"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/kernel"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/engine/tier"
)

// familyPasses are short ones, then if asked a prompt, which software Vulkan is slow at. Without the CPU, the pass of 4
// is too large for a pool and runs as a prefill.
func familyPasses(prompt bool) []int {
	sizes := []int{1, 2, 1, 1, 4, 1}
	if prompt {
		sizes = append(sizes, 33, 1)
	}
	return sizes
}

// hoistedTolerance is for copies. The tier reorders nodes, so a backend may fuse other sums than in the oracle. Their
// last bit can then round a value of the KV the other way.
const hoistedTolerance = 1e-3

// leastCaught is the share of guesses that must be right. In a tiny model the next layer's router sees what this
// layer's does, so only a bias's changing weight makes a guess wrong.
const leastCaught = 0.7

type family struct {
	name         string
	spec         synth.Spec
	kernelLayers int  // the others have scales before the activation, or an activation that only ggml computes
	noPrompt     bool // the others have the CPU take a share of one
	cardOnly     bool // the CPU cannot compute its experts
}

// Package synth's tests assert that one tensor of biases or scales, taken by the wrong expert, is past both tolerances.
func TestFamiliesMatchUntiered(t *testing.T) {
	cards := enginetest.Cards(t, 1)
	for _, f := range []family{
		{name: "gpt-oss", spec: synth.TinyGPTOSS(), kernelLayers: 4},
		{name: "Gemma 4", spec: synth.TinyGemma4(), kernelLayers: 2},
		{name: "DeepSeek V3", spec: synth.TinyDeepSeek3(), kernelLayers: 4},
		{name: "DeepSeek V4", spec: synth.TinyDeepSeek4(), kernelLayers: 4, noPrompt: true},
		{name: "Nemotron", spec: synth.TinyNemotron(), kernelLayers: 2},
		{name: "Step 3.5", spec: synth.TinyStep35(), noPrompt: true},
		{name: "Llama 4", spec: synth.TinyLlama4(), noPrompt: true, cardOnly: true},
	} {
		t.Run(f.name, func(t *testing.T) {
			m := generate(t, f.spec, cards)
			want := m.oracle(t, familyPasses(!f.noPrompt))
			w := m.load(t, m.plan(plan.Tier))
			run := func(t *testing.T, tuning tier.Tuning, prompt bool) ([]float64, tier.Stats) {
				r := m.start(t, w, m.plan(plan.Tier), half, tuning)
				if r.Tier == nil {
					t.Fatalf("the tier did not start: %v", r.Notes)
				}
				errors := distances(script(t, r, w.Vocabulary.Size(), familyPasses(prompt)), want)
				t.Logf("largest errors %.1e, %+v", errors[:3], r.Tier.Stats())
				return errors, r.Tier.Stats()
			}
			t.Run("copies", func(t *testing.T) {
				tuning := over(tier.SideStream, tier.SideStream)
				tuning.Guess = 1
				tuning.GuessMany = 1
				if f.cardOnly { // and so must refuse even the best offer
					tuning.CPUBytesPerSecond = 1e3 * fast
				}
				errors, stats := run(t, tuning, false)
				checkCopies(t, errors, stats)
			})
			if f.cardOnly {
				return
			}
			t.Run("the CPU's share", func(t *testing.T) {
				tuning := over(tier.MainStream, tier.SideStream)
				tuning.Pinned.BytesPerSecond = slow
				tuning.CPUBytesPerSecond = fast
				tuning.LinkShare = 0
				errors, stats := run(t, tuning, !f.noPrompt)
				f.checkCPU(t, errors, stats)
			})
		})
	}
}

func checkCopies(t *testing.T, errors []float64, s tier.Stats) {
	t.Helper()
	if errors[0] > hoistedTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", errors[0], hoistedTolerance)
	}
	if s.Copied == 0 || s.Computed > 0 || s.CPUShare > 0 {
		t.Errorf("%d routes were copied and %d computed, want only copies", s.Copied, s.Computed+s.CPUShare)
	}
	if s.Guesses == 0 || float64(s.GuessesCaught) < leastCaught*float64(s.Guesses) {
		t.Errorf("%d of %d guesses were caught, want a share of %v", s.GuessesCaught, s.Guesses, leastCaught)
	}
}

func (f family) checkCPU(t *testing.T, errors []float64, s tier.Stats) {
	t.Helper()
	if besideOneFlip(errors) > cpuTolerance {
		t.Errorf("largest relative errors = %.1e, want at most %.0e", errors[:2], cpuTolerance)
	}
	if s.Computed == 0 || s.CPUShare == 0 && !f.noPrompt {
		t.Errorf("the CPU computed %d routes of decode passes and %d of the prefill, want some of each", s.Computed, s.CPUShare)
	}
	if kernel.Supports(gguf.Q8_0) && s.KernelLayers != f.kernelLayers {
		t.Errorf("our kernels serve %d layers, want %d", s.KernelLayers, f.kernelLayers)
	}
}
