package convert

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// folder is a model folder in memory: contents by file name.
type folder map[string]string

// fixture describes a tiny model: 2 layers of width 64, with 4 heads of 32 and 2 KV heads.
type fixture struct {
	config, tokenizer string
	dtype             string
	sharded           bool
}

const (
	fixtureRows = 640

	llamaConfig   = `"model_type": "llama", "architectures": ["LlamaForCausalLM"], "head_dim": 32, `
	graniteConfig = `"model_type": "granitemoe", "num_local_experts": 4, "num_experts_per_tok": 2, "tie_word_embeddings": true,
		"embedding_multiplier": 3, "attention_multiplier": 0.2, "residual_multiplier": 0.7, "logits_scaling": 2`

	byteLevel = `{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": %t}`
	split     = `{"type": "Split", "behavior": "Isolated", "invert": false, "pattern": {"Regex":
		"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}%s| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"}}`
	leadWithBOS = `"post_processor": {"type": "TemplateProcessing", "pair": [],
		"single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
		"special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}}}`
	replaceSpaces = `{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}`
)

// fixtures between them use every option and every kind of tokenizer that converts.
func fixtures() map[string]fixture {
	sequence := func(first string, words bool) string {
		return fmt.Sprintf(`"pre_tokenizer": {"type": "Sequence", "pretokenizers": [%s, `+byteLevel+`]}`, first, words)
	}
	llama3 := sequence(fmt.Sprintf(split, "{1,3}"), false)
	return map[string]fixture{
		"granite": {graniteConfig, bpe(`"pre_tokenizer": `+fmt.Sprintf(byteLevel, true), ""), "BF16", true},
		"tied": {llamaConfig + `"tie_word_embeddings": true`,
			bpe(sequence(`{"type": "Digits", "individual_digits": true}`, true), ""), "F32", false},
		"llama3": {llamaConfig + `"rope_theta": 500, "rope_scaling": {"rope_type": "llama3", "factor": 8,
			"low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64}`,
			bpe(llama3+", "+leadWithBOS, `"ignore_merges": true,`), "F32", true},
		"linear": {llamaConfig + `"rope_parameters": {"rope_type": "linear", "factor": 4, "rope_theta": 300}`, bpe(llama3, ""), "F32", false},
		"biases": {llamaConfig + `"attention_bias": true, "mlp_bias": true`,
			bpe(sequence(fmt.Sprintf(split, ""), false), ""), "F16", false},
		"sentencepiece": {llamaConfig + `"rms_norm_eps": 0.1`,
			bpe(`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, `+replaceSpaces+`]}, `+leadWithBOS,
				`"byte_fallback": true, "unk_token": "<unk>",`), "F32", false},
		"metaspace": {llamaConfig + `"rope_theta": 50`,
			bpe(`"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never", "split": false}`,
				`"byte_fallback": true, "unk_token": "<unk>",`), "F32", false},
	}
}

// bpe writes a tokenizer that merges any two characters of a small alphabet, so that every cut shows in the ids.
func bpe(stages, options string) string {
	tokens, alphabet := []string{"<unk>", "<s>", "</s>", "<tool>"}, strings.Split("ĠĊ1234'sSe.Ã©", "")
	if strings.Contains(options, "byte_fallback") {
		alphabet = strings.Split("▁1234'sSe.é", "")
		for b := range 256 {
			tokens = append(tokens, fmt.Sprintf("<0x%02X>", b))
		}
		tokens = append(tokens, alphabet...)
	} else {
		for r := '!'; r <= 0x143; r++ {
			tokens = append(tokens, string(r))
		}
	}
	var merges [][2]string
	for _, i := range rand.New(rand.NewPCG(3, 3)).Perm(len(alphabet) * len(alphabet)) {
		a, b := alphabet[i/len(alphabet)], alphabet[i%len(alphabet)]
		tokens, merges = append(tokens, a+b), append(merges, [2]string{a, b})
	}
	if !strings.Contains(options, "byte_fallback") {
		tokens = append(tokens, "Hello") // no merge builds it
	}
	ids := map[string]int{}
	var added []string
	for id, text := range tokens {
		if ids[text] = id; id < 4 {
			added = append(added, fmt.Sprintf(`{"id": %d, "content": %q, "special": %t,
				"single_word": false, "lstrip": false, "rstrip": false, "normalized": false}`, id, text, id < 3))
		}
	}
	return fmt.Sprintf(`{"added_tokens": [%s], %s, "model": {"type": "BPE", %s "vocab": %s, "merges": %s}}`,
		strings.Join(added, ", "), stages, options, marshal(ids), marshal(merges))
}

