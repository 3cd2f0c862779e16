package wire

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"

	"shale/engine/sample"
)

// mostBias is the end of the range; its negative rules a token out.
const mostBias = 100

// biasList is an object from token ids to biases, or as llama.cpp also takes it, a list of such pairs.
type biasList []sample.Bias

func (b *biasList) UnmarshalJSON(data []byte) error {
	var (
		object map[string]Raw
		pairs  [][2]Raw
	)
	if json.Unmarshal(data, &object) != nil && json.Unmarshal(data, &pairs) != nil {
		return errBadBias()
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		pairs = append(pairs, [2]Raw{Raw(key), object[key]})
	}
	for _, pair := range pairs {
		token, tokenErr := strconv.ParseUint(pair[0].Text(), 10, 31)
		bias := float64(-mostBias)
		if tokenErr != nil || (string(pair[1]) != "false" && json.Unmarshal(pair[1], &bias) != nil) || math.Abs(bias) > mostBias {
			return errBadBias()
		}
		if bias == -mostBias {
			bias = math.Inf(-1)
		}
		*b = append(*b, sample.Bias{Token: int32(token), Value: float32(bias)})
	}
	return nil
}

func errBadBias() error {
	return Invalid("logit_bias", "logit_bias cannot be read. Map token ids to numbers from -%d to %[1]d.", mostBias)
}
