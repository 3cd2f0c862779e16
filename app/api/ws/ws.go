// Package ws serves chats and subscriptions over a WebSocket. docs/websocket.md has the protocol.
//
// Nothing is queued for a socket here. A chat or a subscription waits for its turn to write; meanwhile the engine keeps
// the chat's events, which the context's size bounds, and drops the subscription's.
package ws

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"

	"shale/app/api/compat"
	"shale/app/api/internal/wire"
	"shale/app/models"
	"shale/engine"
)

const (
	protocol = "shale"
	// keyPrefix begins a subprotocol that carries the API key. Browsers can set no other header on a WebSocket, and a
	// key in the URL would end up in logs.
	keyPrefix  = "key."
	maxSockets = 64
)

// Backend is the part of api.Backend that sockets use.
type Backend interface {
	wire.Backend
	Stats() engine.Stats
	Subscribe(ctx context.Context) <-chan models.Notice
}

// Sockets accepts WebSockets. It is safe for concurrent use.
type Sockets struct {
	backend Backend
	report  *compat.Reporter
	budget  *wire.Budget
	places  chan struct{} // holds a value for each open socket
}

// New returns Sockets with none open.
func New(b Backend, report *compat.Reporter, budget *wire.Budget) *Sockets {
	return &Sockets{backend: b, report: report, budget: budget, places: make(chan struct{}, maxSockets)}
}

// IsUpgrade reports whether a request asks for a WebSocket.
func IsUpgrade(r *http.Request) bool { return websocket.IsWebSocketUpgrade(r) }

// Key returns the API key among a request's subprotocols, or "".
func Key(r *http.Request) string {
	for _, offered := range websocket.Subprotocols(r) {
		if escaped, ok := strings.CutPrefix(offered, keyPrefix); ok {
			key, _ := url.PathUnescape(escaped) // empty if it is malformed
			return key
		}
	}
	return ""
}

// Serve runs a socket until the client closes it or the request's context ends. The caller has checked Host, Origin
// and key. An error means that nothing was sent.
func (s *Sockets) Serve(w http.ResponseWriter, r *http.Request) (refusal error) {
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
	default:
		return wire.Refuse(http.StatusTooManyRequests, "too_many_sockets",
			"%d WebSockets are open already. Close one; each can carry several chats.", maxSockets)
	}
	upgrader := websocket.Upgrader{
		Subprotocols:     []string{protocol},
		HandshakeTimeout: wire.WriteTimeout,
		CheckOrigin:      func(*http.Request) bool { return true },
		Error: func(_ http.ResponseWriter, _ *http.Request, code int, _ error) {
			refusal = wire.Refuse(code, "not_a_websocket", "%s takes only WebSockets. Connect with a WebSocket client.", r.URL.Path)
		},
	}
	if conn, err := upgrader.Upgrade(w, r, nil); err == nil {
		(&socket{Sockets: s, conn: conn, caller: wire.Caller(r), jobs: map[job]context.CancelFunc{}}).run(r.Context())
	}
	return refusal
}
