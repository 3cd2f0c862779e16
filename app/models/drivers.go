package models

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"shale/app/alert"
	"shale/app/hardware"
	"shale/app/watch"
	"shale/engine"
	"shale/engine/modelfile"
	"shale/installer/runtime"
	"shale/internal/options"
)

// Drivers is this process's way to the cards. It does what must come before llama.cpp is opened, which a process can do
// only once. Set its fields before the first load.
type Drivers struct {
	// FindCards surveys the PC in a child process, as hardware.Find does.
	FindCards func(ctx context.Context, runtimeDir string) hardware.Survey
	Meter     *hardware.Meter
	// FixedRuntime says that SHALE_RUNTIME leaves no other pack to try after a crash.
	FixedRuntime bool
	// Watcher hears of each load before it runs native code. It may be nil.
	Watcher *watch.Link
	// MayBeLate has the first load wait for the graphics driver, as it must at login.
	MayBeLate bool

	// Only the load whose turn it is uses this.
	named *hardware.Survey // the cards, as their numbers and names are resolved

	mu      sync.Mutex // guards the fields below
	runtime string     // the pack that this process has loaded
	backend string     // of that pack, or of the one that is about to be loaded
}

// Runtime returns the folder and the backend of the pack that this process runs on. The folder is empty until a model
// has loaded.
func (d *Drivers) Runtime() (dir, backend string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.runtime, d.backend
}

func (d *Drivers) opened(runtimeDir string) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.runtime = runtimeDir
}

// prepare is the last step of a load before it runs native code. It returns the spec with this process's runtime, and
// with its cards by their keys.
func (d *Drivers) prepare(ctx context.Context, spec Spec, files modelfile.Set, isChosen bool, show func(step string)) (_ Spec, err error) {
	if d == nil {
		return spec, nil
	}
	note := func(text string) {
		if text != "" && !slices.Contains(spec.Notes, text) {
			spec.Notes = append(slices.Clone(spec.Notes), text)
		}
	}
	opened, _ := d.Runtime()
	if opened != "" && opened != spec.Files.Runtime { // a process cannot unload llama.cpp's libraries
		spec.Files.Runtime = opened
		note("The new runtime takes over when Shale is started again.")
	}
	backend := runtime.BackendOf(spec.Files.Runtime)
	d.mu.Lock()
	d.backend = backend
	d.mu.Unlock()

	onCards := !spec.Options.CPUOnly
	if d.MayBeLate && onCards {
		show("Waiting for the graphics driver")
		note(d.awaitDriver(ctx, spec.Files.Runtime))
	}
	d.MayBeLate = false
	if spec.Options, err = d.resolveCards(ctx, spec); err != nil {
		return spec, err
	}
	if opened == "" && onCards && backend == "vulkan" {
		d.putCardFirst(ctx, spec)
	}
	note(d.Watcher.Path().Explain())
	d.Watcher.Update(func(s *watch.State) {
		s.Doing = "loading " + spec.Files.ID
		s.Files = slices.Concat(files, s.Files)
		s.Safer = d.StepAfterCrash(onCards && isChosen && !s.Slept)
	})
	return spec, ctx.Err()
}

// StepAfterCrash is the path that the next start should take if Shale crashes now.
func (d *Drivers) StepAfterCrash(cardsAtFault bool) watch.Step {
	if !cardsAtFault {
		return d.Watcher.Path()
	}
	_, backend := d.Runtime()
	return d.Watcher.Path().After(backend, d.FixedRuntime)
}

// awaitDriver delays the first load after login, since a process looks for cards only once. It returns a warning if
// the card has not come.
func (d *Drivers) awaitDriver(ctx context.Context, runtimeDir string) (warning string) {
	problem := hardware.AwaitCards(ctx, func() hardware.Survey { return d.FindCards(ctx, runtimeDir) }, nil)
	if problem == "" {
		return ""
	}
	warning = "The model runs without its card, because " + problem + " Start Shale again to use the card."
	slog.Info(warning)
	go alert.Show(warning) // the window is hidden; on Windows the alert waits for the user
	return warning
}

// resolveCards looks at the PC only for a card that is named by something else than its key, and then only once.
func (d *Drivers) resolveCards(ctx context.Context, spec Spec) (options.Engine, error) {
	o := spec.Options
	isNickname := func(card string) bool { return card != "" && !hardware.IsKey(card) }
	if !isNickname(o.VisionCard) && !slices.ContainsFunc(o.Cards, isNickname) {
		return o, nil
	}
	if d.named == nil {
		d.named = new(d.FindCards(ctx, spec.Files.Runtime))
	}
	o, err := d.named.ResolveOptions(o)
	if err != nil || ctx.Err() != nil {
		d.named = nil // the card may be there at the next load
	}
	return o, err
}

// putCardFirst has Vulkan pin memory for the model's card, and not for whichever the drivers list first.
func (d *Drivers) putCardFirst(ctx context.Context, spec Spec) {
	if !d.Meter.MayHaveSeveralCards(ctx) {
		return
	}
	pc := d.FindCards(ctx, spec.Files.Runtime)
	// Without a plan the first discrete card is taken, and the load says what is wrong.
	p, _ := engine.Plan(spec.Files, spec.Options, pc.Machine())
	var key string
	if len(p.Parts) > 0 {
		key = p.Parts[0].Card
	}
	pc.PinFor(key)
}
