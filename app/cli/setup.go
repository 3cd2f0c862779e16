package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/terminal"
	"shale/engine/gguf"
	"shale/installer/download"
	"shale/installer/settings"
	"shale/internal/fault"
)

// installed is what `shale setup --json` prints.
type installed struct {
	Runtime string `json:"runtime"`
	Model   string `json:"model,omitempty"`
	MMProj  string `json:"mmproj,omitempty"`
}

// setupFlags are the flags of `shale setup`.
type setupFlags struct {
	choices               settings.Overrides
	archive, strata, only string
	yes, ask, asJSON      bool
}

func setupCommand() *cobra.Command {
	f := setupFlags{choices: settings.Overrides{}}
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Choose cards and a model, download and test them, and save the choices",
		Long: "Choose cards and a model, download and test them, and save the choices. It asks in a terminal; --yes asks nothing.\n" +
			"With only --model, --print, --json or --runtime-archive, or with no terminal, it just downloads and saves nothing.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.only != "" && f.only != "runtime" && (f.only != "model" && f.only != "mmproj" || f.choices["model"] == "" && !f.guided(cmd)) {
				return fault.New(fault.Invalid, "--print %s has nothing to print.", f.only).Fix("Use --print runtime, or --print model or mmproj with --model.")
			}
			got, err := f.run(cmd)
			if err != nil || got.Runtime == "" {
				return err
			}
			return f.print(cmd.OutOrStdout(), got)
		},
	}
	flags := cmd.Flags()
	addModelFlags(flags, f.choices)
	flags.BoolVarP(&f.yes, "yes", "y", false, "take the stored choices, the flags or else the recommendation, without asking")
	flags.BoolVar(&f.ask, "ask", false, "ask, even without a terminal or with --model")
	flags.StringVar(&f.strata, "import", "", "start from this strata-*.json of Strata, and use its model files in place")
	flags.StringVar(&f.archive, "runtime-archive", "", "install the runtime from this archive instead of downloading it")
	flags.StringVar(&f.only, "print", "", "print only one path: runtime, model or mmproj")
	flags.BoolVar(&f.asJSON, "json", false, "print the paths as JSON")
	cmd.MarkFlagsMutuallyExclusive("print", "json")
	cmd.MarkFlagsMutuallyExclusive("yes", "ask")
	cmd.MarkFlagsMutuallyExclusive("import", "model")
	return cmd
}

// guided tells a whole setup from a script's plain download.
func (f setupFlags) guided(cmd *cobra.Command) bool {
	for key := range f.choices {
		if key != "model" && key != "downloads.speed_cap" {
			return true // a choice that only a whole setup can keep
		}
	}
	plain := f.choices["model"] != "" || f.archive != "" || f.only != "" || f.asJSON
	return f.yes || f.ask || f.strata != "" || !plain && terminal.IsTerminal(cmd.InOrStdin())
}

func (f setupFlags) run(cmd *cobra.Command) (got installed, err error) {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	guided := f.guided(cmd)
	if guided && !f.yes && !f.ask && !terminal.IsTerminal(cmd.InOrStdin()) {
		return got, fault.New(fault.Invalid, "There is no terminal to ask in.").Fix("Add --yes to go on without questions.")
	}
	var o app.Options
	if !guided { // else the flags are choices to save
		o.Flags = f.choices
	}
	a, err := app.Open(o)
	if err != nil {
		return got, err
	}
	defer a.Close()
	if !guided { // else a broken file ends the setup
		terminal.ReportSettings(stderr, a.Settings)
	}
	line := terminal.NewLine(stderr)
	defer line.Clear()
	if f.archive != "" {
		if got.Runtime, err = a.Store.Runtimes.InstallArchive(ctx, f.archive, line.Tracker()); err != nil {
			return got, err
		}
		line.Clear()
	}
	if guided {
		return newTerminalSetup(a, f, cmd.InOrStdin(), stderr).run(ctx)
	}
	return justDownload(ctx, a, got.Runtime, f.choices["model"], line.Tracker())
}

// justDownload gets the runtime, unless it is given, and the model, if one is named.
func justDownload(ctx context.Context, a *app.App, runtimeDir, model string, t *download.Tracker) (got installed, err error) {
	got.Runtime = runtimeDir
	if runtimeDir == "" {
		got.Runtime, err = a.Store.Runtimes.Get(ctx, t)
	}
	if err != nil || model == "" {
		return got, err
	}
	files, err := a.Setup.Download(ctx, model, t)
	if err != nil {
		return got, err
	}
	got.Model = files.Path
	got.MMProj = files.Encoder
	_, err = gguf.Open(files.Path)
	return got, err
}

func (f setupFlags) print(out io.Writer, got installed) error {
	switch {
	case f.asJSON:
		return printJSON(out, got)
	case f.only == "runtime":
		fmt.Fprintln(out, got.Runtime)
	case f.only == "model":
		fmt.Fprintln(out, got.Model)
	case f.only == "mmproj" && got.MMProj == "":
		return fault.New(fault.Invalid, "The model has no picture encoder to print.").Fix("Choose one that reads pictures, such as starter-vision.")
	case f.only == "mmproj":
		fmt.Fprintln(out, got.MMProj)
	case got.Model == "":
		fmt.Fprintf(out, "The runtime is in %s\n", got.Runtime)
	default:
		fmt.Fprintf(out, "The runtime is in %s\nThe model is %s\n", got.Runtime, got.Model)
	}
	return nil
}
