package convert

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// recipe is what sentence-transformers does around the model to get a text's vector.
type recipe struct {
	gguf.Embedding
	lowers bool // the text is put in lower case before the tokenizer sees it
}

// module is an entry of modules.json.
type module struct {
	Path string `json:"path"`
	Type string `json:"type"` // a class, with its Python package
}

// poolingConfig is the config.json of a Pooling module. Newer files name the mode, and older ones have a flag for each.
type poolingConfig struct {
	Mode     string `json:"pooling_mode"`
	First    bool   `json:"pooling_mode_cls_token"`
	Mean     bool   `json:"pooling_mode_mean_tokens"`
	Last     bool   `json:"pooling_mode_lasttoken"`
	Max      bool   `json:"pooling_mode_max_tokens"`
	MeanSqrt bool   `json:"pooling_mode_mean_sqrt_len_tokens"`
	Weighted bool   `json:"pooling_mode_weightedmean_tokens"`
}

func readRecipe(dir string, c config) (r recipe, err error) {
	poolingDir, normalized, err := readModules(dir)
	if err != nil {
		return r, err
	}
	r.Normalized = normalized
	if r.Pooling, err = readPooling(filepath.Join(dir, poolingDir, configFile)); err != nil {
		return r, err
	}
	var files struct {
		MaxTokens int64  `json:"max_seq_length"`
		Lowers    bool   `json:"do_lower_case"`
		Prompt    string `json:"default_prompt_name"`

		Prompts map[string]string `json:"prompts"`
	}
	var tokenizer struct {
		MaxTokens float64 `json:"model_max_length"` // 1e30 stands for no limit
	}
	if err := cmp.Or(
		optional(readJSON(filepath.Join(dir, "sentence_bert_config.json"), &files)),
		optional(readJSON(filepath.Join(dir, "config_sentence_transformers.json"), &files)),
		optional(readJSON(filepath.Join(dir, "tokenizer_config.json"), &tokenizer)),
	); err != nil {
		return r, err
	}
	if prompt := files.Prompts[files.Prompt]; prompt != "" {
		return r, fault.New(fault.Unsupported, "The model puts the prompt %.100q before every text, which Shale cannot convert.", prompt).Fix(chooseEmbedder)
	}
	r.lowers = files.Lowers
	r.MaxTokens = int(min(cmp.Or(float64(files.MaxTokens), tokenizer.MaxTokens, float64(c.Context)), float64(c.Context)))
	if r.MaxTokens < 3 { // [CLS], a word and [SEP]
		return r, impossible(filepath.Join(dir, "sentence_bert_config.json"), "max_seq_length")
	}
	return r, nil
}

// readModules takes a model, its pooling and perhaps a normalization. Any other step would change the vectors.
func readModules(dir string) (poolingDir string, normalized bool, err error) {
	var modules []module
	path := filepath.Join(dir, "modules.json")
	err = readJSON(path, &modules)
	if errors.Is(err, fault.NotFound) {
		return "", false, fault.New(fault.Unsupported, "The model has no modules.json, so nothing says how to make a text's vector with it.").Fix(chooseEmbedder)
	}
	if err != nil {
		return "", false, err
	}
	var steps []string
	for _, m := range modules {
		steps = append(steps, m.Type[strings.LastIndex(m.Type, ".")+1:])
	}
	normalized = slices.Equal(steps, []string{"Transformer", "Pooling", "Normalize"})
	if !normalized && !slices.Equal(steps, []string{"Transformer", "Pooling"}) {
		return "", false, fault.New(fault.Unsupported, "The model has the steps %.200q, and Shale converts only Transformer, Pooling and Normalize.",
			strings.Join(steps, ", ")).Fix(chooseEmbedder)
	}
	if !filepath.IsLocal(modules[1].Path) {
		return "", false, impossible(path, "the path of Pooling")
	}
	return modules[1].Path, normalized, nil
}

func readPooling(path string) (gguf.Pooling, error) {
	var p poolingConfig
	if err := readJSON(path, &p); err != nil {
		return 0, err
	}
	var modes []string
	for mode, set := range map[string]bool{
		"cls": p.First, "mean": p.Mean, "lasttoken": p.Last, "max": p.Max, "mean_sqrt_len_tokens": p.MeanSqrt, "weightedmean": p.Weighted,
	} {
		if set {
			modes = append(modes, mode)
		}
	}
	slices.Sort(modes)
	mode := cmp.Or(p.Mode, strings.Join(modes, " and "), "nothing")
	pooling, ok := map[string]gguf.Pooling{"mean": gguf.PoolMean, "cls": gguf.PoolFirst, "lasttoken": gguf.PoolLast}[mode]
	if !ok {
		return 0, fault.New(fault.Unsupported, "The model pools by %.100s, and Shale converts only mean, cls and lasttoken.", mode).Fix(chooseEmbedder)
	}
	return pooling, nil
}
