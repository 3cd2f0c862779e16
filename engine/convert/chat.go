package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// tokenizerConfig is tokenizer_config.json. special_tokens_map.json has the same form.
type tokenizerConfig struct {
	BOS      tokenText            `json:"bos_token"`
	EOS      tokenText            `json:"eos_token"`
	AddBOS   *bool                `json:"add_bos_token"`
	Added    map[int64]addedToken `json:"added_tokens_decoder"`
	Template template             `json:"chat_template"`
}

// tokenText is written as a string, or as an object with the string in it.
type tokenText string

func (t *tokenText) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var token addedToken
	err := json.Unmarshal(data, &token)
	*t = tokenText(token.Content)
	return err
}

// template is written as a string, or as a list of named ones, of which "default" is for chat.
type template string

func (t *template) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var list []struct{ Name, Template string }
	err := json.Unmarshal(data, &list)
	for i, named := range list {
		if i == 0 || named.Name == "default" {
			*t = template(named.Template)
		}
	}
	return err
}

// generation is generation_config.json.
type generation struct {
	Temperature *float32 `json:"temperature"`
	TopP        *float32 `json:"top_p"`
	MinP        *float32 `json:"min_p"`
	Repeat      *float32 `json:"repetition_penalty"`
	TopK        *int32   `json:"top_k"`
	EOS         tokenIDs `json:"eos_token_id"`
}

// describeText stores all that a chat needs besides weights: tokenizer, template, end tokens and sampling.
func describeText(m *gguf.Metadata, dir string, c config) error {
	var (
		t        tokenizer
		settings tokenizerConfig
		g        generation
		path     = filepath.Join(dir, "tokenizer.json")
	)
	if err := cmp.Or(
		readJSON(path, &t),
		optional(readJSON(filepath.Join(dir, "special_tokens_map.json"), &settings)),
		optional(readJSON(filepath.Join(dir, "tokenizer_config.json"), &settings)),
		optional(readJSON(filepath.Join(dir, "generation_config.json"), &g)),
		optional(readJSON(filepath.Join(dir, "chat_template.json"), &settings)),
		readTemplate(filepath.Join(dir, "chat_template.jinja"), &settings.Template),
	); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(settings.Added)) {
		token := settings.Added[id]
		token.ID = id
		t.Added = append(t.Added, token)
	}
	v, err := t.describe(m, path, c.Vocabulary)
	if err != nil {
		return err
	}
	leading := t.leadingToken()
	openers := v.findIDs(cmp.Or(leading, string(settings.BOS)), c.BOS)
	setRoles(m, openers, "bos")
	rules := t.textRules()
	rules.MoreEnds = setRoles(m, v.findIDs(string(settings.EOS), slices.Concat(g.EOS, c.EOS)), "eos", "eot", "eom")
	m.SetTextRules(rules)
	addBOS := leading != ""
	if settings.AddBOS != nil {
		addBOS = *settings.AddBOS
	}
	gguf.Set(m, "tokenizer.ggml.add_bos_token", addBOS && len(openers) > 0)
	if settings.Template != "" {
		gguf.Set(m, "tokenizer.chat_template", string(settings.Template))
	}
	g.describe(m)
	return nil
}

// readTemplate replaces t if the model has a template file.
func readTemplate(path string, t *template) error {
	data, err := readFile(path)
	if errors.Is(err, fault.NotFound) {
		return nil
	}
	if err == nil {
		data, err = plainText(path, data)
	}
	*t = cmp.Or(template(data), *t)
	return err
}

// findIDs lists the named token and then the numbered ones, as far as the vocabulary has them.
func (v vocabulary) findIDs(named string, numbered []int64) (ids []int32) {
	if id, ok := v.ids[named]; ok {
		ids = append(ids, int32(id))
	}
	for _, id := range numbered {
		if id >= 0 && id < int64(len(v.tokens)) && !slices.Contains(ids, int32(id)) {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// setRoles gives the roles to the tokens in order, and returns the tokens that are left.
func setRoles(m *gguf.Metadata, ids []int32, roles ...string) (rest []int32) {
	n := min(len(ids), len(roles))
	for i := range n {
		gguf.Set(m, "tokenizer.ggml."+roles[i]+"_token_id", uint32(ids[i]))
	}
	return ids[n:]
}

func (g generation) describe(m *gguf.Metadata) {
	setSampling(m, "temp", g.Temperature)
	setSampling(m, "top_k", g.TopK)
	setSampling(m, "top_p", g.TopP)
	setSampling(m, "min_p", g.MinP)
	setSampling(m, "penalty_repeat", g.Repeat)
}

func setSampling[T int32 | float32](m *gguf.Metadata, key string, v *T) {
	if v != nil {
		gguf.Set(m, "general.sampling."+key, *v)
	}
}
