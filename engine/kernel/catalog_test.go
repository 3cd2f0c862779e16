package kernel

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"shale/engine/gguf"
)

// A mix gives the bytes of a file's experts by type.
type mix map[gguf.Type]int64

// knownMixes are by catalog id. The starter's is what its conversion writes. The flagship's are "expert_bytes" in
// data/gguf_fingerprints.json of github.com/Niko1221/Strata, commit 29d6f32.
func knownMixes() map[string]mix {
	mixes := map[string]mix{
		"starter":      {gguf.BF16: 2415919104},
		"qwen3.8-q2_0": {gguf.Q2_0: 33973862400},
		"qwen3.8-iq2_xs": {
			gguf.IQ1_M: 1101004800, gguf.IQ2_S: 18271436800, gguf.IQ2_XXS: 4757913600, gguf.Q2_0: 11324620800,
		},
		"qwen3.8-iq3_xxs": {
			gguf.IQ2_S: 5373952000, gguf.IQ2_XS: 4849664000, gguf.IQ2_XXS: 3892838400, gguf.IQ3_S: 9371648000,
			gguf.IQ3_XXS: 3853516800, gguf.IQ4_NL: 8493465600, gguf.Q2_0: 7077888000,
		},
		"qwen3.8-iq3_s": {
			gguf.IQ2_S: 10747904000, gguf.IQ3_S: 7208960000, gguf.IQ3_XXS: 10918297600, gguf.IQ4_NL: 18402508800,
			gguf.IQ4_XS: 891289600, gguf.Q2_0: 2123366400,
		},
		"qwen3.8-coder-iq1_m": {
			gguf.IQ2_S: 5373952000, gguf.IQ3_S: 3604480000, gguf.IQ3_XXS: 5459148800, gguf.IQ4_NL: 9201254400,
			gguf.IQ4_XS: 445644800, gguf.Q2_0: 1061683200,
		},
		"qwen3.8-unsloth-ud-iq4_xs": {
			gguf.IQ3_S: 33882112000, gguf.IQ4_NL: 20289945600, gguf.IQ4_XS: 891289600, gguf.Q8_0: 4456448000,
		},
		"qwen3.8-unsloth-ud-q4_k_xl": {
			gguf.Q4_K: 44354764800, gguf.Q5_1: 27053260800, gguf.Q5_K: 1153433600, gguf.Q8_0: 4456448000,
		},

		// These follow from the models' shapes and llama.cpp's rules for each quantisation, and add up to the files' sizes.
		"gpt-oss-20b":            {gguf.MXFP4: 10152345600},
		"gpt-oss-120b":           {gguf.MXFP4: 60914073600},
		"gemma4-26b":             {gguf.Q4_0: 12846366720},
		"nemotron-3.5-lightning": {gguf.Q4_0: 16523329536},
		"granite-4.0-tiny":       {gguf.Q4_K: 2831155200, gguf.Q6_K: 825753600},
	}
	for _, size := range []string{"q2_0", "iq2_xs", "iq3_xxs", "iq3_s"} {
		mixes["swift-"+size] = mixes["qwen3.8-"+size]
	}
	return mixes
}

// unlisted reports whether a file is one of Unsloth's for which we have no list of types. Those are held to all that
// such mixes are made of: anyMixTypes.
func unlisted(id string) bool {
	return strings.HasPrefix(id, "qwen3.8-unsloth") || strings.HasPrefix(id, "qwen3.6-") || id == "glm-4.7-flash" || id == "mistral-small-4"
}

func anyMixTypes() []gguf.Type {
	return []gguf.Type{
		gguf.IQ1_S, gguf.IQ1_M, gguf.IQ2_XXS, gguf.IQ2_XS, gguf.IQ2_S, gguf.IQ3_XXS, gguf.IQ3_S, gguf.IQ4_NL, gguf.IQ4_XS,
		gguf.Q2_K, gguf.Q3_K, gguf.Q4_K, gguf.Q5_K, gguf.Q6_K,
		gguf.Q2_0, gguf.Q4_0, gguf.Q4_1, gguf.Q5_0, gguf.Q5_1, gguf.Q8_0, gguf.MXFP4, gguf.F16, gguf.BF16,
	}
}

type catalogSize struct {
	ID          string `json:"id"`
	ExpertBytes int64  `json:"expert_bytes"`
}

// catalogSizes reads the file, since the engine may not import the packages that embed and parse it.
func catalogSizes(t *testing.T) (sizes []catalogSize) {
	text, err := os.ReadFile("../../assets/catalog.json")
	if err != nil {
		t.Fatal(err)
	}
	var catalog struct {
		Families []struct{ Sizes []catalogSize }
	}
	if err := json.Unmarshal(text, &catalog); err != nil {
		t.Fatal(err)
	}
	for _, family := range catalog.Families {
		sizes = append(sizes, family.Sizes...)
	}
	return sizes
}

func TestEveryCatalogFileHasKernels(t *testing.T) {
	needMethods(t)
	mixes := knownMixes()
	for _, size := range catalogSizes(t) {
		known, listed := mixes[size.ID]
		delete(mixes, size.ID)
		types := slices.Sorted(maps.Keys(known))
		var total int64
		for _, bytes := range known {
			total += bytes
		}
		switch {
		case !listed && unlisted(size.ID):
			types = anyMixTypes()
		case total != size.ExpertBytes:
			t.Errorf("knownMixes has %d bytes of experts for %s, want %d: give its types there", total, size.ID, size.ExpertBytes)
		}
		for _, typ := range types {
			if !Supports(typ) {
				t.Errorf("%s needs a kernel for %v", size.ID, typ)
			}
		}
	}
	for id := range mixes {
		t.Errorf("%s is not in the catalog", id)
	}
}
