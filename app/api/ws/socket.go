package ws

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"

	"shale/app/api/internal/wire"
)

const (
	maxChats     = 16
	maxIDBytes   = 128
	pingInterval = 10 * time.Second // keeps proxies from closing a quiet socket
	closeGrace   = time.Second
)

// job names a chat by its id, or a subscription by its topic.
type job struct{ id, topic string }

// socket is one connection. One goroutine reads it, and each job has another.
type socket struct {
	*Sockets
	conn    *websocket.Conn
	caller  string
	running sync.WaitGroup
	writing sync.Mutex // is held while a message is written; take it before mu

	mu    sync.Mutex // guards the fields below
	jobs  map[job]context.CancelFunc
	chats int
}

// run returns when the connection is closed and its jobs have ended.
func (s *socket) run(server context.Context) {
	ctx, cancel := context.WithCancel(server)
	defer s.running.Wait()
	defer cancel()
	s.running.Go(func() { s.keep(ctx) })
	s.conn.SetReadLimit(wire.MaxBodyBytes)
	for s.receive(ctx) {
	}
}

// receive reads one message and acts on it. It reports whether the connection is still good.
func (s *socket) receive(ctx context.Context) bool {
	_, reader, err := s.conn.NextReader()
	if err != nil {
		return false
	}
	share := s.budget.NewShare()
	defer share.Release()
	text, err := share.ReadAll(reader, func(deadline time.Time) { _ = s.conn.SetReadDeadline(deadline) })
	if err != nil && !wire.IsBusy(err) {
		return false
	}
	_ = s.conn.SetReadDeadline(time.Time{}) // a broken connection shows at the next read
	var c command
	if err == nil {
		err = share.Parse(ctx, text, func() error {
			if err := c.decode(text); err != nil || c.Type != "chat" {
				return err
			}
			return s.startChat(ctx, c, share)
		})
	}
	if wire.IsBusy(err) {
		c = peek(text)
	}
	share.Release() // before a write, which may wait
	if err == nil && c.Type != "chat" {
		err = s.obey(ctx, c)
	}
	if err != nil {
		_, _ = io.Copy(io.Discard, reader) // a client may read nothing until it has sent all
		s.send(refusal(c, err))
	}
	return true
}

// keep pings until ctx ends, and then closes the connection, which frees its reader and writers.
func (s *socket) keep(ctx context.Context) {
	defer s.conn.Close()
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if s.writing.TryLock() { // else the socket is not quiet
				s.running.Go(func() {
					defer s.writing.Unlock()
					s.write(websocket.PingMessage, nil)
				})
			}
		case <-ctx.Done():
			farewell := websocket.FormatCloseMessage(websocket.CloseGoingAway, "Shale is stopping or moving to another port.")
			if p, ok := errors.AsType[*wire.Problem](context.Cause(ctx)); ok {
				farewell = websocket.FormatCloseMessage(websocket.ClosePolicyViolation, p.Code)
			}
			_ = s.conn.WriteControl(websocket.CloseMessage, farewell, time.Now().Add(closeGrace)) // the client may be gone
			return
		}
	}
}

func (c *command) decode(text []byte) error {
	if !utf8.Valid(text) {
		return wire.Refuse(http.StatusBadRequest, "invalid_json", "The message is not UTF-8 text. Send it as UTF-8.")
	}
	err := wire.Decode(text, c)
	if len(c.ID) > maxIDBytes {
		c.ID = ""
		return wire.Invalid("id", "The id is longer than %d bytes. Shorten it.", maxIDBytes)
	}
	return err
}

// obey carries out any command but a chat.
func (s *socket) obey(ctx context.Context, c command) error {
	switch c.Type {
	case "cancel":
		s.cancel(job{id: c.ID})
	case "subscribe", "unsubscribe":
		switch {
		case c.Topic != "telemetry" && c.Topic != "engine":
			return wire.Invalid("topic", "There is no topic %.40q. Use telemetry or engine.", c.Topic)
		case c.Type == "subscribe":
			s.subscribe(ctx, c.Topic)
		default:
			s.unsubscribe(c.Topic)
		}
	default:
		return wire.Invalid("type", "There is no message of the type %.40q. Use chat, cancel, subscribe or unsubscribe.", c.Type)
	}
	return nil
}

// cancel does nothing for a job that has ended: its last message may be on its way.
func (s *socket) cancel(j job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.jobs[j]; cancel != nil {
		cancel()
	}
}

func (s *socket) send(m message) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writeMessage(m)
}

func (s *socket) writeMessage(m message) {
	text, err := wire.Marshal(m)
	if err != nil {
		_ = s.conn.Close() // a client must not take a reply with a gap for a whole one
		return
	}
	s.write(websocket.TextMessage, text)
}

// write closes the connection of a client that has stopped reading. The caller holds s.writing.
func (s *socket) write(kind int, data []byte) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(wire.WriteTimeout)) // it only stores the time
	if err := s.conn.WriteMessage(kind, data); err != nil && !errors.Is(err, websocket.ErrCloseSent) {
		_ = s.conn.Close()
	}
}
