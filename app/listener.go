package app

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"shale/app/api"
	"shale/installer/settings"
	"shale/internal/fault"
)

// followEvery is how soon a running Shale takes up what an editor or a command has changed in the settings.
const followEvery = time.Second

// listener is the API on the port that the settings name.
type listener struct {
	server *api.Server

	mu      sync.Mutex   // guards the fields below
	applied *api.Options // what the server runs on; nil before its port has first opened
	err     error        // why the API is not as the settings ask
}

func apiOptions(a settings.API) api.Options {
	return api.Options{Port: a.Port, LAN: a.LAN, Key: a.Key, Hosts: a.Hosts, Origins: a.Origins, Version: version}
}

// chooseAccess returns the options that follow from a reading of the settings. running is nil at the start. A file
// that cannot be trusted never takes a key off, and where no key is known, it shuts the API.
func chooseAccess(now settings.Stored, running *api.Options) (o api.Options, problem error) {
	o = apiOptions(now.API)
	keyed := running != nil && running.Key != ""
	switch {
	case now.Missing && keyed && o.Key == "": // some editors remove a file before they write it
		return *running, fault.New(fault.NotFound, "The settings file is gone, so the API keeps its key.").
			Fix("Put the file back. To go on without a key, save any setting or start Shale again.")
	case !now.AccessUnknown:
		return o, nil
	case keyed:
		return *running, nil
	case running != nil:
		o = *running
	case o.Key != "": // from SHALE_API_KEY
		return o, nil
	}
	o.Shut = true
	return o, api.ErrShut
}

// listen opens the API's port or moves it, and applies who may ask. It fails if the port cannot be had. Call follow
// afterwards, even after an error.
func (s *service) listen() error {
	now, _ := s.snapshot()
	l := &s.listener
	l.mu.Lock()
	running := l.applied
	l.mu.Unlock()
	wanted, problem := chooseAccess(now, running)
	err := l.apply(wanted)
	if err != nil && running != nil { // a busy port must not keep the old key alive
		wanted.Port = running.Port
		wanted.LAN = wanted.LAN && running.LAN && wanted.Key != ""
		_ = l.apply(wanted) // the first error is the one to report
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = cmp.Or(err, problem)
	return err
}

func (l *listener) apply(o api.Options) error {
	if err := l.server.Apply(o); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applied = &o
	return nil
}

// follow applies changed settings, and tries a busy port again, until ctx ends. It then closes the API.
func (s *service) follow(ctx context.Context) {
	defer s.listener.server.Close()
	tick := time.NewTicker(followEvery)
	defer tick.Stop()
	applied := s.InEffect()
	told := s.settingsFaults()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-s.saved:
		}
		_ = s.listen() // API reports it
		faults := s.settingsFaults()
		for _, text := range faults {
			if !slices.Contains(told, text) {
				slog.Warn(text)
			}
		}
		told = faults
		now, err := s.snapshot()
		if err != nil {
			continue
		}
		if now.IdleUnloadMinutes != applied.IdleUnloadMinutes {
			s.SetIdleTime(idleTime(now.Settings))
		}
		if err := s.applyPromptBudgets(now.Settings); err != nil {
			slog.Warn(err.Error())
		}
		s.models()
		applied = now.Settings
	}
}

// settingsFaults has a text for each thing that is wrong with the settings file or the API.
func (s *service) settingsFaults() (texts []string) {
	now, mistake := s.snapshot()
	for _, unknown := range now.Unknown {
		texts = append(texts, s.SettingsPath()+": "+unknown)
	}
	_, apiErr := s.API()
	for _, err := range []error{mistake, apiErr} {
		if err != nil {
			texts = append(texts, err.Error())
		}
	}
	return texts
}

// API returns the address for clients, empty if there is none, and why it is not the one that the settings ask for.
func (s *service) API() (url string, err error) {
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	return s.listener.server.URL(), s.listener.err
}

// LANURLs are the API's addresses for other computers, while it is shared.
func (s *service) LANURLs() []string { return s.listener.server.LANURLs() }
