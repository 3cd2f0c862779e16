package setup

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"shale/engine/gguf"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
)

// SetSetting checks and saves one value as a person types it. settings.Keys lists the keys. The engine's settings count
// from the next load.
func (s *Setup) SetSetting(key, text string) error {
	return s.ChangeSettings(func(to *settings.Settings) error { return to.SetDefault(key, text) })
}

// SetModelSetting is SetSetting for one model alone.
func (s *Setup) SetModelSetting(model, key, text string) error {
	return s.ChangeSettings(func(to *settings.Settings) error { return to.SetOwn(model, key, text) })
}

// ChangeSettings saves a change, unless it is out of range, and applies it.
func (s *Setup) ChangeSettings(change func(*settings.Settings) error) error {
	if err := s.settings.Change(change); err != nil {
		return err
	}
	s.library.Changed()
	return s.ApplySettings()
}

// ApplySettings takes up the settings that hold at once, whoever has changed them. Turning a budget of the prompt cache
// off empties the cache.
func (s *Setup) ApplySettings() error {
	now := s.settings.InEffect()
	s.library.Store()
	s.pool.FollowSettings()
	s.pool.SetIdleTime(now.IdleTime())
	return s.pool.Prompts().SetBudgets(int64(now.PromptCache.RAMBytes), int64(now.PromptCache.DiskBytes))
}

// Normalize returns a typed value as it is to be stored: paths so that they hold in any folder, models by their ids and
// cards by their addresses. It refuses what no load could use.
func (s *Setup) Normalize(ctx context.Context, key, text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return text, nil
	}
	switch key {
	case "model":
		d, err := s.describe(ctx, text)
		return d.ID, err
	case "mmproj", "engine.draft_model":
		path := installer.TypedPath(text)
		_, err := gguf.Open(path)
		return path, err
	case "downloads.folder":
		path := installer.TypedPath(text)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return "", fault.New(fault.Invalid, "%s is a file.", path).Fix("Give a folder for the downloads.")
		}
		return path, nil
	case "engine.gpus", "engine.vision_gpu":
		var typed settings.Settings
		if err := typed.Set(key, text); err != nil {
			return "", err
		}
		o, err := s.Survey(ctx).ResolveOptions(typed.Engine)
		return cmp.Or(o.VisionCard, strings.Join(o.Cards, ",")), err
	case "model_folders":
		return strings.Join(typedFolders(text), string(filepath.ListSeparator)), nil
	}
	return text, nil
}

// typedFolders parts a list as in PATH, and also at each comma that is no part of an existing folder's name.
func typedFolders(text string) (folders []string) {
	for _, listed := range filepath.SplitList(text) {
		parts := strings.Split(listed, ",")
		for len(parts) > 0 {
			n := len(parts)
			for ; n > 1; n-- {
				if _, err := os.Stat(installer.TypedPath(strings.Join(parts[:n], ","))); err == nil {
					break
				}
			}
			if folder := strings.Join(parts[:n], ","); strings.TrimSpace(folder) != "" {
				folders = append(folders, installer.TypedPath(folder))
			}
			parts = parts[n:]
		}
	}
	return folders
}

// describe takes any name of a model, and checks the header of one that is on the disk.
func (s *Setup) describe(ctx context.Context, name string) (installer.Details, error) {
	d, err := s.library.Store().Describe(ctx, s.library.Resolve(name))
	if err == nil && d.Installed {
		_, err = gguf.Open(d.Path)
	}
	return d, err
}
