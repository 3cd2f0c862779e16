package convert

import (
	"math"

	"shale/internal/fault"
)

// rope describes the rotary position embedding, and how it was stretched for a longer context.
type rope struct {
	Type    string  `json:"rope_type"`
	OldType string  `json:"type"`
	Base    float64 `json:"rope_theta"`
	Factor  float64 `json:"factor"`

	// For the type llama3.
	Low            float64 `json:"low_freq_factor"`
	High           float64 `json:"high_freq_factor"`
	TrainedContext float64 `json:"original_max_position_embeddings"`
}

func (r rope) check(path string) error {
	switch {
	case r.Type != "default" && r.Type != "linear" && r.Type != "llama3":
		return fault.New(fault.Unsupported, "The model uses the RoPE scaling %q, which Shale cannot convert.", r.Type).Fix(useGGUF)
	case r.Base <= 0:
		return impossible(path, "rope_theta")
	case r.Type != "default" && r.Factor <= 0, r.Type == "llama3" && (r.Low <= 0 || r.High < r.Low || r.TrainedContext <= 0):
		return impossible(path, "a setting of its RoPE scaling")
	}
	return nil
}

// divisors returns by how much llama3 scaling slows each rotating pair of a head. Pairs that turn many times within
// the trained context keep their speed, those that hardly turn get the whole factor, and the rest a blend.
func (r rope) divisors(headSize int64) []float32 {
	list := make([]float32, headSize/2)
	for i := range list {
		turns := r.TrainedContext / (2 * math.Pi * math.Pow(r.Base, float64(2*i)/float64(headSize)))
		kept := 0.0
		if turns > r.High {
			kept = 1
		} else if turns > r.Low {
			kept = (turns - r.Low) / (r.High - r.Low)
		}
		list[i] = float32(1 / (kept + (1-kept)/r.Factor))
	}
	return list
}
