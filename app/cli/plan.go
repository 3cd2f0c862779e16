package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/hardware"
	"shale/app/models"
	"shale/app/setup"
	"shale/engine/plan"
	"shale/installer/settings"
	"shale/internal/units"
)

// planReport is what `shale plan --json` prints.
type planReport struct {
	Model string `json:"model"`
	plan.Plan
	PC hardware.Survey `json:"pc"`
}

func planCommand() *cobra.Command {
	flags, asJSON := settings.Overrides{}, false
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show whether a model fits, what goes where, and why; nothing is loaded or downloaded",
		Args:  cobra.NoArgs,
		RunE: withApp(flags, func(cmd *cobra.Command, a *app.App, _ []string) error {
			now := a.Settings.InEffect()
			now.Model = cmp.Or(now.Model, setup.Starter)
			p, tooLarge := a.Setup.Plan(cmd.Context(), now)
			if err := cmd.Context().Err(); err != nil || p.Verdict == "" {
				return cmp.Or(err, tooLarge)
			}
			r := planReport{models.ShortName(now.Model), p, a.Setup.Survey(cmd.Context())}
			if asJSON {
				return cmp.Or(printJSON(cmd.OutOrStdout(), r), tooLarge)
			}
			r.print(cmd.OutOrStdout())
			return tooLarge
		}),
	}
	addModelFlags(cmd.Flags(), flags)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the plan as JSON")
	return cmd
}

// use is a row of a plan.
type use struct {
	label string
	bytes int64
}

func printUses(w io.Writer, heading string, uses ...use) {
	if uses = slices.DeleteFunc(uses, func(u use) bool { return u.bytes == 0 }); len(uses) > 0 {
		fmt.Fprintf(w, "\n%s\n", heading)
	}
	for _, u := range uses {
		fmt.Fprintf(w, "  %-14s %9s\n", u.label, units.Bytes(u.bytes))
	}
}

func (r planReport) print(w io.Writer) {
	fmt.Fprintf(w, "%s: %s, with a context of %s tokens\n", r.Model, strings.ToUpper(r.Verdict.Phrase()), units.Count(r.ContextTokens))
	for _, part := range r.Parts {
		number := slices.IndexFunc(r.PC.Cards, func(c hardware.Card) bool { return c.Key == part.Card })
		printUses(w, fmt.Sprintf("GPU %d: %s, layers %d to %d, %s of %s free", number, part.Name,
			part.FirstLayer, part.FirstLayer+part.Layers-1, units.Bytes(part.UsedBytes()), units.Bytes(part.BudgetBytes)),
			use{"Weights", part.WeightBytes}, use{"KV and state", part.KVBytes}, use{"Compute", part.ComputeBytes},
			use{"Image encoder", part.EncoderBytes}, use{"Expert cache", part.CacheBytes}, use{"Reserve", part.ReserveBytes})
	}
	ram := r.RAM
	printUses(w, fmt.Sprintf("RAM: %s of %s free", units.Bytes(ram.UsedBytes()), units.Bytes(r.PC.FreeRAMBytes)),
		use{"Weights", ram.WeightBytes}, use{"Experts", ram.ExpertBytes}, use{"KV and state", ram.KVBytes},
		use{"Compute", ram.ComputeBytes}, use{"Image encoder", ram.EncoderBytes}, use{"Integrated GPU", ram.CardBytes})
	printUses(w, "Read from disk", use{"Experts", r.Disk.ExpertBytes}, use{"N-gram table", r.Disk.TableBytes})

	fmt.Fprintln(w, "\nWhy")
	for _, reason := range r.Reasons {
		fmt.Fprintf(w, "  %s\n", reason.Text)
	}
	warnings := slices.Clone(r.Notes)
	for _, c := range r.PC.Cards {
		if !c.Usable {
			warnings = append(warnings, c.Name+" is not usable. "+c.Problem)
		}
	}
	if len(r.PC.Cards) == 0 && r.PC.CPU == "" {
		warnings = append(warnings, r.PC.Problems...)
	}
	if len(warnings) > 0 {
		fmt.Fprintf(w, "\nWarnings\n  %s\n", strings.Join(warnings, "\n  "))
	}
}
