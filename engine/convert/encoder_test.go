package convert

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine/gguf"
	"shale/engine/vision"
	"shale/internal/fault"
)

// pairFolder is a tiny idefics3 model, with any more tensors in its encoder.
func pairFolder(more ...string) folder {
	text := fixtures()["linear"]
	files := text.folder()
	shapes := map[string][]int{connectorPart + "modality_projection.proj.weight": {64, 64}, encoderPart + "embeddings.position_embedding.weight": {16, 16}}
	for name, shape := range text.shapes() {
		shapes[strings.Replace(name, "model.", textPart, 1)] = shape
	}
	parts := map[string][]int{"embeddings.patch_embedding": {16, 3, 4, 4}, "post_layernorm": {16}}
	for name, shape := range map[string][]int{"layer_norm1": {16}, "layer_norm2": {16}, "mlp.fc1": {24, 16}, "mlp.fc2": {16, 24},
		"self_attn.q_proj": {16, 16}, "self_attn.k_proj": {16, 16}, "self_attn.v_proj": {16, 16}, "self_attn.out_proj": {16, 16}} {
		parts["encoder.layers.0."+name] = shape
	}
	for _, name := range more {
		parts[name] = []int{16}
	}
	for name, shape := range parts {
		shapes[encoderPart+name+".weight"], shapes[encoderPart+name+".bias"] = shape, shape[:1]
	}
	files[singleFile] = safetensors("BF16", shapes)
	files[configFile] = `{"model_type": "idefics3", "architectures": ["Idefics3ForConditionalGeneration"], "text_config": ` + files[configFile] +
		`, "vision_config": {"num_hidden_layers": 1, "hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "image_size": 16, "patch_size": 4}}`
	files["preprocessor_config.json"] = "\ufeff" + `{"image_mean": [0.5, 0.25, 0], "image_std": [1, 1, 1], "size": {"longest_edge": 32}}`
	files["chat_template.json"] = `{"chat_template": "for pictures"}`
	return files
}

func (f folder) encoder(t *testing.T) (string, error) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "mmproj.gguf")
	return out, Encoder(t.Context(), f.save(t, t.TempDir()), out, nil)
}

func TestAPairBecomesTwoFiles(t *testing.T) {
	files, plain := pairFolder(), fixtures()["linear"].folder()
	if !HasEncoder([]byte(files[configFile])) || HasEncoder([]byte(plain[configFile])) {
		t.Error("HasEncoder does not tell the pair from a plain model")
	}
	model, _ := files.converted(t)
	want, _ := plain.converted(t)
	sameName := func(a, b gguf.Tensor) bool { return a.Name == b.Name }
	if template, _ := model.String("tokenizer.chat_template"); template != "for pictures" || !slices.EqualFunc(model.Tensors, want.Tensors, sameName) {
		t.Errorf("got the template %q and %d tensors, want the processor's and the %d of a plain model", template, len(model.Tensors), len(want.Tensors))
	}
	path, err := files.encoder(t)
	if err != nil {
		t.Fatal(err)
	}
	if file, err := vision.Open(path); err != nil || file.RowWidth() != 64 {
		t.Errorf("got %+v and %v, want an encoder with rows of 64", file, err)
	}
}

func TestEncodersThatDoNotConvert(t *testing.T) {
	for says, change := range map[string]func(folder){
		"no preprocessor_config.json":   func(f folder) { delete(f, "preprocessor_config.json") },
		"image_std":                     edit("preprocessor_config.json", "[1, 1, 1]", "[1, 0, 1]"),
		"text_config":                   edit(configFile, `"llama"`, `"idefics3"`),
		"a size of the picture encoder": edit(configFile, `"patch_size": 4`, `"patch_size": 0`),
		`"relu"`:                        edit(configFile, `"patch_size": 4`, `"patch_size": 4, "hidden_act": "relu"`),
		"has the shape":                 edit(configFile, `"image_size": 16`, `"image_size": 32`),
		"pre_layernorm":                 put(singleFile, pairFolder("pre_layernorm")[singleFile]),
		"no picture encoder":            put(configFile, fixtures()["linear"].folder()[configFile]),
	} {
		files := pairFolder()
		change(files)
		_, err := files.encoder(t)
		if _, ok := errors.AsType[*fault.Error](err); !ok || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want a fault that says %q", err, says)
		}
	}
}
