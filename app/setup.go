package app

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"shale/engine/gguf"
	"shale/fault"
)

// installed is what `shale setup --json` prints.
type installed struct {
	Runtime string `json:"runtime"`
	Model   string `json:"model,omitempty"`
}

func setupCommand() *cobra.Command {
	var (
		archive, model, only string
		asJSON               bool
	)
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Download the runtime, and a model if one is named",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if only != "" && only != "runtime" && (only != "model" || model == "") {
				return fault.New(fault.Invalid, "--print %s has nothing to print.", only).Fix("Use --print runtime, or --print model with --model.")
			}
			got, err := setUp(cmd, archive, model)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			switch {
			case asJSON:
				return printJSON(out, got)
			case only == "runtime":
				fmt.Fprintln(out, got.Runtime)
			case only == "model":
				fmt.Fprintln(out, got.Model)
			case model == "":
				fmt.Fprintf(out, "The runtime is in %s\n", got.Runtime)
			default:
				fmt.Fprintf(out, "The runtime is in %s\nThe model is %s\n", got.Runtime, got.Model)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&archive, "runtime-archive", "", "install the runtime from this archive instead of downloading it")
	cmd.Flags().StringVar(&model, "model", "", modelHelp)
	cmd.Flags().StringVar(&only, "print", "", "print only one path: runtime or model")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the paths as JSON")
	cmd.MarkFlagsMutuallyExclusive("print", "json")
	return cmd
}

func setUp(cmd *cobra.Command, archive, model string) (got installed, err error) {
	store, err := openStore()
	if err != nil {
		return got, err
	}
	line := newProgressLine(cmd.ErrOrStderr())
	defer line.clear()
	if archive != "" {
		got.Runtime, err = store.InstallRuntime(cmd.Context(), archive, steps(line.show))
	} else {
		got.Runtime, err = store.Runtime(cmd.Context(), steps(line.show))
	}
	if err != nil || model == "" {
		return got, err
	}
	local, err := fetchModel(cmd.Context(), store, model, line.show)
	if err != nil {
		return got, err
	}
	got.Model = local.Path
	_, err = gguf.Open(local.Path)
	return got, err
}

func printJSON[T any](w io.Writer, value T) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}
