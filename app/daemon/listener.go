package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"shale/app"
	"shale/app/api"
	"shale/app/client"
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

// chooseAccess returns the options that follow from a reading of the settings. running is nil at the start. A file
// that cannot be trusted never takes a key off, and where no key is known, it shuts the API.
func chooseAccess(now settings.Stored, running *api.Options) (o api.Options, problem error) {
	o = app.APIOptions(now.API)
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

// listen opens the API's port or moves it, and applies who may ask. It fails if the port cannot be had. Call followSettings
// afterwards, even after an error.
func (d *daemon) listen() error {
	now, _ := d.Settings.Snapshot()
	l := &d.listener
	l.mu.Lock()
	running := l.applied
	l.mu.Unlock()
	before := l.server.Port()
	wanted, problem := chooseAccess(now, running)
	err := l.apply(wanted)
	if err != nil && running != nil { // a busy port must not keep the old key alive
		wanted.Port = running.Port
		wanted.LAN = wanted.LAN && running.LAN && wanted.Key != ""
		_ = l.apply(wanted) // the first error is the one to report
	}
	if port := l.server.Port(); port != before {
		if err := client.Announce(d.Store.Dir(), port); err != nil {
			slog.Warn("`shale run` will not find this Shale", "error", err)
		}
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

// followSettings applies changed settings, and tries a busy port again, until ctx ends. It then closes the API.
func (d *daemon) followSettings(ctx context.Context) {
	defer client.Withdraw(d.Store.Dir())
	defer d.listener.server.Close()
	tick := time.NewTicker(followEvery)
	defer tick.Stop()
	told := d.settingsFaults()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-d.Settings.Saved():
		}
		_ = d.listen() // API reports it
		faults := d.settingsFaults()
		for _, text := range faults {
			if !slices.Contains(told, text) {
				slog.Warn(text)
			}
		}
		told = faults
		if d.Settings.SettingsErr() != nil {
			continue
		}
		if err := d.Setup.ApplySettings(); err != nil {
			slog.Warn(err.Error())
		}
	}
}

// settingsFaults has a text for each thing that is wrong with the settings file or the API.
func (d *daemon) settingsFaults() (texts []string) {
	now, mistake := d.Settings.Snapshot()
	for _, unknown := range now.Unknown {
		texts = append(texts, d.Settings.SettingsPath()+": "+unknown)
	}
	_, apiErr := d.API()
	for _, err := range []error{mistake, apiErr} {
		if err != nil {
			texts = append(texts, err.Error())
		}
	}
	return texts
}

// API returns the address for clients, empty if there is none, and why it is not the one that the settings ask for.
func (d *daemon) API() (url string, err error) {
	d.listener.mu.Lock()
	defer d.listener.mu.Unlock()
	return d.listener.server.URL(), d.listener.err
}
