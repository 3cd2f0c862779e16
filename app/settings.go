package app

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"shale/engine/gguf"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
)

func settingsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "settings [KEY [VALUE]]",
		Short: "Show the stored settings, or change one",
		Long:  "Show the stored settings, or one of them, or change one. An empty VALUE restores the default.",
		Args:  cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := openService(nil, io.Discard)
			if err != nil {
				return err
			}
			defer s.Close()
			if err := s.SettingsErr(); err != nil {
				return err
			}
			reportUnknown(cmd.ErrOrStderr(), s.choices)
			switch len(args) {
			case 0:
				return printSettings(cmd.OutOrStdout(), s.Settings(), s.SettingsPath(), asJSON)
			case 1:
				if err := new(settings.Settings).Set(args[0], ""); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), s.Settings().Get(args[0]))
				return nil
			}
			return setSetting(cmd, s, strings.ToLower(args[0]), args[1])
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print all settings as JSON")
	return cmd
}

// setSetting stores paths so that they hold in any folder and cards by their addresses, and refuses what no load could use.
func setSetting(cmd *cobra.Command, s *service, key, text string) error {
	switch {
	case strings.TrimSpace(text) == "":
	case key == "model":
		d, err := s.store.Describe(cmd.Context(), text)
		if err == nil && d.Installed {
			_, err = gguf.Open(d.Path)
		}
		if err != nil {
			return err
		}
		return s.ChangeSettings(func(to *settings.Settings) { *to = to.For(d.ID) })
	case key == "mmproj" || key == "engine.draft_model":
		text = installer.TypedPath(text)
		if _, err := gguf.Open(text); err != nil {
			return err
		}
	case key == "downloads.folder":
		text = installer.TypedPath(text)
		if info, err := os.Stat(text); err == nil && !info.IsDir() {
			return fault.New(fault.Invalid, "%s is a file.", text).Fix("Give a folder for the downloads.")
		}
	case key == "engine.gpus" || key == "engine.vision_gpu":
		var typed settings.Settings
		if err := typed.Set(key, text); err != nil {
			return err
		}
		cards, err := resolveCards(typed.Engine, s.survey(cmd.Context(), surveyLife))
		if err != nil {
			return err
		}
		text = cmp.Or(cards.VisionCard, strings.Join(cards.Cards, ","))
	case key == "model_folders":
		folders := filepath.SplitList(text)
		for i, folder := range folders {
			folders[i] = installer.TypedPath(folder)
		}
		text = strings.Join(folders, string(filepath.ListSeparator))
	}
	if err := s.SetSetting(key, text); err != nil || key != "start_at_login" {
		return err
	}
	return s.followLogin()
}

// reportUnknown names the keys of the settings file that Shale passes over.
func reportUnknown(w io.Writer, c *choices) {
	if unknown := c.UnknownSettings(); len(unknown) > 0 {
		fmt.Fprintf(w, "Shale passes over a part of %s.\n%s\n", c.SettingsPath(), strings.Join(unknown, "\n"))
	}
}

// printSettings hides the API's key, since such lists get pasted into forums.
func printSettings(w io.Writer, s settings.Settings, path string, asJSON bool) error {
	if s.API.Key != "" {
		s.API.Key = "(hidden)"
	}
	if asJSON {
		return printJSON(w, s)
	}
	fmt.Fprintln(w, path)
	for _, key := range settings.Keys() {
		fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("%-23s %s", key, strings.ReplaceAll(s.Get(key), "\n", " "))))
	}
	return nil
}
