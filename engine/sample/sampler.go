package sample

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"shale/internal/fault"
)

// Below this temperature only the best token has any weight.
const greedyTemperature = 1e-6

// Sampler picks the tokens of one reply. It applies the penalties, temperature, top-k, top-p and min-p, in the order
// of transformers, for which model cards state their values. Penalties count the reply and none of the prompt.
// One goroutine uses a Sampler.
type Sampler struct {
	settings Settings
	random   *rand.Rand
	seeded   bool
	bias     []Bias
	window   int     // how many tokens the penalties count; negative for all
	recent   []int32 // those tokens, as a ring
	recorded int

	proposals []proposal // for the next places

	// The first Draw sizes these, so that no later one allocates.
	counts     []int32     // by token, how often it was picked; all zero without penalties
	seen       []int32     // the tokens whose count is not zero
	candidates []candidate // scratch space
}

// candidate is a token with its logit or, once weighed, its probability relative to the best token's.
type candidate struct {
	token int32
	value float32
}

// New returns a sampler with defaults changed by o. It ignores options that Validate refuses.
func New(defaults Settings, o Options) *Sampler {
	settings := defaults.with(o)
	if settings.Temperature < greedyTemperature {
		settings.Temperature, settings.TopK = 1, 1
	}
	if settings.RepeatPenalty == 0 {
		settings.RepeatPenalty = 1
	}
	seed := rand.Uint64()
	if o.Seed != nil {
		seed = uint64(*o.Seed)
	}
	// ChaCha8 gives unrelated streams for neighbouring seeds, which is what users type.
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	s := &Sampler{settings: settings, random: rand.New(rand.NewChaCha8(key)), seeded: o.Seed != nil, bias: o.Bias, window: -1}
	if o.PenaltyWindow != nil {
		s.window = *o.PenaltyWindow
	}
	return s
}

// Bias adds the options' bias to a row of logits, in place. It passes over tokens that the row does not have.
func (s *Sampler) Bias(logits []float32) {
	for _, b := range s.bias {
		if b.Token >= 0 && int(b.Token) < len(logits) {
			logits[b.Token] += b.Value
		}
	}
}

// Pick is Draw and Record.
func (s *Sampler) Pick(logits []float32) (int32, error) {
	token, err := s.Draw(logits)
	if err == nil {
		s.Record(token)
	}
	return token, err
}

// Draw returns a token to come next, which counts for the penalties once it is given to Record. It does not change logits. A logit of -Inf rules its
// token out; NaN or +Inf is a fault.Runtime.
func (s *Sampler) Draw(logits []float32) (int32, error) {
	if len(s.counts) != len(logits) {
		s.size(len(logits))
	}
	keep := s.settings.TopK
	all := keep <= 0 || keep >= len(logits)
	if all {
		keep = 1
	}
	best, sound := s.top(logits, keep)
	if sound && len(best) == 0 && len(s.bias) > 0 {
		return 0, errAllBanned()
	}
	if !sound || len(best) == 0 {
		return 0, fault.New(fault.Runtime, "The model's output is not a finite number.").
			Fix("Update the graphics driver or run on another device. If that does not help, download the model again.")
	}

	var weighed []candidate
	var total float64
	if all {
		weighed, total = s.weighAll(logits, best[0].value)
	} else {
		weighed, total = s.weighTop(best)
	}
	if len(s.proposals) > 0 && !s.proposals[0].spent {
		return s.drawAgainst(&s.proposals[0], weighed, total), nil
	}
	return s.draw(weighed, total), nil
}

func (s *Sampler) size(tokens int) {
	s.counts, s.seen = make([]int32, tokens), nil
	if s.penalises() {
		s.seen = make([]int32, 0, tokens)
	}
	if k := s.settings.TopK; k > 0 {
		tokens = min(tokens, k)
	}
	s.candidates = make([]candidate, 0, tokens)
}

func (s *Sampler) penalises() bool {
	return s.settings.PresencePenalty != 0 || s.settings.FrequencyPenalty != 0 || s.settings.RepeatPenalty != 1
}

// Record adds a token that Draw returned to the reply.
func (s *Sampler) Record(token int32) {
	s.advance(token)
	if !s.penalises() || s.window == 0 {
		return
	}
	if s.window > 0 {
		s.slide(token)
	}
	if s.counts[token] == 0 {
		s.seen = append(s.seen, token)
	}
	s.counts[token]++
}

// slide puts a token into the window, and stops counting the one that leaves it.
func (s *Sampler) slide(token int32) {
	at := s.recorded % s.window
	if s.recorded++; at == len(s.recent) {
		s.recent = append(s.recent, token)
		return
	}
	old := s.recent[at]
	s.recent[at] = token
	if s.counts[old]--; s.counts[old] == 0 {
		i := slices.Index(s.seen, old)
		s.seen = slices.Delete(s.seen, i, i+1)
	}
}

// penalised returns the logit of a token that was picked count times, once or more.
func (s *Sampler) penalised(logit float32, count int32) float32 {
	v := float64(logit)
	if v > 0 {
		v /= s.settings.RepeatPenalty
	} else {
		v *= s.settings.RepeatPenalty
	}
	v -= s.settings.PresencePenalty + s.settings.FrequencyPenalty*float64(count)
	return float32(min(v, math.MaxFloat32))
}
