package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/hardware"
	"shale/app/models"
	"shale/app/terminal"
	"shale/engine"
	"shale/engine/bench"
	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/installer/download"
)

// syntheticVersion changes whenever the generated model does, so that a kept file is not taken for the new one.
const syntheticVersion = 2

func benchCommand() *cobra.Command {
	var (
		o                 bench.Options
		model, mix        string
		layers            int
		synthetic, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "bench (--model M | --synthetic)",
		Short: "Measure decoding and prompt reading, beside stock llama.cpp with --peer",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			spec, err := synth.Find(mix)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("layers") {
				spec.Layers = layers
			}
			if err := cmp.Or(o.Validate(), spec.Validate()); err != nil {
				return err
			}
			line := terminal.NewLine(cmd.ErrOrStderr())
			report, err := measure(cmd.Context(), o, model, spec, line.Tracker())
			line.Clear()
			switch {
			case len(report.Rows) == 0:
				return err
			case asJSON:
				return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
			}
			return errors.Join(err, report.Print(cmd.OutOrStdout()))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&model, "model", "", modelHelp)
	flags.BoolVar(&synthetic, "synthetic", false, "measure a generated model of a real one's shape, kept in Shale's folder (44 to 64 GB)")
	flags.StringVar(&mix, "types", synth.Mixes()[0].Name, "the published file that the generated model is like: the flagship's Q2_0, IQ3_XXS or IQ3_S, or gpt-oss-120b")
	flags.Float64SliceVar(&o.Accepted, "accept", []float64{2.5, 3.4}, "time the generated draft head as if a pass yielded so many tokens, from 1 to 4")
	flags.BoolVar(&o.Agent, "agent", false, "also time an agent's task: a prompt of 20,000 tokens, then 10 turns of 500 in and 200 out")
	flags.IntVar(&layers, "layers", 0, "layers of the generated model; fewer make it smaller (default: as many as the real one)")
	flags.Var(&o.Load.VRAMBytes, "vram", "plan as if only this much of the card were free, such as 12GiB")
	flags.IntVar(&o.Slots, "slots", 0, "give the expert cache room for this many experts, instead of --vram")
	flags.StringSliceVar(&o.Load.Cards, "gpus", nil, "the cards to use, by PCI address or name, in the order of their layers")
	flags.BoolVar(&o.Peer, "peer", false, "also measure stock llama.cpp, interleaved")
	flags.IntVar(&o.Rounds, "rounds", 3, "rounds to take the median of")
	flags.IntVar(&o.Tokens, "tokens", 192, "timed tokens of each decode; 0 skips decoding")
	flags.IntSliceVar(&o.PromptTokens, "prompt", []int{64, 8192}, "lengths of the prompts to time; 0 times none")
	flags.IntSliceVar(&o.Depths, "depth", nil, "also time decoding and the prompt in a conversation of each of these lengths, in tokens")
	flags.IntSliceVar(&o.Chunks, "chunk", []int{4096, 8192, 12288, 16384}, "chunk sizes for llama.cpp to try on a prompt of more than 1,024 tokens")
	flags.IntVar(&o.Load.Threads, "threads", 0, "CPU threads (default: chosen for this PC)")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.MarkFlagsOneRequired("model", "synthetic")
	cmd.MarkFlagsMutuallyExclusive("model", "synthetic")
	cmd.MarkFlagsMutuallyExclusive("model", "layers")
	cmd.MarkFlagsMutuallyExclusive("model", "types")
	cmd.MarkFlagsMutuallyExclusive("model", "accept")
	cmd.MarkFlagsMutuallyExclusive("vram", "slots")
	cmd.PreRun = func(*cobra.Command, []string) {
		if len(o.PromptTokens) == 1 && o.PromptTokens[0] == 0 {
			o.PromptTokens = nil
		}
	}
	return cmd
}

