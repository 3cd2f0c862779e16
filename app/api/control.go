package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"shale/app/api/internal/wire"
	"shale/app/api/status"
	"shale/engine"
	"shale/engine/chat"
	"shale/internal/fault"
)

const (
	usualWait = 5 * time.Minute // of ?wait=1
	mostWait  = 24 * time.Hour
)

// control has the routes with which a script frees the card for other work, and takes it back.
type control struct {
	backend Backend
	report  *status.Reporter
}

type controlRequest struct {
	Model      string   `json:"model"`
	ReserveMiB wire.Raw `json:"reserve_mib"`
	Device     wire.Raw `json:"device"`
}

type controlReply struct {
	Status string `json:"status"`
	*status.Overview
}

func (c control) addTo(r *routes) {
	for route, act := range map[string]func(*http.Request) error{"/load": c.load, "/unload": c.unload} {
		r.add(http.MethodPost, c.handler(act, false), route)
		r.add(http.MethodPost, c.handler(act, true), "/v1"+route)
	}
	r.add(http.MethodPost, c.reserve, "/v1/vram")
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

// handler answers with the state that act leaves, and if full is set, with all of /v1/status.
func (c control) handler(act func(*http.Request) error, full bool) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := readControl(w, r)
		if err != nil {
			return err
		}
		if id, _ := wire.Offered(c.backend.Stats(), c.backend.Standby); body.Model != "" && body.Model != id {
			return wire.NoSuchModel(body.Model)
		}
		if err := act(r); err != nil {
			return err
		}
		reply := controlReply{Status: "unloaded"}
		if wire.Loaded(c.backend.Stats()) {
			reply.Status = "loaded"
		}
		if full {
			reply.Overview = new(c.report.Overview())
		}
		wire.WriteJSON(w, http.StatusOK, reply)
		return nil
	}
}

// load joins a load that is under way, since a second would cancel the first.
func (c control) load(r *http.Request) error {
	stats := c.backend.Stats()
	if id, _ := wire.Offered(stats, c.backend.Standby); id == "" {
		return fault.New(fault.NoModel, "No model has been chosen.").Fix("Pick one in the window, or start Shale with --model.")
	}
	if stats.Outage != nil && !wire.Loaded(stats) { // it will load by itself
		return stats.Outage
	}
	if !stats.Resting && (stats.State == engine.Unloaded || stats.State == engine.Failed) {
		if err := c.backend.Load(untilShutdown(r), ""); err != nil && !errors.Is(err, context.Canceled) {
			return loadFailed(err)
		}
	}
	_, err := c.backend.Count(r.Context(), engine.Request{Messages: []chat.Message{{Role: chat.User, Text: "Hello"}}})
	return err
}

// loadFailed keeps a damaged model from looking like a fault of the request.
func loadFailed(err error) error {
	return wire.Refuse(http.StatusServiceUnavailable, "model_not_loaded", "%s", err)
}

func (c control) unload(r *http.Request) error { return c.whenIdle(r, "", c.backend.Rest) }

// whenIdle calls act once no request runs or waits, for as long as ?wait allows, or else the given value. A request may
// arrive just then: act finds that out in the same step as it acts, and returns a fault.Busy.
func (c control) whenIdle(r *http.Request, wait string, act func() error) error {
	patience, err := parseWait(cmp.Or(r.URL.Query().Get("wait"), wait))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	for notices, open := c.backend.Subscribe(ctx), true; open; _, open = <-notices {
		if err := r.Context().Err(); err != nil {
			return err
		}
		if s := c.backend.Stats(); s.State == engine.Working || s.Queued > 0 {
			continue
		}
		if err := act(); !errors.Is(err, fault.Busy) {
			return err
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
