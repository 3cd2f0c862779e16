package compat

import (
	"net/http"

	"shale/app/api/internal/wire"
)

type healthReply struct {
	Status     string  `json:"status"`
	Error      string  `json:"error,omitempty"`
	Service    string  `json:"service"`
	Model      *string `json:"model"`
	Family     *string `json:"family"`
	MaxContext *int    `json:"max_context"`
	Loaded     bool    `json:"loaded"`
	Images     bool    `json:"images"`
	APIKey     bool    `json:"api_key"`
	// ImageGeneration is never true; scripts for Strata read it.
	ImageGeneration bool `json:"image_generation"`
}

// Health answers 200 whenever the server is up, with or without a model. Its status says whether something is wrong.
// It reads snapshots only, so it answers whatever a disk or a driver is doing.
func Health(b Pool, keyed func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		stats := b.Stats()
		offered := b.Default()
		reply := healthReply{
			Status:     "ok",
			Service:    "shale",
			Model:      wire.Known(offered.Name),
			Family:     wire.Known(stats.Model.Architecture),
			MaxContext: wire.Known(offered.ContextTokens),
			Loaded:     stats.Loaded(),
			Images:     stats.TakesPictures(),
			APIKey:     keyed(),
		}
		if err := stats.Trouble(); err != nil {
			reply.Status = "unavailable"
			if !reply.APIKey { // the route is open to all, and a cause may name the user's files
				reply.Error = err.Error()
			}
		}
		wire.WriteJSON(w, http.StatusOK, reply)
	}
}
