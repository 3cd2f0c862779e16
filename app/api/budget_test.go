package api

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"
)

// heldRequest is a request that echoOrHold holds, and that takes a fifth of the server's budget: each value counts 32 bytes.
func heldRequest() string {
	return `{"messages":[{"role":"user","content":"hold"}],"stream":true,"unused":[0` + strings.Repeat(",0", 900_000) + `]}`
}

// upload sends all of a text, as the start of a body of that length, before it reads. It returns the reply's status.
func upload(t *testing.T, l pipeListener, route, text string, length int) (conn net.Conn, status int) {
	t.Helper()
	conn, _ = l.dial(t.Context(), "", "")
	t.Cleanup(func() { _ = conn.Close() })
	sent := make(chan error, 1)
	go func() {
		_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", route, length, text)
		sent <- err
	}()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // that would wait for a held stream's end
	if err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(io.Discard, reply.Body) }()
	if err := <-sent; err != nil {
		t.Errorf("got %d, but the request could not be sent: %v", reply.StatusCode, err)
	}
	return conn, reply.StatusCode
}

func TestLargeRequestsLeaveRoomForSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, stop := servePipes(t, loaded(echoOrHold))
		defer stop()
		want := func(what, body string, wanted int) net.Conn {
			t.Helper()
			conn, got := upload(t, l, chatRoute, body, len(body))
			if got != wanted {
				t.Errorf("%s: got %d, want %d", what, got, wanted)
			}
			return conn
		}
		socket, _ := dial(t, websocket.Dialer{NetDialContext: l.dial}, "localhost", nil)
		socket.send(`{"type":"chat","id":"first","request":%s}`, heldRequest())
		socket.next("accepted")
		want("the second", heldRequest(), http.StatusOK)
		third := want("the third", heldRequest(), http.StatusOK)

		want("a fourth", heldRequest(), http.StatusTooManyRequests)
		want("30 MB", "{"+hello+"}"+strings.Repeat(" ", 30_000_000), http.StatusTooManyRequests)
		socket.send(`{"id":"fourth","type":"chat","request":%s}`, heldRequest())
		if f := socket.next("error"); f.ID != "fourth" || f.Error.Code != "server_busy" {
			t.Errorf("a fourth on the socket: got %+v, want server_busy for its id", f)
		}
		large := `{"unused":[0` + strings.Repeat(",0", 900_000) + `]}`
		for _, route := range posts() {
			if _, got := upload(t, l, route, large, len(large)); got != http.StatusTooManyRequests {
				t.Errorf("a fourth at %s: got %d, want 429", route, got)
			}
		}
		want("a small one", "{"+hello+"}", http.StatusOK)

		_ = third.Close()
		socket.send(`{"type":"cancel","id":"first"}`)
		socket.next("done")
		synctest.Wait()
		want("in the place of the third", heldRequest(), http.StatusOK)
		want("in the place of the first", heldRequest(), http.StatusOK)
	})
}

func TestALargeUploadThatStallsIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, stop := servePipes(t, loaded(echoOrHold))
		defer stop()
		began := time.Now()
		if _, got := upload(t, l, chatRoute, strings.Repeat(" ", 2<<20), 30_000_000); got != http.StatusRequestTimeout || time.Since(began) > 5*time.Second {
			t.Errorf("got %d after %v, want 408 within 5 s", got, time.Since(began))
		}
	})
}
