package app

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"shale/engine"
	"shale/engine/gguf"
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
	choices               overrides
	archive, strata, only string
	yes, ask, asJSON      bool
}

func setupCommand() *cobra.Command {
	f := setupFlags{choices: overrides{}}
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
	f.choices.addModel(flags)
	f.choices.addLoad(flags)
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
	return f.yes || f.ask || f.strata != "" || !plain && isTerminal(cmd.InOrStdin())
}

func (f setupFlags) run(cmd *cobra.Command) (got installed, err error) {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	guided := f.guided(cmd)
	if guided && !f.yes && !f.ask && !isTerminal(cmd.InOrStdin()) {
		return got, fault.New(fault.Invalid, "There is no terminal to ask in.").Fix("Add --yes to go on without questions.")
	}
	forThisRun, warnings := f.choices, stderr
	if guided {
		forThisRun, warnings = nil, io.Discard // the flags are choices to save, and a broken file ends the setup
	}
	s, err := openService(forThisRun, warnings)
	if err != nil {
		return got, err
	}
	defer s.Close()
	line := s.progressLine(stderr)
	defer line.clear()
	if f.archive != "" {
		if got.Runtime, err = s.store.Runtimes.InstallArchive(ctx, f.archive, steps(line.show)); err != nil {
			return got, err
		}
		line.clear()
	}
	if guided {
		return newInterview(s, f, cmd.InOrStdin(), stderr).run(ctx)
	}
	return s.download(ctx, got.Runtime, f.choices["model"], line.show)
}

// download gets the runtime, unless it is given, and the model, if one is named.
func (s *service) download(ctx context.Context, runtime, model string, progress func(engine.Progress)) (got installed, err error) {
	if got.Runtime = runtime; runtime == "" {
		got.Runtime, err = s.store.Runtimes.Get(ctx, s.track(progress))
	}
	if err != nil || model == "" {
		return got, err
	}
	local, err := fetchModel(ctx, s.store, model, s.track(progress))
	if err != nil {
		return got, err
	}
	got.Model, got.MMProj = local.Path, local.Encoder
	_, err = gguf.Open(local.Path)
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
		return fault.New(fault.Invalid, "The model has no image encoder to print.").Fix("Choose one that reads pictures, such as starter-vision.")
	case f.only == "mmproj":
		fmt.Fprintln(out, got.MMProj)
	case got.Model == "":
		fmt.Fprintf(out, "The runtime is in %s\n", got.Runtime)
	default:
		fmt.Fprintf(out, "The runtime is in %s\nThe model is %s\n", got.Runtime, got.Model)
	}
	return nil
}

func printJSON[T any](w io.Writer, value T) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}
