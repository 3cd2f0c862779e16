package engine

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"shale/engine/draft"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/sched"
	"shale/engine/vision"
	"shale/engine/watchdog"
	"shale/internal/options"
)

// loader holds what the steps of one load share.
type loader struct {
	contents
	config  Config
	files   Files
	options options.Engine
	lib     *llama.Library
	cards   []runner.Card
	plan    plan.Plan
	trial   string // why the strategy is what it is, if a trial chose it

	watch watchdog.Watchdog
	shown Progress
}

// Open loads a model, planned for the machine as it is now, and returns when it has run once. Ending ctx cancels it.
// A process opens one model at a time, since each takes the memory that it finds free.
func Open(ctx context.Context, config Config, files Files, o options.Engine) (*Model, error) {
	if config.Prompts == nil {
		config.Prompts = NewPrompts("", 0, 0)
	}
	files.Expected = Expected{}
	l := &loader{config: config, files: files, options: o}
	stopWatching := l.watchForStall()
	defer stopWatching()
	m := newModel(config, files.Note(o))
	if err := l.load(ctx, m); err != nil {
		m.free()
		return nil, err
	}
	l.start(m)
	return m, nil
}

// watchForStall can only call OnStall, since nothing ends a call into a driver.
func (l *loader) watchForStall() (stop func()) {
	limit := cmp.Or(l.config.LoadStallTime, 30*time.Minute)
	l.watch.Beat()
	return l.watch.Start(limit, func() {
		slog.Error("the load has stalled", "after", limit)
		if l.config.OnStall != nil {
			go l.config.OnStall(limit)
		}
	})
}

func (l *loader) progress(p Progress) {
	if p == l.shown {
		return
	}
	l.shown = p
	l.watch.Beat()
	if l.config.Progress != nil {
		l.config.Progress(p)
	}
}

func (l *loader) load(ctx context.Context, m *Model) (err error) {
	if err := l.choose(ctx); err != nil {
		return err
	}
	if l.plan.Embeds {
		return l.loadEmbedder(ctx, m)
	}
	runnerOptions := runner.Options{Threads: l.options.Threads, FreeRAM: l.config.FreeRAM}
	known, stored := l.readCalibration()
	if stored {
		l.apply(known, &runnerOptions)
	}
	if err := l.compileShaders(ctx); err != nil {
		return err
	}
	if err := l.loadWeights(ctx, m); err != nil {
		return err
	}
	if err := m.readHeader(l.header); err != nil {
		return err
	}
	if err := l.addEncoder(m); err != nil {
		return err
	}
	if !stored && l.calibrates() {
		if err := l.calibrate(ctx, m, &runnerOptions); err != nil {
			return err
		}
	}
	l.progress(Progress{Step: "Warming up"})
	if m.runner, err = m.weights.StartOrFallBack(ctx, l.plan, runnerOptions); err != nil {
		return err
	}
	if err := l.warmUp(m.runner, min(l.mostDrafts(m)+1, draft.MostTokens), !stored && l.calibrates()); err != nil {
		return err
	}
	m.info = l.describe(m.runner)
	abilities := m.template.Abilities()
	m.info.Efforts = abilities.Efforts
	if abilities.Note != "" {
		m.info.Notes = append(m.info.Notes, abilities.Note)
	}
	return ctx.Err()
}

// choose checks the files, opens the runtime and makes the plan.
func (l *loader) choose(ctx context.Context) (err error) {
	if l.contents, err = inspect(l.files, l.options); err != nil {
		return err
	}
	l.progress(Progress{Step: "Starting the runtime"})
	if l.lib, err = llama.Open(l.files.Runtime); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var machine plan.Machine
	if l.cards, machine, err = l.config.survey(l.lib, l.options); err != nil {
		return err
	}
	undriven := l.footprint.Head.Exists() && l.options.Drafts != options.DraftsOff && !l.lib.DrivesHeads()
	if undriven {
		l.footprint.Head = plan.Head{}
	}
	l.plan, err = plan.Choose(l.footprint, machine, l.options)
	if undriven {
		l.plan.Notes = append(l.plan.Notes, "This build of llama.cpp cannot drive a draft head, so drafts come from earlier text only.")
	}
	return err
}

// mostDrafts is how many drafts a pass of the loaded model can take back.
func (l *loader) mostDrafts(m *Model) int {
	if !l.plan.Drafts {
		return 0
	}
	return m.runner.Undo()
}

func (l *loader) addEncoder(m *Model) error {
	if l.encoder == nil {
		return nil
	}
	o := vision.Options{Threads: l.options.Threads, MaxTokens: l.options.ImageTokens}
	if l.plan.Encoder.Place == options.VisionGPU {
		o.Card = &runner.Find(l.cards, l.plan.Encoder.Card).Device
	} else if l.options.Vision == options.VisionGPU {
		o.Fallback = l.plan.Why("images")
	}
	return m.addEncoder(l.lib, l.encoder, o)
}

func (l *loader) loadWeights(ctx context.Context, m *Model) (err error) {
	total := l.footprint.DenseBytes + l.footprint.ExpertBytes + l.footprint.InputBytes
	reading := func(share float64) {
		l.progress(Progress{Step: "Loading the weights", DoneBytes: int64(share * float64(total)), TotalBytes: total})
	}
	reading(0)
	load := func() (*runner.Weights, error) { return runner.Load(ctx, l.lib, l.header, l.plan, l.cards, reading) }
	if l.config.Weights == nil {
		m.weights, err = load()
	} else {
		m.weights, err = l.config.Weights(l.plan, load)
	}
	if err != nil {
		return err
	}
	if !m.weights.Writes() && !l.plan.Embeds {
		return noWriter(filepath.Base(l.header.Paths[0]))
	}
	return nil
}

// start hands a loaded model to its scheduler, and starts what looks after it.
func (l *loader) start(m *Model) {
	m.shown.Store(new(m.info))
	m.stallTime = time.Hour
	if m.runner.Strategy == plan.Whole || m.runner.Strategy == plan.Tier {
		m.stallTime = 5 * time.Minute
	}
	m.stallTime = cmp.Or(l.config.StallTime, m.stallTime)
	m.resizer = newResizer(m, l.plan, l.options)
	m.warmExperts()
	m.cache = l.openCache(m)
	m.sched = sched.Start(m.alive, sched.Config{
		Runner: m.runner, MostDrafts: l.mostDrafts(m), Clock: l.lib.Clock,
		Store: l.config.Prompts.store, Cache: m.cache, FreeRAM: l.config.FreeRAM,
		QuietTime: cmp.Or(l.config.QuietTime, 10*time.Second), StallTime: m.stallTime,
		Free: func(used bool) {
			if used {
				m.saveProfile()
			}
			m.free()
			l.config.Prompts.remove(m)
		},
	})
	l.config.Prompts.add(m)
	go m.resizer.run()
	go m.watchFiles()
	go m.watchForStall()
}
