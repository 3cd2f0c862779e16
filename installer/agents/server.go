package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"shale/internal/fault"
	"shale/internal/units"
)

const mostReplyBytes = 4 * units.MiB

// Server is a Shale as its clients see it.
type Server struct {
	URL           string   `json:"url"` // without /v1
	Key           string   `json:"-"`   // empty if it needs none
	Model         string   `json:"model,omitempty"`
	ContextTokens int      `json:"context,omitempty"` // 0 if unknown
	Embedders     []string `json:"embedding_models,omitempty"`
	Images        bool     `json:"images"`
	Running       bool     `json:"running"`
	Loaded        bool     `json:"loaded"`
	Warnings      []string `json:"warnings,omitempty"`
}

// Post sends JSON to a route and returns the answer, or the server's own words if it refuses. It takes no proxy and
// follows no redirect, so the key goes nowhere else.
func (s Server) Post(ctx context.Context, route, body string) (json.RawMessage, error) {
	if !s.Running {
		return nil, fault.New(fault.NotFound, "Shale is not running at %s.", s.URL).Fix("Start it, and try again.")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+route, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+s.key())
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	var answer []byte
	if err == nil {
		defer reply.Body.Close()
		answer, err = io.ReadAll(io.LimitReader(reply.Body, mostReplyBytes))
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fault.New(fault.Network, "Shale has stopped answering: %w.", err).Fix("Look at its log, and start it again."))
	}
	var refusal struct{ Error struct{ Message string } }
	if err := json.Unmarshal(answer, &refusal); err != nil || reply.StatusCode != http.StatusOK || refusal.Error.Message != "" {
		return nil, fault.New(fault.Network, "Shale refused (HTTP %d).", reply.StatusCode).
			Fix("%s", cmp.Or(refusal.Error.Message, "It may be of another version: restart it."))
	}
	return answer, nil
}
