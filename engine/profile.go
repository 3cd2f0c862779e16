package engine

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"shale/internal/record"
)

const profileVersion = 1

// profile is how often a model's experts were routed to in earlier runs. It only decides what the cache starts with,
// so one that is damaged, or of a later version, is passed over.
type profile struct {
	Routes []uint32 `json:"routes"` // by layer*experts + expert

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

func readProfile(dir, modelPath string) profile {
	path := storedPath(dir, modelPath, "", "")
	p, _ := record.Read[profile](path, profileVersion)
	p.path = path
	return p
}

// save adds a run's counts to half of the earlier ones, so that the profile follows how the model is used.
func (p profile) save(routes []uint32) error {
	if len(p.Routes) == len(routes) {
		for i, n := range p.Routes {
			routes[i] += n / 2
		}
	}
	if p.path == "" {
		return nil
	}
	return record.Write(p.path, profileVersion, profile{Routes: routes}, 0o600)
}

// warmExperts fills a new model's expert cache from its profile.
func (m *Model) warmExperts() {
	if m.runner.Tier != nil {
		m.runner.Tier.Warm(readProfile(m.config.ProfileDir, m.info.Path).Routes)
	}
}

// saveProfile runs on the scheduler's goroutine, before the model is freed.
func (m *Model) saveProfile() {
	if m.runner.Tier == nil {
		return
	}
	routes, _ := m.runner.Tier.Heat()
	if err := readProfile(m.config.ProfileDir, m.info.Path).save(routes); err != nil {
		slog.Warn("the expert profile was not saved", "error", err)
	}
}