// measure runs the benchmark on a model, or without one on the generated model.
func measure(ctx context.Context, o bench.Options, model string, spec synth.Spec, t *download.Tracker) (bench.Report, error) {
	a, err := app.Open(app.Options{})
	if err != nil {
		return bench.Report{}, err
	}
	defer a.Close()
	o.Generated = model == ""
	if o.Generated {
		o.Files, err = generateFiles(ctx, a, spec, t)
	} else {
		o.Files, err = installedFiles(ctx, a, model, t)
	}
	if err != nil {
		return bench.Report{}, err
	}
	meter := a.Drivers.Meter
	o.Machine = meter.Machine
	o.FreeRAM = hardware.FreeRAM
	o.Progress = t.Report
	if meter.MayHaveSeveralCards(ctx) {
		pc := hardware.Find(ctx, o.Files.Runtime)
		pc.PinFor(chooseBenchCard(pc, &o))
	}
	return bench.Run(ctx, o)
}

// installedFiles gets a model, with its draft head if that has been downloaded.
func installedFiles(ctx context.Context, a *app.App, model string, t *download.Tracker) (engine.Files, error) {
	files, err := fetch(ctx, a, model, t)
	if err != nil {
		return files, err
	}
	description, err := a.Store.Describe(ctx, model)
	files.Head = description.Head
	return files, err
}

// generateFiles gets the generated model, and the flagship's draft head with it.
func generateFiles(ctx context.Context, a *app.App, spec synth.Spec, t *download.Tracker) (engine.Files, error) {
	model, err := generate(ctx, a, spec.MixName(), spec, t)
	if err != nil {
		return engine.Files{}, err
	}
	files, err := fetch(ctx, a, model, t)
	if err != nil || !spec.IsFlagship() {
		return files, err
	}
	files.Head, err = generate(ctx, a, "head", synth.FlagshipHead(spec.Layers), t)
	return files, err
}

// generate returns a generated file's path, writing the file unless an earlier run has.
func generate(ctx context.Context, a *app.App, name string, spec synth.Spec, t *download.Tracker) (string, error) {
	path := filepath.Join(a.Store.Dir(), "bench", fmt.Sprintf("synthetic-v%d-%s-%d-layers.gguf", syntheticVersion, name, spec.Layers))
	if _, err := gguf.Open(path); err == nil {
		return path, nil
	}
	_ = os.Remove(path) // a damaged one would only take the new one's room
	if err := a.Store.NeedSpace("the generated model", spec.Bytes()); err != nil {
		return "", err
	}
	return path, synth.Write(ctx, path, spec, func(doneBytes, totalBytes int64) {
		t.Report("Generating "+path, doneBytes, totalBytes)
	})
}

// fetch brings a model and the runtime to the disk. The model goes first, so that a mistyped name fails at once.
func fetch(ctx context.Context, a *app.App, ref string, t *download.Tracker) (engine.Files, error) {
	model, err := a.Setup.Download(ctx, ref, t)
	if err != nil {
		return engine.Files{}, err
	}
	runtimeDir, err := a.Store.Runtimes.Get(ctx, t)
	return engine.Files{ID: models.ShortName(model.ID), Runtime: runtimeDir, Model: model.Path}, err
}

// chooseBenchCard returns the key of the card that gets the benchmark's first layers. Beside the peer, whose cache
// serves one card only, it keeps the benchmark to that card.
func chooseBenchCard(pc hardware.Survey, o *bench.Options) string {
	if keys, _ := pc.Resolve(o.Load.Cards); len(o.Load.Cards) > 0 {
		return append(keys, "")[0] // the plan warns of a name that is no card's
	}
	cards := slices.DeleteFunc(pc.Machine().Cards, func(c plan.Card) bool { return c.FencedBy != "" })
	if len(cards) == 0 {
		return ""
	}
	if slices.ContainsFunc(cards, func(c plan.Card) bool { return !c.Unified }) {
		cards = slices.DeleteFunc(cards, func(c plan.Card) bool { return c.Unified })
	}
	largest := slices.MaxFunc(cards, func(a, b plan.Card) int { return cmp.Compare(a.FreeBytes, b.FreeBytes) })
	if o.Peer {
		o.Load.Cards = []string{largest.Key}
	}
	return largest.Key
}
