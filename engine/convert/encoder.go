package convert

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// idefics3 is the architecture of SmolVLM: a llama model, and a picture encoder that goes into a file of its own.
const idefics3 = "idefics3"

// The starts of the names of an idefics3 model's tensors.
const (
	textPart      = "model.text_model."
	encoderPart   = "model.vision_model."
	connectorPart = "model.connector."
)

// pair is the config.json of a model with a picture encoder.
type pair struct {
	ModelType string          `json:"model_type"`
	Text      json.RawMessage `json:"text_config"`
	Tied      bool            `json:"tie_word_embeddings"`
	Merge     int64           `json:"scale_factor"`
	Vision    struct {
		Layers     int64  `json:"num_hidden_layers"`
		Width      int64  `json:"hidden_size"`
		FFNWidth   int64  `json:"intermediate_size"`
		Heads      int64  `json:"num_attention_heads"`
		Size       int64  `json:"image_size"`
		Patch      int64  `json:"patch_size"`
		Epsilon    factor `json:"layer_norm_eps"`
		Activation string `json:"hidden_act"`
	} `json:"vision_config"`
}

// preprocessor is preprocessor_config.json.
type preprocessor struct {
	Mean      []float32 `json:"image_mean"`
	Deviation []float32 `json:"image_std"`
	Size      struct {
		Longest uint32 `json:"longest_edge"`
	} `json:"size"`
}

// HasEncoder says from the contents of config.json whether Encoder has a file to write.
func HasEncoder(configJSON []byte) bool {
	c, err := parseConfig(configFile, configJSON)
	return err == nil && c.pair != nil
}

// parsePair returns the language model's part of the file, with the rest beside it.
func parsePair(path string, data []byte) (config, error) {
	p := pair{Merge: 2} // the defaults are those of transformers
	v := &p.Vision
	v.Layers, v.Width, v.FFNWidth, v.Heads, v.Size, v.Patch, v.Epsilon, v.Activation = 12, 1152, 3072, 16, 224, 32, 1e-6, "gelu_pytorch_tanh"
	var text identity
	if err := parseJSON(path, data, &p); err != nil {
		return config{}, err
	}
	within := func(n, most int64) bool { return n >= 1 && n <= most }
	switch {
	case json.Unmarshal(p.Text, &text) != nil || text.ModelType != llama:
		return config{}, fault.New(fault.Unsupported, "The model's text_config is not that of a %s model.", llama).Fix(useGGUF)
	case v.Activation != "gelu_pytorch_tanh":
		return config{}, fault.New(fault.Unsupported, "The picture encoder uses the activation %q, which Shale cannot convert.", v.Activation).Fix(useGGUF)
	case !within(v.Layers, 128) || !within(v.Width, 1<<16) || !within(v.FFNWidth, 1<<16) || !within(v.Heads, v.Width) ||
		!within(v.Size, 2048) || !within(v.Patch, v.Size) || !within(p.Merge, 8) || v.Epsilon <= 0:
		return config{}, impossible(path, "a size of the picture encoder")
	}
	c, err := parseConfig(path, p.Text)
	c.Tied, c.pair = p.Tied, &p
	return c, err
}

// splitWeights parts a pair's tensors, and gives the language model's the names that they have in a plain one.
func splitWeights(stored map[string]source) (text, encoder map[string]source) {
	text, encoder = map[string]source{}, map[string]source{}
	for name, s := range stored {
		if strings.HasPrefix(name, encoderPart) || strings.HasPrefix(name, connectorPart) {
			encoder[name] = s
		} else {
			text[strings.Replace(name, textPart, "model.", 1)] = s
		}
	}
	return text, encoder
}

