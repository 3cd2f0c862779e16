package convert

import (
	"cmp"
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

const configFile = "config.json"

// The architectures, which transformers and llama.cpp call by the same names.
const (
	llama      = "llama"
	graniteMoE = "granitemoe"
)

// identity is the part of config.json that every architecture spells alike.
type identity struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures"`
	Quantization  *struct {
		Method string `json:"quant_method"`
	} `json:"quantization_config"`
}

// config is config.json, with the defaults of transformers filled in.
type config struct {
	ModelType  string `json:"model_type"`
	Layers     int64  `json:"num_hidden_layers"`
	Width      int64  `json:"hidden_size"`
	FFNWidth   int64  `json:"intermediate_size"`
	Vocabulary int64  `json:"vocab_size"`
	Context    int64  `json:"max_position_embeddings"`
	Heads      int64  `json:"num_attention_heads"`
	KVHeads    int64  `json:"num_key_value_heads"`
	HeadSize   int64  `json:"head_dim"`
	Experts    int64  `json:"num_local_experts"`
	Used       int64  `json:"num_experts_per_tok"`
	Epsilon    factor `json:"rms_norm_eps"`
	Activation string `json:"hidden_act"`

	Tied          bool `json:"tie_word_embeddings"`
	AttentionBias bool `json:"attention_bias"`
	FFNBias       bool `json:"mlp_bias"`

	RopeBase    factor `json:"rope_theta"`
	Rope        rope   `json:"rope_parameters"`
	RopeScaling *rope  `json:"rope_scaling"` // its name before transformers 5

	EmbeddingScale factor `json:"embedding_multiplier"`
	AttentionScale factor `json:"attention_multiplier"`
	ResidualScale  factor `json:"residual_multiplier"`
	LogitScale     factor `json:"logits_scaling"`

	BOS tokenIDs `json:"bos_token_id"`
	EOS tokenIDs `json:"eos_token_id"`

	pair *pair       // nil without a picture encoder
	bert *bertConfig // nil for a model that writes
}

// factor is a number for which null means 0, and so is refused, instead of silently meaning the default.
type factor float64

func (f *factor) UnmarshalJSON(data []byte) error {
	*f = 0
	return json.Unmarshal(data, (*float64)(f))
}

// tokenIDs is written as a number, a list or null.
type tokenIDs []int64

func (ids *tokenIDs) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]int64)(ids))
}

func readConfig(dir string) (config, error) {
	path := filepath.Join(dir, configFile)
	data, err := readFile(path)
	if err != nil {
		return config{}, err
	}
	return parseConfig(path, data)
}

func parseConfig(path string, data []byte) (config, error) {
	// The identity comes first: another architecture may give the same fields other types.
	var id identity
	if err := parseJSON(path, data, &id); err != nil {
		return config{}, err
	}
	if err := id.check(path); err != nil {
		return config{}, err
	}
	switch id.ModelType {
	case idefics3:
		return parsePair(path, data)
	case bert:
		return parseBERT(path, data)
	}
	c := config{
		Context: 2048, Epsilon: 1e-6, Activation: "silu", RopeBase: 10000,
		EmbeddingScale: 1, AttentionScale: 1, ResidualScale: 1, LogitScale: 1,
	}
	if err := parseJSON(path, data, &c); err != nil {
		return c, err
	}
	c.KVHeads, c.HeadSize = cmp.Or(c.KVHeads, c.Heads), cmp.Or(c.HeadSize, c.Width/max(c.Heads, 1))
	if c.RopeScaling != nil {
		c.Rope = *c.RopeScaling
	}
	c.Rope.Type, c.Rope.Base = cmp.Or(c.Rope.Type, c.Rope.OldType, "default"), cmp.Or(c.Rope.Base, float64(c.RopeBase))
	if c.Activation != "silu" {
		return c, fault.New(fault.Unsupported, "The model uses the activation %q, which Shale cannot convert.", c.Activation).Fix(useGGUF)
	}
	return c, cmp.Or(c.checkNumbers(path), c.Rope.check(path))
}

