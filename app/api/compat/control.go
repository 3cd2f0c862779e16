package compat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"shale/app/api/internal/wire"
	"shale/app/models"
	"shale/engine"
	"shale/internal/fault"
)

const (
	usualWait = 5 * time.Minute // of ?wait=1
	mostWait  = 24 * time.Hour
)

// Pool is the part of api.Backend with which a script frees the card and takes it back. models.Pool explains its methods.
type Pool interface {
	Stats() engine.Stats
	Subscribe(ctx context.Context) <-chan models.Notice
	Default() models.Installed
	Describe(name string) (models.Installed, bool)
	Wake(ctx context.Context, name string) error
	Suspend(name string) error
	SetReserve(ctx context.Context, bytes int64) error
}

// Control has the routes with which a script frees the card for other work, and takes it back.
type Control struct {
	backend Pool
	report  *Reporter
}

// NewControl returns the routes of a pool, which report describes.
func NewControl(pool Pool, report *Reporter) Control { return Control{backend: pool, report: report} }

// Routes returns the handlers by path. All are for POST, and return an error only if they have sent nothing.
func (c Control) Routes() map[string]func(http.ResponseWriter, *http.Request) error {
	return map[string]func(http.ResponseWriter, *http.Request) error{
		"/load":      c.handler(c.load, false),
		"/unload":    c.handler(c.unload, false),
		"/v1/load":   c.handler(c.load, true),
		"/v1/unload": c.handler(c.unload, true),
		"/v1/vram":   c.reserve,
	}
}

type controlRequest struct {
	Model      string   `json:"model"`
	ReserveMiB wire.Raw `json:"reserve_mib"`
	Device     wire.Raw `json:"device"`
}

type controlReply struct {
	Status string `json:"status"`
	*Overview
}

// readControl takes an empty body too.
func readControl(w http.ResponseWriter, r *http.Request) (body controlRequest, err error) {
	err = wire.ReadText(w, r, func(text []byte) error {
		if len(bytes.TrimSpace(text)) == 0 {
			return nil
		}
		return wire.Decode(text, &body)
	})
	return body, err
}

// handler answers with the state that act leaves, and if full is set, with all of /v1/status. act gets the name of the
// model that the request names, or "".
func (c Control) handler(act func(r *http.Request, name string) error, full bool) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := readControl(w, r)
		if err != nil {
			return err
		}
		var named models.Installed
		if body.Model != "" {
			var found bool
			if named, found = c.backend.Describe(body.Model); !found {
				return wire.NoSuchModel(body.Model)
			}
		}
		if err := act(r, named.Name); err != nil {
			return err
		}
		stats := c.backend.Stats()
		if named.Name != "" {
			stats, _ = stats.Of(named.Name)
		}
		reply := controlReply{Status: "unloaded"}
		if stats.Loaded() {
			reply.Status = "loaded"
		}
		if full {
			reply.Overview = new(c.report.Overview())
		}
		wire.WriteJSON(w, http.StatusOK, reply)
		return nil
	}
}

// load joins a load that is under way.
func (c Control) load(r *http.Request, name string) error {
	return c.backend.Wake(wire.UntilShutdown(r), name)
}

func (c Control) unload(r *http.Request, name string) error {
	return c.whenIdle(r, "", func() error { return c.backend.Suspend(name) })
}

// whenIdle repeats act while it returns a fault.Busy, for as long as ?wait allows, or else the given value.
func (c Control) whenIdle(r *http.Request, wait string, act func() error) error {
	patience, err := parseWait(cmp.Or(r.URL.Query().Get("wait"), wait))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	notices := c.backend.Subscribe(ctx)
	tick := time.Tick(time.Second) // a count of tokens ends without a notice
	for open := true; open; {
		if err := r.Context().Err(); err != nil {
			return err
		}
		if err := act(); !errors.Is(err, fault.Busy) {
			return err
		}
		select {
		case _, open = <-notices:
		case <-tick:
		}
	}
	code := "model_busy"
	if r.URL.Path == "/unload" {
		code = "busy"
	}
	return wire.Refuse(http.StatusConflict, code, "The model is answering requests. Try again later, or add ?wait=1 to wait for them.")
}

func parseWait(text string) (time.Duration, error) {
	switch text {
	case "", "false":
		return 0, nil
	case "1", "true":
		return usualWait, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err == nil && seconds >= 0 && seconds <= mostWait.Seconds() {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	return 0, wire.Invalid("wait", "wait cannot be %.40q. Give 1 for five minutes, or a number of seconds up to a day.", text)
}
