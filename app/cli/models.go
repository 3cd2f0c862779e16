package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/terminal"
	"shale/installer"
	"shale/internal/fault"
	"shale/internal/units"
)

// modelCommands are `shale models` and the commands under it.
type modelCommands struct{ asJSON bool }

func modelsCommand() *cobra.Command {
	m := &modelCommands{}
	const listHelp = "List the catalog, the downloads, and the models of your folders, LM Studio, Ollama, Jan and the Hugging Face cache, " +
		"each with its size and whether it fits this PC. The first column is the name that `shale run` and the API take."
	cmd := &cobra.Command{Use: "models", Short: "List, search, verify and delete models", Long: listHelp, Args: cobra.NoArgs, RunE: withApp(nil, m.list)}
	cmd.PersistentFlags().BoolVar(&m.asJSON, "json", false, "print JSON")
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the catalog and the models on this PC", Long: listHelp, Args: cobra.NoArgs, RunE: withApp(nil, m.list)},
		&cobra.Command{
			Use: "search WORDS", Short: "Search Hugging Face for GGUF models", Example: "  shale models search qwen coder",
			Long: "List up to 20 repositories of GGUF chat models whose names have the words, the most downloaded first.",
			Args: cobra.MinimumNArgs(1), RunE: withApp(nil, m.search),
		},
		&cobra.Command{
			Use: "sizes OWNER/REPO", Short: "List a repository's quantisations, and say which fit this PC",
			Long: "List the quantisations in a repository on Hugging Face, each with its fit and the estimated speed on this PC. No weights are downloaded.",
			Args: cobra.ExactArgs(1), RunE: withApp(nil, m.sizes),
		},
		&cobra.Command{
			Use: "verify MODEL", Short: "Check a model's files for damage",
			Long: "Read a model's files and compare them with their SHA-256. A damaged download is removed, so that the next load gets that file again.",
			Args: cobra.ExactArgs(1), RunE: withApp(nil, m.verify),
			ValidArgsFunction: firstArgument(completeModel(func(m installer.Model) bool { return m.Installed })),
		},
		&cobra.Command{
			Use: "delete MODEL", Short: "Delete a download, finished or not",
			Long: "Delete a model that Shale has downloaded or converted. Your own files and those of other apps are never deleted.",
			Args: cobra.ExactArgs(1), RunE: withApp(nil, m.delete),
			ValidArgsFunction: firstArgument(completeModel(func(m installer.Model) bool { return m.Partial || m.Installed && !m.Own })),
		},
	)
	return cmd
}

func (m *modelCommands) list(cmd *cobra.Command, a *app.App, _ []string) error {
	stored := a.Settings.Settings()
	offers := a.Setup.Offers(cmd.Context(), stored)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if m.asJSON {
		return printJSON(cmd.OutOrStdout(), offers)
	}
	printModels(cmd.OutOrStdout(), offers, stored.Model)
	return nil
}

func printModels(w io.Writer, offers []installer.Offer, chosen string) {
	rows := [][]string{{"MODEL", "SIZE", "QUALITY", "PICTURES", "ON THIS PC"}}
	for _, o := range offers {
		text, pictures := standing(o), "-"
		if o.ID == chosen {
			text += ", chosen"
		}
		if o.Images {
			pictures = "yes"
		}
		rows = append(rows, []string{o.ShortName, units.Bytes(o.Bytes), quality(o.Model), pictures, text})
	}
	terminal.Table(w, rows)
}

// state says whose a model is, or how much of it is here.
func state(m installer.Model) string {
	switch {
	case m.App != "":
		return "from " + m.App
	case m.Own:
		return "your own file"
	case m.Installed:
		return "installed"
	case m.Partial:
		return "unfinished with " + units.Bytes(m.MissingBytes) + " to go"
	}
	return units.Bytes(m.MissingBytes) + " to download"
}

func (m *modelCommands) search(cmd *cobra.Command, a *app.App, words []string) error {
	hits, err := a.Setup.SearchHub(cmd.Context(), strings.Join(words, " "))
	switch {
	case err != nil:
		return err
	case m.asJSON:
		return printJSON(cmd.OutOrStdout(), hits)
	case len(hits) == 0:
		return fault.New(fault.NotFound, "Hugging Face has no GGUF model of that name.").Fix("Try fewer words.")
	}
	rows := [][]string{{"REPOSITORY", "DOWNLOADS A MONTH", "LIKES"}}
	for _, hit := range hits {
		rows = append(rows, []string{hit.Repo, units.Count(hit.Downloads), units.Count(hit.Likes)})
	}
	terminal.Table(cmd.OutOrStdout(), rows)
	fmt.Fprintf(cmd.ErrOrStderr(), "\n`shale models sizes %s` says which sizes of the first fit this PC.\n", hits[0].Repo)
	return nil
}

func (m *modelCommands) sizes(cmd *cobra.Command, a *app.App, args []string) error {
	offers, err := a.Setup.Sizes(cmd.Context(), a.Settings.Settings().For(args[0]))
	switch {
	case err != nil:
		return err
	case len(offers) == 0:
		return fault.New(fault.NotFound, "%s has no GGUF files.", args[0]).Fix("If it has safetensors, `shale run` converts them.")
	case m.asJSON:
		return printJSON(cmd.OutOrStdout(), offers)
	}
	rows := [][]string{{"MODEL", "SIZE", "ESTIMATED TOKENS/S", "ON THIS PC"}}
	for _, o := range offers {
		rows = append(rows, []string{o.ID, units.Bytes(o.Bytes), o.Speed.String(), standing(o)})
	}
	terminal.Table(cmd.OutOrStdout(), rows)
	return nil
}

func (m *modelCommands) verify(cmd *cobra.Command, a *app.App, args []string) error {
	id, line := args[0], terminal.NewLine(cmd.ErrOrStderr())
	hashed, err := a.Setup.Verify(cmd.Context(), id, line.Tracker())
	line.Clear()
	switch out := cmd.OutOrStdout(); {
	case err != nil:
		return err
	case m.asJSON:
		return printJSON(out, struct {
			ID     string `json:"id"`
			Hashed int    `json:"files_hashed"`
		}{id, hashed})
	case hashed == 0:
		fmt.Fprintf(out, "%s has a sound header and its full size. No SHA-256 is known to compare it with.\n", id)
	default:
		fmt.Fprintf(out, "%s is sound. Files that match their SHA-256: %d.\n", id, hashed)
	}
	return nil
}

func (m *modelCommands) delete(cmd *cobra.Command, a *app.App, args []string) error {
	if err := a.Setup.DeleteModel(cmd.Context(), args[0]); err != nil {
		return err
	}
	if m.asJSON {
		return printJSON(cmd.OutOrStdout(), map[string]string{"deleted": args[0]})
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s is deleted.\n", args[0])
	return nil
}
