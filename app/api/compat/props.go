package compat

import (
	"path/filepath"
	"strings"

	"shale/engine"
)

// wakes reports whether a request finds the model there even after an unload.
func wakes(s engine.Stats) bool { return s.Loaded() || s.Suspended }

// props is the reply of /props, which clients of llama.cpp's server read for the size of the context.
type props struct {
	Defaults struct {
		ContextTokens count `json:"n_ctx"`
	} `json:"default_generation_settings"`
	TotalSlots int  `json:"total_slots"`
	ModelAlias text `json:"model_alias"`
	ModelPath  text `json:"model_path"`
	Modalities struct {
		Vision bool `json:"vision"`
	} `json:"modalities"`
	ModelsAutoload bool   `json:"models_autoload"`
	IsSleeping     bool   `json:"is_sleeping"`
	BuildInfo      string `json:"build_info"`
}

func (r *Reporter) props() props {
	s := r.source.Stats()
	_, file := filepath.Split(s.Model.Path) // the user's folders are not for API clients
	p := props{
		TotalSlots: slotCount(s), ModelsAutoload: wakes(s), ModelAlias: set(s.Model.ID), ModelPath: set(file), IsSleeping: !s.Loaded(),
		BuildInfo: strings.TrimSpace("Shale " + r.version),
	}
	p.Defaults.ContextTokens = set(s.Model.ContextTokens)
	p.Modalities.Vision = s.TakesPictures()
	return p
}
