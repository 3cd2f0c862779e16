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
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/units"
)

// planReport is what `shale plan --json` prints.
type planReport struct {
	Model string `json:"model"`
	plan.Plan
	PC    hardware.Survey `json:"pc"`
	Basis installer.Basis `json:"basis,omitempty"`
	Speed installer.Speed `json:"estimated_speed,omitzero"`
}

func planCommand() *cobra.Command {
	flags, asJSON := settings.Overrides{}, false
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show whether a model fits, what goes where, and why; nothing is loaded or downloaded",
		Long: "Show whether the stored model, or the one that --model names, fits this PC: what goes on each card, in RAM and on the disk, " +
			"why, and the speed to expect. No weights are downloaded. It exits with 1 if the model is too large.",
		Args: cobra.NoArgs,
		RunE: withApp(flags, func(cmd *cobra.Command, a *app.App, _ []string) error {
			now := a.Settings.InEffect()
			now.Model = cmp.Or(now.Model, setup.Starter)
			p, tooLarge := a.Setup.Plan(cmd.Context(), now)
			if err := cmd.Context().Err(); err != nil || p.Verdict == "" {
				return cmp.Or(err, tooLarge)
			}
			offer, err := a.Setup.Inspect(cmd.Context(), now)
			if err != nil {
				return err
			}
			r := planReport{Model: models.ShortName(now.Model), Plan: p, PC: a.Setup.Survey(cmd.Context()), Basis: offer.Basis, Speed: offer.Speed}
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

func printSpeed(w io.Writer, speed installer.Speed) {
	if speed != (installer.Speed{}) {
		fmt.Fprintf(w, "Estimated speed on this PC: %s tokens a second.\n", speed)
	}
}

func (r planReport) print(w io.Writer) {
	if r.Basis == installer.BySize {
		fmt.Fprintf(w, "%s: PROBABLY %s\nThis is a guess from the size of its files alone. Plan it again once it is downloaded.\n", r.Model, strings.ToUpper(r.Verdict.Phrase()))
		return
	}
	fmt.Fprintf(w, "%s: %s, with a context of %s tokens\n", r.Model, strings.ToUpper(r.Verdict.Phrase()), units.Count(r.ContextTokens))
	if r.Basis == installer.ByOutline {
		fmt.Fprintln(w, "The sizes are estimates, since the model is not downloaded.")
	}
	printSpeed(w, r.Speed)
	for _, part := range r.Parts {
		number := slices.IndexFunc(r.PC.Cards, func(c hardware.Card) bool { return c.Key == part.Card })
		printUses(w, fmt.Sprintf("GPU %d: %s, layers %d to %d, %s of %s free", number, part.Name,
			part.FirstLayer, part.FirstLayer+part.Layers-1, units.Bytes(part.UsedBytes()), units.Bytes(part.BudgetBytes)),
			use{"Weights", part.WeightBytes}, use{"KV and state", part.KVBytes}, use{"Compute", part.ComputeBytes},
			use{"Picture encoder", part.EncoderBytes}, use{"Expert cache", part.CacheBytes}, use{"Reserve", part.ReserveBytes})
	}
	ram := r.RAM
	printUses(w, fmt.Sprintf("RAM: %s of %s free", units.Bytes(ram.UsedBytes()), units.Bytes(r.PC.FreeRAMBytes)),
		use{"Weights", ram.WeightBytes}, use{"Experts", ram.ExpertBytes}, use{"KV and state", ram.KVBytes},
		use{"Compute", ram.ComputeBytes}, use{"A longer context", ram.GrowthBytes},
		use{"Picture encoder", ram.EncoderBytes}, use{"Integrated GPU", ram.CardBytes})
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
