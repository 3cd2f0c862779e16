package wire

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// Clients give up on a silent stream after about five minutes, and a long prompt takes longer than that.
	heartbeatInterval = 10 * time.Second
	// A client that takes no bytes for this long counts as gone.
	writeTimeout = time.Minute
)

// WriteJSON sends a whole reply. A client that has gone cannot be told that it missed it.
func WriteJSON(w http.ResponseWriter, status int, reply any) {
	body, err := json.Marshal(reply)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	Write(w, status, "application/json", append(body, '\n'))
}

// Write sends a whole reply of any type.
func Write(w http.ResponseWriter, status int, contentType string, body []byte) {
	begin(w, status, contentType)
	_ = write(w, body)
}

func begin(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}

func write(w http.ResponseWriter, data []byte) error {
	// A writer without deadlines still works.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	_, err := w.Write(data)
	return err
}

// Events is a stream of server-sent events. Its first event sends the status 200; until then, the handler may still
// answer in another way. Only the handler's goroutine uses it.
type Events struct {
	w      http.ResponseWriter
	cancel context.CancelFunc

	mu      sync.Mutex // keeps the heartbeat's writes apart from the handler's, and guards the fields below
	timer   *time.Timer
	started bool
	quiet   bool // no more heartbeats
}

// NewEvents starts a stream that sends heartbeat() after every ten seconds of silence, until StopHeartbeat.
// Heartbeat runs on another goroutine. When a write fails, the stream calls cancel.
func NewEvents(w http.ResponseWriter, cancel context.CancelFunc, heartbeat func() any) *Events {
	e := &Events{w: w, cancel: cancel}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.timer = time.AfterFunc(heartbeatInterval, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !e.quiet {
			e.sendJSON(heartbeat())
		}
	})
	return e
}

// Send writes an event whose data is JSON.
func (e *Events) Send(data any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sendJSON(data)
}

// SendLine writes an event whose data is one line of text.
func (e *Events) SendLine(line string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.send([]byte(line))
}

// StopHeartbeat must be called before the handler returns. It reports whether the status has been sent.
func (e *Events) StopHeartbeat() (started bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.quiet = true
	e.timer.Stop()
	return e.started
}

func (e *Events) sendJSON(data any) {
	line, err := json.Marshal(data)
	if err != nil {
		e.cancel()
		return
	}
	e.send(line)
}

func (e *Events) send(line []byte) {
	if !e.started {
		e.started = true
		begin(e.w, http.StatusOK, "text/event-stream")
	}
	err := write(e.w, slices.Concat([]byte("data: "), line, []byte("\n\n")))
	if err != nil || http.NewResponseController(e.w).Flush() != nil {
		e.cancel()
	} else if !e.quiet {
		e.timer.Reset(heartbeatInterval)
	}
}
