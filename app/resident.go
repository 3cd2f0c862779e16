package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"time"

	packs "shale/installer/runtime"

	"shale/app/watch"
	"shale/engine"
	"shale/gui/backend"
	"shale/internal/fault"
	"shale/internal/options"
)

// resident is what a Shale that stays up has beyond a command that ends: a watcher, and a PC that sleeps.
type resident struct {
	link    *watch.Link // nil without a watcher
	step    watch.Step
	notices []backend.Notice
	stderr  io.Writer
	stop    func() // ends attend, and waits for it
	// quitting is to be called as soon as a quit is asked for, before anything is waited for.
	quitting func()
	left     chan struct{} // closed when the service is

	mu         sync.Mutex // guards the fields below, and keeps what the watcher is told in order
	pack       string     // the backend of the pack that is loaded, or about to be
	driverLate bool       // Shale has started at login, and has loaded nothing yet
	slept      bool
	told       watch.State
}

// openResident is openService for the window and `shale serve`. After a crash it goes on from where the last process
// was, on a safer path, and says so.
func openResident(flags overrides, link *watch.Link, stderr io.Writer) (*service, error) {
	r := &resident{link: link, stderr: stderr, left: make(chan struct{})}
	restarted := link != nil && link.Start.Flags != nil
	if restarted {
		flags = link.Start.Flags
	}
	if link != nil {
		r.step = link.Start.Safer
	}
	s, err := openService(flags.safer(r.step), stderr)
	if err != nil {
		return nil, err
	}
	if crash, ok := watch.Last(s.store.Dir()); ok && link != nil {
		r.notices = []backend.Notice{{
			Title: "Shale has started again after a crash",
			Text:  strings.TrimSpace(crash.What() + " Your chats and settings are kept. " + r.step.Explain()),
		}}
		if !restarted { // else the watcher has just said it
			fmt.Fprintln(stderr, crash.What())
		}
	}
	if r.step != watch.Usual {
		fmt.Fprintln(stderr, r.step.Explain())
		slog.Info(r.step.Explain())
	}
	s.resident = r
	r.quitting = sync.OnceFunc(s.announceQuit)
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	notices := s.Subscribe(ctx)
	worker.Go(func() { s.attend(ctx, notices) })
	worker.Go(func() { s.keepPromptsTidy(ctx) })
	r.stop = func() { cancel(); worker.Wait() }
	return s, nil
}

// safer returns the flags that take a step.
func (o overrides) safer(step watch.Step) overrides {
	safe := overrides{}
	maps.Copy(safe, o)
	switch step {
	case watch.Vulkan:
		safe["pack"] = "vulkan"
	case watch.CPU:
		safe["engine.cpu_only"] = "true"
		delete(safe, "engine.gpus")
		delete(safe, "pack") // Vulkan's may be one that cannot be had
		if safe["engine.vision"] == string(options.VisionGPU) {
			safe["engine.vision"] = string(options.VisionCPU)
		}
	}
	return safe
}

// mostSavingTime is how long writing the prompt cache to a slow disk may put off the end.
const mostSavingTime = 2 * time.Minute

// announceQuit tells the watcher, which from then on sees to it that the process ends. It takes no lock, so no driver
// and no disk can hold it up.
func (s *service) announceQuit() {
	r := s.resident
	r.link.Quitting()
	go func() {
		tick := time.Tick(time.Second)
		for end := time.After(mostSavingTime); ; {
			select {
			case <-tick:
				if s.SavingPrompts() {
					r.link.Quitting()
				}
			case <-end:
				return
			case <-r.left:
				return
			}
		}
	}()
}

// leave ends what openResident began, and closes the service.
func (s *service) leave() {
	r := s.resident
	defer close(r.left)
	r.quitting()
	r.stop()
	if r.link != nil {
		watch.Forget(s.store.Dir())
	}
	s.Close()
}

// loadFirst is the first load of a process. If the last one crashed because the model's file changed, and that is still
// being written, it waits for the file.
func (s *service) loadFirst(ctx context.Context, a attempt) error {
	err := s.load(ctx, a)
	if s.resident == nil || s.resident.link == nil {
		return err
	}
	files := s.resident.link.Start.Files
	for files.Changed() != "" && (errors.Is(err, fault.Damaged) || errors.Is(err, fault.NotFound)) {
		if err = s.AwaitFiles(ctx, files); err == nil {
			files = files.Now()
			err = s.load(ctx, a)
		}
	}
	return err
}

// beforeDrivers is the last step of a load before it runs native code.
func (l *loading) beforeDrivers(ctx context.Context, progress func(engine.Progress)) {
	s, r := l.service, l.service.resident
	if r == nil {
		return
	}
	r.mu.Lock()
	late := r.driverLate
	r.driverLate, r.pack = false, packs.BackendOf(l.runtime)
	r.mu.Unlock()
	if late && !l.settings.Engine.CPUOnly {
		l.awaitDriver(ctx, progress)
	}
	if r.step != watch.Usual { // a window shows it beside the model for as long as it holds
		l.note("%s", r.step.Explain())
	}
	s.tell()
}

// tell keeps the watcher up to date.
func (s *service) tell() {
	r := s.resident
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := s.Engine.Stats()
	now := watch.State{Flags: s.flagsToResume(), Safer: r.step, Slept: r.slept, Files: stats.Files}
	onCards := len(stats.Model.Devices) > 0
	switch stats.State {
	case engine.Loading:
		now.Doing, onCards = "loading "+stats.Model.ID, !s.InEffect().Engine.CPUOnly
	case engine.Ready, engine.Working: // told as one, since a reply may crash before its beginning is noticed
		now.Doing = "running " + stats.Model.ID + " on the CPU"
		if onCards {
			now.Doing = fmt.Sprintf("running %s on %s with %s", stats.Model.ID, stats.Model.Devices[0].Name, stats.Model.Devices[0].Backend)
		}
	default:
		onCards = false
	}
	if onCards && !r.slept { // a fresh process is all that a driver needs after sleep
		now.Safer = r.step.After(r.pack, s.store.Runtimes.IsFixed())
	}
	if !reflect.DeepEqual(now, r.told) {
		r.told = now
		r.link.Tell(now)
	}
}

// flagsToResume are the flags that the user has not overruled since, with the model and the port that clients know.
func (s *service) flagsToResume() overrides {
	flags := overrides{}
	s.choices.mu.Lock()
	maps.Copy(flags, s.flags)
	s.choices.mu.Unlock()
	address, _ := s.API()
	if u, err := url.Parse(address); err == nil && u.Port() != "" && s.InEffect().API.Port == 0 {
		flags["api.port"] = u.Port()
	}
	s.mu.Lock()
	ref := s.last.ref
	s.mu.Unlock()
	if state := s.Engine.Stats().State; ref != "" && ref != s.InEffect().Model && state != engine.Unloaded && state != engine.Failed {
		flags["model"] = ref
	}
	return flags
}

// stalled ends the process, since nothing else frees a card from a pass or a load that does not return.
func (s *service) stalled(took time.Duration) {
	if r := s.resident; r != nil {
		r.link.Abort(fmt.Sprintf("the model stalled, with no progress in %s", took))
	}
}