func (id identity) check(path string) error {
	generates := func(class string) bool {
		return strings.HasSuffix(class, "ForCausalLM") || strings.HasSuffix(class, "ForConditionalGeneration")
	}
	switch {
	case id.ModelType == "":
		return fault.New(fault.Unsupported, "%s names no model_type, so this is not a transformers model.", path).Fix(useGGUF)
	case !slices.Contains([]string{llama, graniteMoE, idefics3, bert}, id.ModelType):
		return fault.New(fault.Unsupported, "The model has the architecture %q, and Shale converts only %s, %s, %s and %s.",
			id.ModelType, llama, graniteMoE, idefics3, bert).Fix(useGGUF)
	case id.ModelType == bert && len(id.Architectures) > 0 && !slices.Contains(id.Architectures, "BertModel"):
		return fault.New(fault.Unsupported, "The model is a %q, which neither writes text nor embeds it.", id.Architectures[0]).Fix(chooseEmbedder)
	case id.ModelType != bert && len(id.Architectures) > 0 && !slices.ContainsFunc(id.Architectures, generates):
		return fault.New(fault.Unsupported, "The model is a %q, which does not write text.", id.Architectures[0]).Fix("Choose a chat model.")
	case id.Quantization != nil:
		return fault.New(fault.Unsupported, "The model is already quantized (%s), and Shale converts only original weights.",
			cmp.Or(id.Quantization.Method, "by an unnamed method")).Fix(useGGUF)
	}
	return nil
}

// checkNumbers keeps out what would make llama.cpp abort. The limits on layers and experts are its own.
func (c config) checkNumbers(path string) error {
	const most = 1 << 22
	within := func(n, limit int64) bool { return n >= 1 && n <= limit }
	dense := c.ModelType != graniteMoE
	for _, field := range []struct {
		name string
		ok   bool
	}{
		{"num_hidden_layers", within(c.Layers, 512)},
		{"hidden_size", within(c.Width, most)},
		{"intermediate_size", within(c.FFNWidth, most)},
		{"vocab_size", within(c.Vocabulary, most)},
		{"max_position_embeddings", within(c.Context, math.MaxInt32)},
		{"num_attention_heads", within(c.Heads, most)},
		{"num_key_value_heads", within(c.KVHeads, c.Heads) && c.Heads%c.KVHeads == 0},
		{"head_dim", within(c.HeadSize, most) && c.HeadSize%2 == 0},
		{"num_local_experts", dense || within(c.Experts, 512)},
		{"num_experts_per_tok", dense || within(c.Used, c.Experts)},
		{"rms_norm_eps", c.Epsilon > 0},
		{"embedding_multiplier", c.EmbeddingScale != 0},
		{"attention_multiplier", c.AttentionScale != 0},
		{"residual_multiplier", c.ResidualScale != 0},
		{"logits_scaling", c.LogitScale != 0},
	} {
		if !field.ok {
			return impossible(path, field.name)
		}
	}
	return nil
}

func impossible(path, field string) error {
	return fault.New(fault.Damaged, "%s gives %s no value, or an impossible one.", path, field).Fix("Correct the file, or download it again.")
}

func (c config) describe(m *gguf.Metadata) {
	count := func(key string, n int64) { gguf.Set(m, c.ModelType+"."+key, uint32(n)) }
	number := func(key string, x factor) { gguf.Set(m, c.ModelType+"."+key, float32(x)) }

	gguf.Set(m, "general.architecture", c.ModelType)
	count("block_count", c.Layers)
	count("embedding_length", c.Width)
	count("feed_forward_length", c.FFNWidth)
	count("vocab_size", c.Vocabulary)
	count("context_length", c.Context)
	count("attention.head_count", c.Heads)
	count("attention.head_count_kv", c.KVHeads)
	count("attention.key_length", c.HeadSize)
	count("attention.value_length", c.HeadSize)
	number("attention.layer_norm_rms_epsilon", c.Epsilon)
	count("rope.dimension_count", c.HeadSize)
	number("rope.freq_base", factor(c.Rope.Base))
	if c.ModelType == graniteMoE {
		count("expert_count", c.Experts)
		count("expert_used_count", c.Used)
		number("embedding_scale", c.EmbeddingScale)
		number("attention.scale", c.AttentionScale)
		number("residual_scale", c.ResidualScale)
		number("logit_scale", c.LogitScale)
	}
	if c.Rope.Type == "linear" {
		gguf.Set(m, c.ModelType+".rope.scaling.type", "linear")
		number("rope.scaling.factor", factor(c.Rope.Factor))
	}
}
