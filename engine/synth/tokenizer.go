package synth

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/engine/gguf"
)

// A tiny vocabulary is the 256 bytes, merged pieces, unused tokens as filling, and the special tokens.
const (
	tinyVocabulary = 384
	specialTokens  = 7
)

func (s Spec) tokens() int64 { return s.vocabulary + int64(len(s.Merges)) }

// mergedWords get a token each, with and without a space before them, as do their prefixes.
const mergedWords = "the and of to in is it you that for with what Hello world user assistant system"

const chatTemplate = `{%- for message in messages -%}
{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}
{{ '<|im_start|>assistant\n<think>\n' }}
{%- if enable_thinking is defined and not enable_thinking -%}
{{ '\n</think>\n\n' }}
{%- endif -%}
{%- endif -%}`

// withPictures takes the place of a message's content in a template for pictures.
const withPictures = `' }}
{%- if message.content is string -%}{{ message.content }}{%- else -%}
{%- for part in message.content -%}
{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}
{%- endfor -%}
{%- endif -%}
{{ '`

func (s Spec) setTokenizer(m *gguf.Metadata) {
	tokens, merges := bytePairs()
	if len(s.Merges) > 0 {
		var pieces []string
		for _, merge := range s.Merges {
			pieces = append(pieces, strings.Replace(merge, " ", "", 1))
		}
		slices.Sort(pieces)
		tokens, merges = append(tokens[:256], slices.Compact(pieces)...), s.Merges
	}
	types := slices.Repeat([]int32{gguf.TokenNormal}, len(tokens))
	add := func(kind int32, texts ...string) {
		for _, text := range texts {
			tokens, types = append(tokens, text), append(types, kind)
		}
	}
	template := chatTemplate
	if s.Pictures {
		add(gguf.TokenControl, "<|vision_start|>", "<|vision_end|>", "<|image_pad|>")
		template = strings.Replace(template, "' + message.content + '", withPictures, 1)
	}
	add(gguf.TokenControl, s.Markers...)
	add(gguf.TokenUserDefined, "<tool_response>", "</tool_response>")
	for int64(len(tokens)) < s.tokens()-specialTokens {
		add(gguf.TokenUnused, fmt.Sprintf("[PAD%d]", len(tokens)))
	}
	add(gguf.TokenControl, "<|endoftext|>", "<|im_start|>", "<|im_end|>")
	add(gguf.TokenUserDefined, "<tool_call>", "</tool_call>", "<think>", "</think>")

	gguf.Set(m, "tokenizer.ggml.model", "gpt2")
	gguf.Set(m, "tokenizer.ggml.pre", "qwen35")
	gguf.Set(m, "tokenizer.ggml.tokens", tokens)
	gguf.Set(m, "tokenizer.ggml.token_type", types)
	gguf.Set(m, "tokenizer.ggml.merges", merges)
	gguf.Set(m, "tokenizer.ggml.bos_token_id", uint32(slices.Index(tokens, "<|endoftext|>")))
	gguf.Set(m, "tokenizer.ggml.eos_token_id", uint32(slices.Index(tokens, "<|im_end|>")))
	gguf.Set(m, "tokenizer.ggml.add_bos_token", false)
	gguf.Set(m, "tokenizer.chat_template", cmp.Or(s.Template, template))
}

// bytePairs returns the ordinary tokens, of which token b is the byte b, and the merges that build them.
func bytePairs() (tokens, merges []string) {
	// Byte-level BPE spells a byte as itself if that prints, and otherwise as the next rune from U+0100 on.
	standIn := rune(0x100)
	for b := range rune(256) {
		if b <= ' ' || b >= 0x7f && b <= 0xa0 || b == 0xad {
			b, standIn = standIn, standIn+1
		}
		tokens = append(tokens, string(b))
	}
	for _, lead := range []string{tokens[' '], ""} {
		for word := range strings.FieldsSeq(mergedWords) {
			piece := lead
			for _, letter := range word {
				next := piece + string(letter)
				if !slices.Contains(tokens, next) {
					tokens, merges = append(tokens, next), append(merges, piece+" "+string(letter))
				}
				piece = next
			}
		}
	}
	return tokens, merges
}
