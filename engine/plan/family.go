package plan

import "strings"

// family is what the files of one of the catalog's models share.
type family struct {
	shape
	// layers has a letter for each: A attends, W attends to a window, M is recurrent and E does neither. A small letter
	// has no routed experts.
	layers                  string
	windowHeads             int64 // the KV heads of a W
	experts, trainedTokens  int
	inputShare, outputShare float64 // of Outline.OtherBytes
	tied                    bool    // the output layer is a copy of the input's
}

func (f family) kvOf(letter rune) kv {
	switch letter {
	case 'A', 'a':
		return f.attention(f.kvHeads)
	case 'W':
		return f.slidingAttention(f.windowHeads)
	case 'M', 'm':
		return f.recurrence()
	}
	return kv{}
}

// familyOf returns a usual 8B model for a name that it does not know.
func familyOf(name string) family {
	if f, ok := families()[name]; ok {
		return f
	}
	return family{
		shape:  shape{width: 4096, vocabulary: 128256, heads: 32, kvHeads: 8, keySize: 128, valueSize: 128, ffnWidth: 14336},
		layers: strings.Repeat("A", 32), experts: 64, inputShare: 0.06, outputShare: 0.08,
	}
}

func families() map[string]family {
	return map[string]family{
		"qwen4exp": { // Qwen3.8-Flash-Next
			shape: shape{
				width: 2560, vocabulary: 248320, heads: 24, kvHeads: 2, keySize: 256, valueSize: 256, expertWidth: 640, expertsUsed: 10,
				ssmWidth: 6144, ssmState: 128, ssmGroups: 16, ssmKernel: 4, streams: 4, indexerSize: 128, selects: true,
			},
			layers: strings.Repeat("MMMA", 12), experts: 512, trainedTokens: 262144, inputShare: 0.07, outputShare: 0.12,
		},
		"qwen35moe": { // Qwen3.6-35B-A3B
			shape: shape{
				width: 2048, vocabulary: 248320, heads: 16, kvHeads: 2, keySize: 256, valueSize: 256, expertWidth: 512, expertsUsed: 8,
				ssmWidth: 4096, ssmState: 128, ssmGroups: 16, ssmKernel: 4,
			},
			layers: strings.Repeat("MMMA", 10), experts: 256, trainedTokens: 262144, inputShare: 0.2, outputShare: 0.2,
		},
		"gpt-oss-20b":  gptOSS(24, 32, 0.31),
		"gpt-oss-120b": gptOSS(36, 128, 0.25),
		"gemma4": { // Gemma 4 26B-A4B
			shape: shape{
				width: 2816, vocabulary: 262144, heads: 16, kvHeads: 2, keySize: 512, valueSize: 512, ffnWidth: 2112, expertWidth: 704, expertsUsed: 8,
				window: 1024, windowKeySize: 256, windowValueSize: 256,
			},
			layers: strings.Repeat("WWWWWA", 5), windowHeads: 8, experts: 128, trainedTokens: 262144, inputShare: 0.38, tied: true,
		},
		"glm-4.7-flash": {
			shape: shape{
				width: 2048, vocabulary: 154880, heads: 20, kvHeads: 1, keySize: 576, valueSize: 512, outerKeySize: 256, outerValueSize: 256,
				ffnWidth: 10240, expertWidth: 1536, expertsUsed: 4,
			},
			layers: "a" + strings.Repeat("A", 46), experts: 64, trainedTokens: 202752, inputShare: 0.12, outputShare: 0.17,
		},
		"mistral4": { // Mistral Small 4
			shape: shape{
				width: 4096, vocabulary: 131072, heads: 32, kvHeads: 1, keySize: 320, valueSize: 256, outerKeySize: 128, outerValueSize: 128,
				expertWidth: 2048, expertsUsed: 4,
			},
			layers: strings.Repeat("A", 36), experts: 128, trainedTokens: 1048576, inputShare: 0.17, outputShare: 0.17,
		},
		"nemotron_h_moe": { // Nemotron 3.5 Lightning
			shape: shape{
				width: 2688, vocabulary: 131072, heads: 32, kvHeads: 2, keySize: 128, valueSize: 128, expertWidth: 1856, expertsUsed: 6,
				ssmWidth: 4096, ssmState: 128, ssmGroups: 8, ssmKernel: 4, gateless: true,
			},
			layers: strings.Repeat("mEmEmaE", 5) + "mEmEmEmaEmEmEmEmE", experts: 128, trainedTokens: 1048576, inputShare: 0.16, outputShare: 0.16,
		},
		"granitehybrid": { // Granite 4.0 H Tiny
			shape: shape{
				width: 1536, vocabulary: 100352, heads: 12, kvHeads: 4, keySize: 128, valueSize: 128, expertWidth: 512, expertsUsed: 6,
				ssmWidth: 3072, ssmState: 128, ssmGroups: 1, ssmKernel: 4,
			},
			layers: strings.Repeat("MMMMMAMMMM", 4), experts: 64, trainedTokens: 131072, inputShare: 0.22, tied: true,
		},
		"granitemoe": { // Granite 3.1 1B
			shape:  shape{width: 1024, vocabulary: 49155, heads: 16, kvHeads: 8, keySize: 64, valueSize: 64, ffnWidth: 512, expertWidth: 512, expertsUsed: 8},
			layers: strings.Repeat("A", 24), experts: 32, trainedTokens: 131072, inputShare: 0.39, tied: true,
		},
		"smol": { // SmolLM2-135M and SmolVLM-256M
			shape:  shape{width: 576, vocabulary: 49280, heads: 9, kvHeads: 3, keySize: 64, valueSize: 64, ffnWidth: 1536},
			layers: strings.Repeat("a", 30), trainedTokens: 8192, inputShare: 0.2, tied: true,
		},
	}
}

func gptOSS(layers, experts int, tableShare float64) family {
	return family{
		shape:  shape{width: 2880, vocabulary: 201088, heads: 64, kvHeads: 8, keySize: 64, valueSize: 64, expertWidth: 2880, expertsUsed: 4, window: 128},
		layers: strings.Repeat("WA", layers/2), windowHeads: 8, experts: experts, trainedTokens: 131072, inputShare: tableShare, outputShare: tableShare,
	}
}
