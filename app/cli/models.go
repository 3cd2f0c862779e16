package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/terminal"
	"shale/installer"
	"shale/internal/units"
)

func modelsCommand() *cobra.Command {
	var asJSON bool
	list := func(cmd *cobra.Command, a *app.App, _ []string) error {
		offers := a.Setup.Offers(cmd.Context(), a.Settings.Settings())
		if asJSON {
			return printJSON(cmd.OutOrStdout(), offers)
		}
		return printModels(cmd.OutOrStdout(), offers, a.Settings.Settings().Model)
	}
	cmd := &cobra.Command{Use: "models", Short: "List, verify and delete models", Args: cobra.NoArgs, RunE: withApp(nil, list)}
	cmd.PersistentFlags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the catalog, the downloads and your own files", Args: cobra.NoArgs, RunE: withApp(nil, list)},
		&cobra.Command{
			Use: "verify MODEL", Short: "Compare a model's files with their SHA-256", Args: cobra.ExactArgs(1),
			RunE: withApp(nil, func(cmd *cobra.Command, a *app.App, args []string) error { return verifyModel(cmd, a, args[0], asJSON) }),
		},
		&cobra.Command{
			Use: "delete MODEL", Short: "Delete a download, finished or not", Args: cobra.ExactArgs(1),
			RunE: withApp(nil, func(cmd *cobra.Command, a *app.App, args []string) error {
				if err := a.Setup.DeleteModel(cmd.Context(), args[0]); err != nil {
					return err
				}
				if asJSON {
					return printJSON(cmd.OutOrStdout(), map[string]string{"deleted": args[0]})
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s is deleted.\n", args[0])
				return nil
			}),
		},
	)
	return cmd
}

func printModels(w io.Writer, offers []installer.Offer, chosen string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tSIZE\tQUALITY\tIMAGES\tON THIS PC")
	for _, o := range offers {
		text := standing(o)
		if o.ID == chosen {
			text += ", chosen"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", o.ID, units.Bytes(o.Bytes), quality(o.Model), map[bool]string{true: "yes", false: "-"}[o.Images], text)
	}
	return table.Flush()
}

func state(m installer.Model) string {
	switch {
	case m.Own:
		return "your own file"
	case m.Installed:
		return "installed"
	}
	return "unfinished with " + units.Bytes(m.MissingBytes) + " to go"
}

func verifyModel(cmd *cobra.Command, a *app.App, id string, asJSON bool) error {
	line := terminal.NewLine(cmd.ErrOrStderr())
	hashed, err := a.Setup.Verify(cmd.Context(), id, line.Tracker())
	line.Clear()
	switch out := cmd.OutOrStdout(); {
	case err != nil:
		return err
	case asJSON:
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
