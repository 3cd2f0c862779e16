package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
)

const profileVersion = 1

// profile is how often a model's experts were routed to in earlier runs. It only decides what the cache starts with,
// so one that is damaged, or of a later version, is passed over.
type profile struct {
	Version int      `json:"version"`
	Routes  []uint32 `json:"routes"` // by layer*experts + expert

	path string // empty if the profile must not be written
}

// readProfile finds a model's profile by its file's name and size, which survive a move to another folder.
func readProfile(dir, modelPath string) profile {
	file, err := os.Stat(modelPath)
	if dir == "" || err != nil {
		return profile{}
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s %d", file.Name(), file.Size()))
	path := filepath.Join(dir, fmt.Sprintf("%x.json", key[:8]))
	var p profile
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &p) != nil || p.Version < profileVersion {
		return profile{path: path}
	}
	if p.Version > profileVersion {
		return profile{}
	}
	p.path = path
	return p
}

// save adds a run's counts to half of the earlier ones, so that the profile follows how the model is used.
func (p profile) save(routes []uint32) error {
	if p.path == "" {
		return nil
	}
	if len(p.Routes) == len(routes) {
		for i, n := range p.Routes {
			routes[i] += n / 2
		}
	}
	text, err := json.Marshal(profile{Version: profileVersion, Routes: routes})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(p.path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.path, text, 0o600)
}

// warm fills a new model's expert cache from its profile.
func (e *Engine) warm(m *model) {
	if m.runner.Tier != nil {
		m.runner.Tier.Warm(readProfile(e.config.ProfileDir, m.info.Path).Routes)
	}
}

// remember stores a model's profile, unless it has answered nothing. The caller holds the turn.
func (e *Engine) remember(m *model) {
	if m.runner.Tier == nil || !m.answered {
		return
	}
	routes, _ := m.runner.Tier.Heat()
	if err := readProfile(e.config.ProfileDir, m.info.Path).save(routes); err != nil {
		slog.Warn("the expert profile was not saved", "error", err)
	}
}
