package synth

import "shale/engine/gguf"

// Wide are tiny models with the widths of real ones, by the real one's name. They have few layers and few experts, and
// serve to check the size of llama.cpp's buffers. Their logits mean nothing.
func Wide() map[string]Spec {
	return map[string]Spec{
		"gpt-oss":           widen(TinyGPTOSS(), Spec{width: 2880, heads: 64, kvHeads: 8, headSize: 64, used: 4, ffnWidth: 2880, window: 128}),
		"Gemma 4 26B":       widen(TinyGemma4(), Spec{width: 2816, heads: 16, kvHeads: 2, headSize: 512, used: 8, ffnWidth: 704, denseWidth: 2112, window: 1024}),
		"GLM-4.7-Flash":     widen(TinyDeepSeek3(), Spec{width: 2048, heads: 20, kvHeads: 1, headSize: 256, used: 4, ffnWidth: 1536, denseWidth: 10240, lowRank: 512}),
		"Mistral Small 4":   widen(TinyDeepSeek3(), Spec{width: 4096, heads: 32, kvHeads: 1, headSize: 128, used: 4, ffnWidth: 2048, lowRank: 256}),
		"DeepSeek V3":       widen(TinyDeepSeek3(), Spec{width: 7168, heads: 128, kvHeads: 1, headSize: 128, used: 8, ffnWidth: 2048, lowRank: 512}),
		"DeepSeek V4 Flash": widen(TinyDeepSeek4(), Spec{width: 4096, heads: 64, kvHeads: 1, headSize: 512, used: 6, ffnWidth: 2048, lowRank: 128, window: 128}),
		"Nemotron 3 Nano": widen(TinyNemotron(), Spec{
			width: 2688, heads: 32, kvHeads: 2, headSize: 128, used: 6, ffnWidth: 1856, denseWidth: 3712, valueHeads: 64, keyHeads: 8,
		}),
		"Nemotron 3 Super": widen(TinyNemotron(), Spec{
			width: 4096, heads: 32, kvHeads: 2, headSize: 128, used: 22, ffnWidth: 2688, denseWidth: 5376, valueHeads: 128, keyHeads: 8, latentWidth: 1024,
		}),
	}
}

// widen gives a tiny model's architecture to a Spec that has only sizes.
func widen(tiny, s Spec) Spec {
	s.Layers = attentionInterval
	s.name = tiny.name
	s.family = tiny.family
	s.tiny = true
	s.wide = true
	s.vocabulary = tiny.vocabulary
	s.ContextTokens = 131072
	s.AttendedTokens = 512
	s.experts = max(16, (s.used+3)/4*4)
	first := tiny.layouts[0]
	s.layouts = []expertLayout{{up: gguf.Q4_0, down: gguf.Q4_0, fused: first.fused, gateless: first.gateless}}
	return s
}