func marshal[T any](v T) string {
	b, _ := json.Marshal(v)
	return string(b)
}

func (f fixture) shapes() map[string][]int {
	shapes := map[string][]int{"model.embed_tokens.weight": {fixtureRows, 64}, "model.norm.weight": {64}}
	if !strings.Contains(f.config, "tie_word") {
		shapes["lm_head.weight"] = []int{fixtureRows, 64}
	}
	head, feedForward := 32, map[string][]int{"mlp.gate_proj": {96, 64}, "mlp.up_proj": {96, 64}, "mlp.down_proj": {64, 96}}
	if f.config == graniteConfig {
		head, feedForward = 16, map[string][]int{"block_sparse_moe.router.layer": {4, 64},
			"block_sparse_moe.input_linear": {4, 192, 64}, "block_sparse_moe.output_linear": {4, 64, 96}}
	}
	layer := map[string][]int{"input_layernorm": {64}, "post_attention_layernorm": {64}, "self_attn.o_proj": {64, 4 * head},
		"self_attn.q_proj": {4 * head, 64}, "self_attn.k_proj": {2 * head, 64}, "self_attn.v_proj": {2 * head, 64}}
	maps.Copy(layer, feedForward)
	for i := range 2 {
		for name, shape := range layer {
			shapes[fmt.Sprintf("model.layers.%d.%s.weight", i, name)] = shape
			if len(shape) == 2 && strings.Contains(f.config, "_bias") {
				shapes[fmt.Sprintf("model.layers.%d.%s.bias", i, name)] = shape[:1]
			}
		}
	}
	return shapes
}

func (f fixture) folder() folder {
	files := folder{
		configFile: "{\n" + f.config + `, "num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 96,
			"vocab_size": 640, "num_attention_heads": 4, "num_key_value_heads": 2}`,
		"tokenizer.json":        f.tokenizer,
		"tokenizer_config.json": "{\"bos_token\": \"<s>\",\n\"eos_token\": {\"content\": \"</s>\"}, \"chat_template\": \"é{{ x }}\"}",
	}
	shapes, owners := f.shapes(), map[string]string{}
	shards := map[string]map[string][]int{}
	for i, name := range slices.Sorted(maps.Keys(shapes)) {
		file := singleFile
		if f.sharded {
			file = fmt.Sprintf("model-%05d-of-00002.safetensors", 1+i%2)
		}
		if shards[file] == nil {
			shards[file] = map[string][]int{}
		}
		owners[name], shards[file][name] = file, shapes[name]
	}
	for file, part := range shards {
		files[file] = safetensors(cmp.Or(f.dtype, "F32"), part)
	}
	if f.sharded {
		files[indexFile] = `{"metadata": {}, "weight_map": ` + marshal(owners) + `}`
	}
	return files
}

// safetensors draws weights that all three types hold exactly, and large enough for attention to be selective.
func safetensors(dtype string, shapes map[string][]int) string {
	rng, le := rand.New(rand.NewPCG(uint64(len(shapes)), 4)), binary.LittleEndian
	header := `{"__metadata__": {"format": "pt"}`
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		start, cells := len(data), 1
		for _, n := range shapes[name] {
			cells *= n
		}
		for range cells {
			x := float32(rng.IntN(128)-64)/256 + 1.0/512
			if strings.Contains(name, "norm") {
				x = 1 + float32(rng.IntN(64)-32)/128
			}
			switch bits := math.Float32bits(x); dtype {
			case "BF16":
				data = le.AppendUint16(data, uint16(bits>>16))
			case "F16":
				data = le.AppendUint16(data, uint16(bits>>16&0x8000|(bits&0x7fffffff-112<<23)>>13))
			default:
				data = le.AppendUint32(data, bits)
			}
		}
		header += fmt.Sprintf(`, %q: {"dtype": %q, "shape": %s, "data_offsets": [%d, %d]}`, name, dtype, marshal(shapes[name]), start, len(data))
	}
	return string(le.AppendUint64(nil, uint64(len(header)+1))) + header + "}" + string(data)
}

func (f folder) save(t *testing.T, dir string) string {
	t.Helper()
	for name, contents := range f {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750), os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// convert returns the path of the converted file.
func (f folder) convert(t *testing.T) (string, error) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.gguf")
	return out, Convert(t.Context(), f.save(t, filepath.Join(t.TempDir(), "mödel 1")), out, nil)
}
