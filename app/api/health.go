package api

import (
	"net/http"

	"shale/app/api/internal/wire"
)

type healthReply struct {
	Status     string  `json:"status"`
	Service    string  `json:"service"`
	Model      *string `json:"model"`
	MaxContext *int    `json:"max_context"`
	Loaded     bool    `json:"loaded"`
	Images     bool    `json:"images"`
	APIKey     bool    `json:"api_key"`
}

// health answers 200 whenever the server is up, with or without a model.
func health(b Backend, keyed bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		stats := b.Stats()
		wire.WriteJSON(w, http.StatusOK, healthReply{
			Status:     "ok",
			Service:    "shale",
			Model:      wire.Known(stats.Model.ID),
			MaxContext: wire.Known(stats.Model.ContextTokens),
			Loaded:     wire.Loaded(stats),
			APIKey:     keyed,
		})
	}
}
