package daemon

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	"shale/app/watch"
	"shale/engine"
	"shale/installer/settings"
	"shale/internal/options"
)

// safer returns the flags that take a step after a crash.
func safer(flags settings.Overrides, step watch.Step) settings.Overrides {
	safe := settings.Overrides{}
	maps.Copy(safe, flags)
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
func (d *daemon) announceQuit() {
	d.watcher.Quitting()
	go func() {
		tick := time.Tick(time.Second)
		for end := time.After(mostSavingTime); ; {
			select {
			case <-tick:
				if d.Pool.Prompts().Saving() {
					d.watcher.Quitting()
				}
			case <-end:
				return
			case <-d.closed:
				return
			}
		}
	}()
}

// tellWatcher says what the next start must know, should Shale crash now.
func (d *daemon) tellWatcher() {
	flags := d.flagsToResume()
	cpuOnly := d.Settings.InEffect().Engine.CPUOnly
	d.watcher.Update(func(s *watch.State) {
		*s = watch.State{Flags: flags, Slept: d.slept.Load()}
		onCards := false
		loading := ""
		for _, m := range d.Pool.Stats().All() {
			s.Files = append(s.Files, m.Files...)
			switch {
			case m.State == engine.Loading && (loading == "" || m.Files != nil):
				loading = m.Model.ID
			case m.Loaded() && s.Doing == "": // Ready and Working are told as one, since a reply may crash before it is noticed
				s.Doing = running(m.Model)
			}
			onCards = onCards || len(m.Model.Devices) > 0
		}
		if loading != "" {
			s.Doing = "loading " + loading
			// The next start loads the default model, which another one's crash should not slow down.
			onCards = !cpuOnly && d.Pool.LoadsDefault()
		}
		s.Safer = d.Drivers.StepAfterCrash(onCards && !s.Slept) // a fresh process is all that a driver needs after sleep
	})
}

func running(m engine.Info) string {
	if len(m.Devices) == 0 {
		return "running " + m.ID + " on the CPU"
	}
	return fmt.Sprintf("running %s on %s with %s", m.ID, m.Devices[0].Name, m.Devices[0].Backend)
}

// flagsToResume are the flags that the user has not overruled since, with the model and the port that clients know.
func (d *daemon) flagsToResume() settings.Overrides {
	flags := settings.Overrides{}
	maps.Copy(flags, d.Settings.Flags())
	if port := d.listener.server.Port(); port != 0 && d.Settings.InEffect().API.Port == 0 {
		flags["api.port"] = strconv.Itoa(port)
	}
	if id := d.Pool.UnstoredDefault(); id != "" {
		flags["model"] = id
	}
	return flags
}
