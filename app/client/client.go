// Package client asks a Shale that is running on this PC, for the commands that are its clients.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode"

	"shale/app/api/compat"
	"shale/installer/agents"
	"shale/internal/fault"
	"shale/internal/units"
)

const (
	// Shale answers its status routes from memory, even while it loads a model.
	patience      = 5 * time.Second
	mostBodyBytes = units.MiB
)

// Client is the way to a port of 127.0.0.1.
type Client struct {
	Port int
	Key  string // may be empty; it goes only to a program that has said that it is Shale
}

type health struct {
	Service, Model string
	Loaded, Images bool
	Context        int  `json:"max_context"`
	Keyed          bool `json:"api_key"`
}

// health asks who has the port.
func (c Client) health(ctx context.Context) (h health, err error) {
	_, body, err := Client{Port: c.Port}.get(ctx, "/health")
	if err == nil && (json.Unmarshal(body, &h) != nil || h.Service != "shale") {
		err = c.errNotShale()
	}
	return h, err
}

// Status reads /metrics, and also returns it as it came.
func (c Client) Status(ctx context.Context) (m compat.Metrics, body json.RawMessage, err error) {
	switch {
	case c.Port < 1 || c.Port > math.MaxUint16:
		return m, nil, fault.New(fault.Invalid, "There is no port %d.", c.Port).Fix("Give --port a number from 1 to 65535.")
	case strings.ContainsFunc(c.Key, unicode.IsControl):
		return m, nil, fault.New(fault.Invalid, "SHALE_API_KEY has a line break or another control character in it.").Fix("Set it to the key alone.")
	}
	if _, err := c.health(ctx); err != nil {
		return m, nil, err
	}
	code, body, err := c.get(ctx, "/metrics")
	const setKey = "Set SHALE_API_KEY to the key that it was started with."
	switch {
	case err != nil:
	case code == http.StatusUnauthorized && c.Key == "":
		err = fault.New(fault.Invalid, "The Shale on port %d needs a key.", c.Port).Fix(setKey)
	case code == http.StatusUnauthorized:
		err = fault.New(fault.Invalid, "The Shale on port %d refused the key.", c.Port).Fix(setKey)
	case code != http.StatusOK || json.Unmarshal(body, &m) != nil || m.Live.State == "":
		err = fault.New(fault.Network, "The Shale on port %d gave no readable status (HTTP %d).", c.Port, code).
			Fix("It may be of another version: restart it.")
	}
	return m, body, err
}

// Find describes whoever has the port. If no Shale has, the server is not Running, and warns of it.
func (c Client) Find(ctx context.Context) (agents.Server, error) {
	server := agents.Server{URL: fmt.Sprintf("http://127.0.0.1:%d", c.Port)}
	if c.Port < 1 || c.Port > math.MaxUint16 {
		return server, fault.New(fault.Invalid, "Clients need a fixed port, which %d is not.", c.Port).
			Fix("Give the setting api.port a number, or name the running Shale's with --port.")
	}
	for key := range strings.SplitSeq(c.Key, ",") {
		server.Key = cmp.Or(server.Key, strings.TrimSpace(key))
	}
	h, err := c.health(ctx)
	switch {
	case errors.Is(err, fault.NotFound):
		server.Warnings = []string{"Shale is not running, so these are its stored settings. Start it before the agent."}
	case err != nil:
		return server, err
	case h.Keyed && server.Key == "":
		return server, fault.New(fault.Invalid, "The Shale on port %d needs a key.", c.Port).Fix("Set SHALE_API_KEY to the key that it was started with.")
	default:
		server.Running = true
		server.Loaded = h.Loaded
		server.Model = h.Model
		server.ContextTokens = h.Context
		server.Images = h.Images
	}
	return server, nil
}

// get asks for a report, which must come soon.
func (c Client) get(ctx context.Context, route string) (code int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply, err := c.send(ctx, http.MethodGet, route, nil)
	if err != nil {
		return 0, nil, err
	}
	defer reply.Body.Close()
	body, err = io.ReadAll(io.LimitReader(reply.Body, mostBodyBytes))
	if err != nil {
		return 0, nil, c.explain(ctx, err)
	}
	return reply.StatusCode, body, nil
}

// send uses a bare transport, which takes no proxy and follows no redirect.
func (c Client) send(ctx context.Context, method, route string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("http://127.0.0.1:%d%s", c.Port, route), body)
	if err != nil {
		return nil, err
	}
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return reply, nil
}

func (c Client) explain(ctx context.Context, err error) error {
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		return fault.New(fault.Network, "The program on port %d does not answer.", c.Port).
			Fix("If it is Shale, restart it; if not, give Shale's port with --port.")
	case op != nil && op.Op == "dial":
		return fault.New(fault.NotFound, "Shale is not running on port %d.", c.Port).
			Fix("Start it with `shale` or `shale serve`, or give its port with --port.")
	}
	return c.errNotShale()
}

func (c Client) errNotShale() error {
	return fault.New(fault.Busy, "Port %d belongs to a program that is not Shale.", c.Port).Fix("Give Shale's port with --port.")
}