// Encoder writes the picture encoder of the model in the folder dir to the mmproj file out. It is otherwise like Convert.
func Encoder(ctx context.Context, dir, out string, progress func(doneBytes, totalBytes int64)) error {
	c, stored, err := readFolder(dir)
	if err != nil {
		return err
	}
	if c.pair == nil {
		return fault.New(fault.Unsupported, "The model in %s has no picture encoder.", dir).Fix("Use it for text.")
	}
	var pre preprocessor
	path := filepath.Join(dir, "preprocessor_config.json")
	if err := readJSON(path, &pre); err != nil {
		return err
	}
	if len(pre.Mean) != 3 || len(pre.Deviation) != 3 || slices.Min(pre.Deviation) <= 0 {
		return impossible(path, "image_mean or image_std")
	}
	_, stored = splitWeights(stored)
	p := &planner{config: c, stored: stored, unused: maps.Clone(stored)}
	if p.encoder(); p.err != nil {
		return p.err
	}
	if len(p.unused) > 0 {
		return foreign(slices.Sorted(maps.Keys(p.unused))[0], idefics3)
	}
	draft := newDraft(p.steps)
	c.describeEncoder(&draft.Metadata, pre)
	return draft.Write(ctx, out, progress)
}

func (p *planner) encoder() {
	v, merge := p.pair.Vision, p.pair.Merge
	both := func(to, from string, shape ...int64) {
		p.add(to+".bias", encoderPart+from+".bias", shape[0])
		p.add(to+".weight", encoderPart+from+".weight", shape...)
	}
	p.add("mm.model.fc.weight", connectorPart+"modality_projection.proj.weight", p.Width, v.Width*merge*merge)
	// llama.cpp convolves with and adds these two, which it cannot do in BF16.
	p.add("v.patch_embd.weight", encoderPart+"embeddings.patch_embedding.weight", v.Width, 3, v.Patch, v.Patch).Type = gguf.F32
	p.add("v.position_embd.weight", encoderPart+"embeddings.position_embedding.weight", (v.Size/v.Patch)*(v.Size/v.Patch), v.Width).Type = gguf.F32
	p.add("v.patch_embd.bias", encoderPart+"embeddings.patch_embedding.bias", v.Width)
	for layer := range v.Layers {
		to, from := fmt.Sprintf("v.blk.%d.", layer), fmt.Sprintf("encoder.layers.%d.", layer)
		both(to+"ln1", from+"layer_norm1", v.Width)
		for _, part := range []string{"q", "k", "v", "out"} {
			both(to+"attn_"+part, from+"self_attn."+part+"_proj", v.Width, v.Width)
		}
		both(to+"ln2", from+"layer_norm2", v.Width)
		both(to+"ffn_up", from+"mlp.fc1", v.FFNWidth, v.Width)
		both(to+"ffn_down", from+"mlp.fc2", v.Width, v.FFNWidth)
	}
	both("v.post_ln", "post_layernorm", v.Width)
}

func (c config) describeEncoder(m *gguf.Metadata, pre preprocessor) {
	v := c.pair.Vision
	count := func(key string, n int64) { gguf.Set(m, "clip.vision."+key, uint32(n)) }
	gguf.Set(m, "general.architecture", "clip")
	gguf.Set(m, "general.type", "mmproj")
	gguf.Set(m, "clip.has_vision_encoder", true)
	gguf.Set(m, "clip.projector_type", idefics3)
	gguf.Set(m, "clip.use_gelu", true)
	count("block_count", v.Layers)
	count("embedding_length", v.Width)
	count("feed_forward_length", v.FFNWidth)
	count("attention.head_count", v.Heads)
	count("image_size", v.Size)
	count("preproc_image_size", cmp.Or(int64(pre.Size.Longest), v.Size))
	count("patch_size", v.Patch)
	count("projection_dim", c.Width)
	count("projector.scale_factor", c.pair.Merge)
	gguf.Set(m, "clip.vision.attention.layer_norm_epsilon", float32(v.Epsilon))
	gguf.Set(m, "clip.vision.image_mean", pre.Mean)
	gguf.Set(m, "clip.vision.image_std", pre.Deviation)
}
