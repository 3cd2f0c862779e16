package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/chat"
)

// frame has the fields of a socket's messages that the tests read.
type frame struct {
	Type, ID, Text, Finish string
	Call                   struct{ Name, Arguments string }
	Error                  apiError
	Usage                  struct {
		PromptTokens int `json:"prompt_tokens"`
	}
	Sample struct{ Engine struct{ Model string } }
	Notice struct {
		Kind, State string
		Request     struct{ Client, Finish string }
	}
}

type socketClient struct {
	t *testing.T
	*websocket.Conn
}

// dial returns the handshake's status, and a client if that is 101.
func dial(t *testing.T, d websocket.Dialer, host string, header http.Header) (c socketClient, status int) {
	t.Helper()
	conn, reply, err := d.DialContext(t.Context(), "ws://"+host+socketRoute, header)
	if reply == nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return socketClient{t, conn}, reply.StatusCode
}

// openSocket serves a backend in memory.
func openSocket(t *testing.T, b Backend) (c socketClient, stop func()) {
	l, stop := servePipes(t, b)
	c, _ = dial(t, websocket.Dialer{NetDialContext: l.dial}, "localhost", nil)
	return c, stop
}

func (c socketClient) send(format string, args ...any) {
	c.t.Helper()
	if err := c.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, format, args...)); err != nil {
		c.t.Fatal(err)
	}
}

func (c socketClient) chat(id, text string) {
	c.t.Helper()
	c.send(`{"type":"chat","id":%q,"request":{"messages":[{"role":"user","content":%q}]}}`, id, text)
}

// next skips to a message of the type, or of any if that is empty.
func (c socketClient) next(kind string) frame {
	c.t.Helper()
	for {
		var f frame
		if err := c.ReadJSON(&f); err != nil {
			c.t.Fatalf("waiting for %q: %v", kind, err)
		}
		if kind == "" || f.Type == kind {
			return f
		}
	}
}

// closeCode reads to the end of the socket.
func (c socketClient) closeCode() int {
	for {
		if _, _, err := c.ReadMessage(); err != nil {
			if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
				return closed.Code
			}
			return 0
		}
	}
}

// echoOrHold echoes, but holds the text "hold" until it is cancelled.
func echoOrHold(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	if r.Messages[0].Text != "hold" {
		return thinkThenEcho(ctx, r, emit)
	}
	emit(engine.Event{Kind: engine.Accepted})
	<-ctx.Done()
	return engine.Result{Finish: engine.FinishCancelled}, ctx.Err()
}

