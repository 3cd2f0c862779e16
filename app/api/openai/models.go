package openai

import (
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/app/models"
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

// Lister is the part of api.Backend that knows which models a request can name. models.Pool explains its methods.
type Lister interface {
	List() []models.Installed
	Describe(name string) (models.Installed, bool)
}

// Models lists the installed models, loaded or not.
type Models struct {
	source  Lister
	created time.Time
}

// NewModels gives the present as the time at which every model was created.
func NewModels(source Lister) Models { return Models{source, time.Now().UTC().Truncate(time.Second)} }

// List answers with all of them, the default first.
func (m Models) List(w http.ResponseWriter, _ *http.Request) {
	list := modelList{Object: "list", Data: []model{}}
	for _, installed := range m.source.List() {
		list.Data = append(list.Data, m.newModel(installed))
	}
	wire.WriteJSON(w, http.StatusOK, list)
}

// Describe answers with the model that the route's {id} names.
func (m Models) Describe(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	installed, found := m.source.Describe(id)
	if !found {
		return wire.NoSuchModel(id)
	}
	wire.WriteJSON(w, http.StatusOK, m.newModel(installed))
	return nil
}

func (m Models) newModel(in models.Installed) model {
	tokens := in.ContextTokens
	out := model{
		ID: in.Name, Object: "model", Type: "model", DisplayName: in.Name, Created: m.created.Unix(), CreatedAt: m.created, OwnedBy: "shale",
		ContextLength: tokens, MaxModelLen: tokens, MaxContextLength: tokens, MaxInputTokens: tokens,
	}
	out.Limit.Context = tokens
	out.Limit.Output = tokens
	out.Meta.ContextTokens = tokens
	out.Status.Value = "unloaded"
	if in.Loaded {
		out.Status.Value = "loaded"
	}
	out.Architecture.Input = []string{"text"}
	out.Architecture.Output = []string{"text"}
	if in.Embeds {
		out.Architecture.Output = []string{"embeddings"}
	}
	if in.TakesPictures {
		out.Architecture.Input = append(out.Architecture.Input, "image")
	}
	return out
}
