package app

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"shale/app/api"
	"shale/installer/settings"
)

// followEvery is how soon a running Shale takes up what an editor or a command has changed in the settings.
const followEvery = time.Second

// listener is the API on the port that the settings name.
type listener struct {
	server *api.Server

	mu      sync.Mutex // guards the fields below
	applied settings.API
	err     error // why the settings' port is not the one in use
}

func apiOptions(a settings.API) api.Options {
	return api.Options{Port: a.Port, LAN: a.LAN, Key: a.Key, Hosts: a.Hosts, Origins: a.Origins, Version: version}
}

// listen opens the API's port, or moves it. Call follow afterwards, even after an error.
func (s *service) listen() error {
	wanted := s.InEffect().API
	err := s.listener.server.Apply(apiOptions(wanted))
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	s.listener.applied, s.listener.err = wanted, err
	return err
}

func (l *listener) runsOn(a settings.API) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err == nil && reflect.DeepEqual(a, l.applied)
}

// follow applies changed settings, and tries a busy port again, until ctx ends. It then closes the API.
func (s *service) follow(ctx context.Context) {
	defer s.listener.server.Close()
	tick := time.NewTicker(followEvery)
	defer tick.Stop()
	for applied := s.InEffect(); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-s.saved:
		}
		if s.SettingsErr() != nil { // a slip in the editor must not take the key off a running API
			continue
		}
		now := s.InEffect()
		if !s.listener.runsOn(now.API) {
			_ = s.listen() // API reports it
		}
		if now.IdleUnloadMinutes != applied.IdleUnloadMinutes {
			s.SetIdleTime(idleTime(now))
		}
		if err := s.applyPromptBudgets(now); err != nil {
			slog.Warn(err.Error())
		}
		s.models()
		applied = now
	}
}

// API returns the address for clients, empty if there is none, and why it is not the one that the settings ask for.
func (s *service) API() (url string, err error) {
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	return s.listener.server.URL(), s.listener.err
}

// LANURLs are the API's addresses for other computers, while it is shared.
func (s *service) LANURLs() []string { return s.listener.server.LANURLs() }
