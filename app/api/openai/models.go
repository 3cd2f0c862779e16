package openai

import (
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
)

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

// model gives the context's size under each of the names that clients look for.
type model struct {
	ID            string      `json:"id"`
	Object        string      `json:"object"`
	Created       int64       `json:"created"`
	OwnedBy       string      `json:"owned_by"`
	Status        modelStatus `json:"status"`
	ContextLength int         `json:"context_length,omitzero"`
	MaxModelLen   int         `json:"max_model_len,omitzero"`
	Meta          modelMeta   `json:"meta,omitzero"`
}

type modelStatus struct {
	Value string `json:"value"`
}

type modelMeta struct {
	ContextTokens int `json:"n_ctx"`
}

// Models lists the model that the engine holds, if any.
func Models(b wire.Backend) http.HandlerFunc {
	started := time.Now()
	return func(w http.ResponseWriter, _ *http.Request) {
		list := modelList{Object: "list", Data: []model{}}
		if stats := b.Stats(); stats.Model.ID != "" {
			list.Data = append(list.Data, newModel(stats, started))
		}
		wire.WriteJSON(w, http.StatusOK, list)
	}
}

// Model describes the model that the route's {id} names.
func Model(b wire.Backend) http.HandlerFunc {
	started := time.Now()
	return func(w http.ResponseWriter, r *http.Request) {
		stats, id := b.Stats(), r.PathValue("id")
		if id != stats.Model.ID {
			WriteError(w, wire.Refuse(http.StatusNotFound, "model_not_found",
				"The model %q is not loaded. /v1/models lists the one that is.", id))
			return
		}
		wire.WriteJSON(w, http.StatusOK, newModel(stats, started))
	}
}

func newModel(stats engine.Stats, created time.Time) model {
	status := "unloaded"
	if wire.Loaded(stats) {
		status = "loaded"
	}
	tokens := stats.Model.ContextTokens
	return model{
		ID: stats.Model.ID, Object: "model", Created: created.Unix(), OwnedBy: "shale", Status: modelStatus{status},
		ContextLength: tokens, MaxModelLen: tokens, Meta: modelMeta{tokens},
	}
}
