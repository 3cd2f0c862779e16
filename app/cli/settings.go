package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/terminal"
	"shale/installer/settings"
)

func settingsCommand() *cobra.Command {
	var (
		asJSON bool
		model  string
	)
	cmd := &cobra.Command{
		Use:   "settings [KEY [VALUE]]",
		Short: "Show the stored settings, or change one",
		Long:  "Show the stored settings, or one of them, or change one. An empty VALUE restores the default.",
		Args:  cobra.MaximumNArgs(2),

		ValidArgsFunction: firstArgument(cobra.FixedCompletions(settings.Keys(), cobra.ShellCompDirectiveNoFileComp)),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := app.Open(app.Options{})
			if err != nil {
				return err
			}
			defer a.Close()
			if err := a.Settings.SettingsErr(); err != nil {
				return err
			}
			terminal.ReportSettings(cmd.ErrOrStderr(), a.Settings)
			shown := a.Settings.Settings()
			if model != "" {
				if model, err = a.Setup.Normalize(cmd.Context(), "model", model); err != nil {
					return err
				}
				shown = a.Library.Settings(model)
				shown.API = a.Settings.Settings().API // as stored, without the environment
			}
			if model != "" && len(args) > 0 {
				args[0] = fullKey(args[0])
			}
			switch len(args) {
			case 0:
				return printSettings(cmd.OutOrStdout(), shown, a.Settings.SettingsPath(), asJSON)
			case 1:
				return printSetting(cmd.OutOrStdout(), shown, args[0])
			}
			return setSetting(cmd.Context(), a, model, strings.ToLower(args[0]), args[1])
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print all settings as JSON")
	cmd.Flags().StringVar(&model, "model", "", "show or change the settings of this model alone")
	return cmd
}

// fullKey takes a key as it stands among a model's own settings, without "engine.".
func fullKey(key string) string {
	if full := "engine." + strings.ToLower(key); slices.Contains(settings.Keys(), full) {
		return full
	}
	return key
}

// setSetting changes the default, or with a model that one's own value.
func setSetting(ctx context.Context, a *app.App, model, key, text string) error {
	text, err := a.Setup.Normalize(ctx, key, text)
	switch {
	case err != nil:
		return err
	case model != "" && strings.TrimSpace(text) == "":
		return a.Setup.ChangeSettings(func(to *settings.Settings) error { return to.Inherit(model, key) })
	case model != "":
		return a.Setup.SetModelSetting(model, key, text)
	}
	if err := a.Setup.SetSetting(key, text); err != nil || key != "start_at_login" {
		return err
	}
	return a.Setup.FollowLogin()
}

func printSetting(w io.Writer, s settings.Settings, key string) error {
	if err := new(settings.Settings).Set(key, ""); err != nil {
		return err
	}
	fmt.Fprintln(w, s.Get(key))
	return nil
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
	for _, model := range slices.Sorted(maps.Keys(s.Models)) {
		fmt.Fprintf(w, "\nOnly for %s:\n", model)
		for _, name := range slices.Sorted(maps.Keys(s.Models[model])) {
			fmt.Fprintf(w, "  %-21s %s\n", name, cmp.Or(s.Models[model][name], "auto"))
		}
	}
	return nil
}
