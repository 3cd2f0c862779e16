package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"shale/internal/atomicfile"
)

const profileVersion = 1

// profile is how often a model's experts were routed to in earlier runs. It only decides what the cache starts with,
// so one that is damaged, or of a later version, is passed over.
type profile struct {
	Version int      `json:"version"`
	Routes  []uint32 `json:"routes"` // by layer*experts + expert

	path string // empty if there is nowhere to keep it
}

// storedPath names a file about a model by the model's name and size, which survive a move to another folder.
// It is empty without a folder.
func storedPath(dir, modelPath, prefix, setting string) string {
	file, err := os.Stat(modelPath)
	if dir == "" || err != nil {
		return ""
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s %d%s", file.Name(), file.Size(), setting))
	return filepath.Join(dir, fmt.Sprintf("%s%x.json", prefix, key[:8]))
}

// versioned is what every stored file has.
type versioned struct {
	Version int `json:"version"`
}

func readStored[T profile | calibration | versioned](path string, into *T) bool {
	text, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(text, into) == nil
}

// writeStored leaves a file of a later version alone.
func writeStored[T profile | calibration](path string, version int, value T) error {
	var there versioned
	if path == "" || readStored(path, &there) && there.Version > version {
		return nil
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, text, 0o600)
}

func readProfile(dir, modelPath string) profile {
	p := profile{path: storedPath(dir, modelPath, "", "")}
	if !readStored(p.path, &p) || p.Version != profileVersion {
		return profile{path: p.path}
	}
	return p
}

// save adds a run's counts to half of the earlier ones, so that the profile follows how the model is used.
func (p profile) save(routes []uint32) error {
	if len(p.Routes) == len(routes) {
		for i, n := range p.Routes {
			routes[i] += n / 2
		}
	}
	return writeStored(p.path, profileVersion, profile{Version: profileVersion, Routes: routes})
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
