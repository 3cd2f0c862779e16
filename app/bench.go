package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"shale/engine"
	"shale/engine/bench"
	"shale/engine/gguf"
	"shale/engine/synth"
	"shale/installer"
)

// syntheticVersion changes whenever the generated model does, so that a kept file is not taken for the new one.
const syntheticVersion = 2

func benchCommand() *cobra.Command {
	var (
		o                 bench.Options
		model             string
		synthetic, asJSON bool
		spec              = synth.Flagship(synth.Mixes()[0])
	)
	cmd := &cobra.Command{
		Use:   "bench (--model M | --synthetic)",
		Short: "Measure decoding and prompt reading, beside stock llama.cpp with --peer",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(o.Validate(), spec.Validate()); err != nil {
				return err
			}
			line := newProgressLine(cmd.ErrOrStderr())
			report, err := measure(cmd.Context(), o, model, spec, line.show)
			line.clear()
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
	flags.BoolVar(&synthetic, "synthetic", false, "measure a generated model of the flagship's shape, kept in Shale's folder (39 GB)")
	flags.IntVar(&spec.Layers, "layers", spec.Layers, "layers of the generated model; fewer make it smaller")
	flags.Var((*sizeFlag)(&o.Wishes.VRAMBytes), "vram", "plan as if only this much of the card were free, such as 12GiB")
	flags.IntVar(&o.Slots, "slots", 0, "give the expert cache room for this many experts, instead of --vram")
	flags.StringSliceVar(&o.Wishes.Cards, "gpus", nil, "the cards to use, by PCI address or name, in the order of their layers")
	flags.BoolVar(&o.Peer, "peer", false, "also measure stock llama.cpp, interleaved")
	flags.IntVar(&o.Rounds, "rounds", 3, "rounds to take the median of")
	flags.IntVar(&o.Tokens, "tokens", 192, "timed tokens of each decode; 0 skips decoding")
	flags.IntSliceVar(&o.PromptTokens, "prompt", []int{64, 8192}, "lengths of the prompts to time; 0 times none")
	flags.IntSliceVar(&o.Chunks, "chunk", []int{4096, 8192}, "chunk sizes to try on a prompt of more than 512 tokens")
	flags.IntVar(&o.Threads, "threads", 0, "CPU threads (default: chosen for this PC)")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.MarkFlagsOneRequired("model", "synthetic")
	cmd.MarkFlagsMutuallyExclusive("model", "synthetic")
	cmd.MarkFlagsMutuallyExclusive("model", "layers")
	cmd.MarkFlagsMutuallyExclusive("vram", "slots")
	cmd.PreRun = func(*cobra.Command, []string) {
		if len(o.PromptTokens) == 1 && o.PromptTokens[0] == 0 {
			o.PromptTokens = nil
		}
	}
	return cmd
}

// measure runs the benchmark on a model, or without one on the generated model.
func measure(ctx context.Context, o bench.Options, model string, spec synth.Spec, progress func(engine.Progress)) (bench.Report, error) {
	store, err := openStore()
	if err != nil {
		return bench.Report{}, err
	}
	if model == "" {
		if model, err = generate(ctx, store, spec, progress); err != nil {
			return bench.Report{}, err
		}
	}
	files, err := fetch(ctx, store, model, progress)
	if err != nil {
		return bench.Report{}, err
	}
	o.Runtime, o.Model, o.Progress = files.Runtime, files.Model, steps(progress)
	if o.FreeRAMBytes, err = freeRAM(); err != nil {
		return bench.Report{}, err
	}
	chooseBenchCards(ctx, &o)
	return bench.Run(ctx, o)
}

// generate returns the generated model's path, writing the file unless an earlier run has.
func generate(ctx context.Context, store *installer.Store, spec synth.Spec, progress func(engine.Progress)) (string, error) {
	path := filepath.Join(store.Dir(), "bench", fmt.Sprintf("synthetic-v%d-%d-layers.gguf", syntheticVersion, spec.Layers))
	if _, err := gguf.Open(path); err == nil {
		return path, nil
	}
	_ = os.Remove(path) // a damaged one would only take the new one's room
	if err := store.NeedSpace("the generated model", spec.Bytes()); err != nil {
		return "", err
	}
	return path, synth.Write(ctx, path, spec, func(doneBytes, totalBytes int64) {
		progress(engine.Progress{Step: "Generating " + path, DoneBytes: doneBytes, TotalBytes: totalBytes})
	})
}
