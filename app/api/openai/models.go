package openai

import (
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// modelList serves Anthropic's clients too, which page through the same route.
type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
	// Codex fails on a list without this. An entry would replace its instructions, so there is none.
	Models  [0]struct{} `json:"models"`
	HasMore bool        `json:"has_more"`
}

// model gives its name and its context's size under each of the names that clients look for.
type model struct {
	ID          string    `json:"id"`
	Object      string    `json:"object"`
	Type        string    `json:"type"`
	DisplayName string    `json:"display_name"`
	Created     int64     `json:"created"`
	CreatedAt   time.Time `json:"created_at"`
	OwnedBy     string    `json:"owned_by"`
	Status      struct {
		Value string `json:"value"`
	} `json:"status"`
	Architecture struct {
		Input  []string `json:"input_modalities"`
		Output []string `json:"output_modalities"`
	} `json:"architecture"`
	Aliases          [0]string `json:"aliases"`
	ContextLength    int       `json:"context_length,omitzero"`
	MaxModelLen      int       `json:"max_model_len,omitzero"`
	MaxContextLength int       `json:"max_context_length,omitzero"`
	MaxInputTokens   int       `json:"max_input_tokens,omitzero"`
	Limit            struct {
		Context int `json:"context"`
		Output  int `json:"output"`
	} `json:"limit,omitzero"`
	Meta struct {
		ContextTokens int `json:"n_ctx"`
	} `json:"meta,omitzero"`
}

// Chooser is the part of api.Backend that knows which model is on offer.
type Chooser interface {
	Stats() engine.Stats
	Standby() (id string, contextTokens int)
}

// Models lists the one model that requests get, loaded or not.
type Models struct {
	source  Chooser
	created time.Time
}

// NewModels gives the present as the time at which every model was created.
func NewModels(source Chooser) Models { return Models{source, time.Now().UTC().Truncate(time.Second)} }

// List answers with that model, or an empty list.
func (m Models) List(w http.ResponseWriter, _ *http.Request) {
	list := modelList{Object: "list", Data: []model{}}
	if offered := m.offered(); offered.ID != "" {
		list.Data = append(list.Data, offered)
	}
	wire.WriteJSON(w, http.StatusOK, list)
}

// Describe answers with the model that the route's {id} names.
func (m Models) Describe(w http.ResponseWriter, r *http.Request) error {
	offered := m.offered()
	if id := r.PathValue("id"); id != offered.ID {
		return wire.NoSuchModel(id)
	}
	wire.WriteJSON(w, http.StatusOK, offered)
	return nil
}

func (m Models) offered() model {
	stats := m.source.Stats()
	id, tokens := wire.Offered(stats, m.source.Standby)
	out := model{
		ID: id, Object: "model", Type: "model", DisplayName: id, Created: m.created.Unix(), CreatedAt: m.created, OwnedBy: "shale",
		ContextLength: tokens, MaxModelLen: tokens, MaxContextLength: tokens, MaxInputTokens: tokens,
	}
	out.Limit.Context, out.Limit.Output, out.Meta.ContextTokens = tokens, tokens, tokens
	if out.Status.Value = "unloaded"; wire.Loaded(stats) {
		out.Status.Value = "loaded"
	}
	out.Architecture.Input, out.Architecture.Output = []string{"text"}, []string{"text"}
	if stats.TakesPictures() {
		out.Architecture.Input = append(out.Architecture.Input, "image")
	}
	return out
}
