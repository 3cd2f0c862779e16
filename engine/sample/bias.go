package sample

import (
	"math"

	"shale/internal/fault"
)

// FitBias returns a fault.Invalid if the bias names a token that a vocabulary of that size lacks, or rules out all of them.
func (o Options) FitBias(size int) error {
	banned := map[int32]bool{}
	for _, b := range o.Bias {
		if int(b.Token) >= size {
			return fault.New(fault.Invalid, "The logit bias names token %d, and this model's last is %d.", b.Token, size-1).
				Fix("Use the ids of this model's tokenizer.")
		}
		if math.IsInf(float64(b.Value), -1) {
			banned[b.Token] = true
		}
	}
	if len(banned) == size {
		return errAllBanned()
	}
	return nil
}

func errAllBanned() error {
	return fault.New(fault.Invalid, "The logit bias rules out every token that could come next.").Fix("Give fewer tokens a bias of -100.")
}
