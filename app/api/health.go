package api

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

func isHealth(route string) bool { return route == "/health" || route == "/api/health" }

// health answers 200 whenever the server is up, with or without a model. Its status says whether something is wrong.
func health(b Backend, keyed func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		stats := b.Stats()
		id, tokens := wire.Offered(stats, b.Standby)
		reply := healthReply{
			Status:     "ok",
			Service:    "shale",
			Model:      wire.Known(id),
			Family:     wire.Known(stats.Model.Architecture),
			MaxContext: wire.Known(tokens),
			Loaded:     wire.Loaded(stats),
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