func TestChatsShareASocketAndAreCancelledAlone(t *testing.T) {
	c, stop := openSocket(t, loaded(echoOrHold))
	defer stop()
	c.chat("held", "hold")
	c.next("accepted")
	for range 2 { // an id is free again once its chat is done
		want, got := map[string]string{}, map[string]string{}
		for i := range 8 {
			id := fmt.Sprint("chat ", i)
			want[id] = "Let me see." + id + " 🦀stop"
			c.chat(id, id+" 🦀")
		}
		for done := 0; done < len(want); {
			f := c.next("")
			if got[f.ID] += f.Text + f.Finish + f.Error.Message; f.Type == "done" || f.Type == "error" {
				done++
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	c.send(`{"type":"cancel","id":"unknown"}`)
	c.send(`{"type":"cancel","id":"held"}`)
	if f := c.next(""); f.Type != "done" || f.ID != "held" || f.Finish != "cancelled" {
		t.Errorf("got %+v, want the held chat cancelled", f)
	}
	go c.closeCode()
}

func TestASocketGivesWholeCalls(t *testing.T) {
	c, stop := openSocket(t, loaded(calling(chat.Call{ID: "a", Name: "read", Arguments: `{"z":1}`})))
	defer stop()
	c.chat("1", "Hi")
	if call, done := c.next("call").Call, c.next(""); call.Name != "read" || call.Arguments != `{"z":1}` || done.Finish != "tool_calls" {
		t.Errorf("got %+v and %+v", call, done)
	}
	go c.closeCode()
}

func TestASocketOutlivesBadMessages(t *testing.T) {
	c, stop := openSocket(t, loaded(echoOrHold))
	defer stop()
	refused := func(text, wantID, wantCode string) {
		t.Helper()
		c.send("%s", text)
		if f := c.next(""); f.Type != "error" || f.ID != wantID || f.Error.Code != wantCode {
			t.Errorf("%.60q: got %+v, want %s for %q", text, f, wantCode, wantID)
		}
	}
	const request = `,"request":{` + hello + `}}`
	refused(`{`, "", "invalid_json")
	refused("\"\xff\"", "", "invalid_json")
	refused(strings.Repeat("[", 200), "", "invalid_json")
	refused(`{"type":"dance","id":"a"}`, "", "invalid_value")
	refused(`{"type":"subscribe","topic":"weather"}`, "", "invalid_value")
	refused(`{"type":"chat"`+request, "", "invalid_value")
	refused(`{"type":"chat","id":"`+strings.Repeat("a", 129)+`"`+request, "", "invalid_value")
	refused(`{"type":"chat","id":"a"}`, "a", "invalid_value")
	refused(`{"type":"chat","id":"a","request":{"n":2}}`, "a", "unsupported_parameter")
	for i := range 16 {
		c.chat(fmt.Sprint(i), "hold")
		c.next("accepted")
	}
	refused(`{"type":"chat","id":"0"`+request, "", "id_in_use")
	refused(`{"type":"chat","id":"a"`+request, "a", "too_many_chats")

	// The header of a frame one byte past the limit is enough.
	go func() { _, _ = c.NetConn().Write([]byte{0x81, 0xff, 0, 0, 0, 0, 2, 0, 0, 1, 0, 0, 0, 0}) }()
	if got := c.closeCode(); got != websocket.CloseMessageTooBig {
		t.Errorf("got the close code %d, want 1009", got)
	}
}

func TestUpgradesAreGuarded(t *testing.T) {
	s := startServer(t, loaded(nil), Options{Key: "se cret/+=", Origins: []string{"https://chat.example"}})
	key := []string{"shale", "key.se%20cret%2F%2B%3D"}
	for _, c := range []struct {
		protocols     []string
		header, value string
		want          int
	}{
		{nil, "Authorization", "Bearer se cret/+=", 101},
		{key, "Origin", "https://chat.example", 101},
		{key, "Origin", "http://localhost:3000", 403},
		{key[:1], "Origin", "https://chat.example", 401},
		{[]string{"shale", "key.%"}, "X-Api-Key", "guess", 401},
		{key, "Origin", "https://page.example", 403},
		{key, "Origin", "null", 403},
		{key, "Host", "rebind.example", 403},
	} {
		client, got := dial(t, websocket.Dialer{Subprotocols: c.protocols}, hostOf(s), http.Header{c.header: {c.value}})
		if got != c.want || (got == 101 && c.protocols != nil && client.Subprotocol() != "shale") {
			t.Errorf("%q with %s %s: got %d, want %d and the key not echoed", c.protocols, c.header, c.value, got, c.want)
		}
	}
}

func TestSocketsAreLimited(t *testing.T) {
	s := startServer(t, loaded(nil), Options{})
	for i := range 65 {
		if _, got := dial(t, websocket.Dialer{}, hostOf(s), nil); (got == http.StatusTooManyRequests) != (i == 64) {
			t.Errorf("socket %d: got %d", i+1, got)
		}
	}
}

// sampled counts the samples that are taken of it.
type sampled struct {
	apitest.Fake
	samples *atomic.Int32
}

func (s sampled) Stats() engine.Stats {
	s.samples.Add(1)
	return s.State
}

func TestTelemetrySkipsWhatAReaderIsTooSlowFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := sampled{loaded(nil), new(atomic.Int32)}
		c, stop := openSocket(t, b)
		defer stop()
		began := time.Now()
		c.send(`{"type":"subscribe","topic":"telemetry"}`)
		c.send(`{"type":"subscribe","topic":"telemetry"}`)
		for i := range 3 {
			if f := c.next(""); f.Sample.Engine.Model != modelID || time.Since(began) != time.Duration(i)*time.Second {
				t.Errorf("got %+v after %v, want a sample a second", f, time.Since(began))
			}
		}
		time.Sleep(50 * time.Second)
		if got := b.samples.Load(); got != 4 {
			t.Errorf("got %d samples, want 3 that were read and 1 that waits", got)
		}
		time.Sleep(time.Minute)
		if got := c.closeCode(); got != websocket.CloseAbnormalClosure {
			t.Errorf("got the close code %d, want a reader that has stopped to be dropped", got)
		}
	})
}

func TestShutdownDoesNotWaitForAStuckSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, stop := openSocket(t, loaded(echoOrHold))
		c.chat("1", "hold")
		synctest.Wait()
		began := time.Now()
		stop()
		if got := time.Since(began); got > shutdownGrace {
			t.Errorf("got a shutdown of %v", got)
		}
	})
}
