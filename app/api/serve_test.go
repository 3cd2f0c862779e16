package api

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"shale/engine"
	"shale/internal/fault"
)

func TestListen(t *testing.T) {
	l, err := listen(0, false)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	address := l.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() {
		t.Errorf("got %v, want a loopback address", address)
	}
	_, busy := listen(address.Port, false)
	for _, err := range []error{
		busy,
		listenFault(address.Port, os.NewSyscallError("bind", winsockAddressInUse)),
		listenFault(address.Port, os.NewSyscallError("bind", winsockAccessDenied)),
	} {
		if !errors.Is(err, fault.Busy) || !strings.Contains(err.Error(), strconv.Itoa(address.Port)) ||
			!strings.Contains(err.Error(), "--port") {
			t.Errorf("got %v, want a busy port and its remedy", err)
		}
	}
}

func TestServeReportsALostListener(t *testing.T) {
	l := newPipeListener()
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
	if err := serve(t.Context(), l, http.NotFoundHandler()); !errors.Is(err, fault.Network) {
		t.Errorf("got %v, want a network fault", err)
	}
}

// pipeListener connects in memory, so that the fake clock runs.
type pipeListener struct {
	conns chan net.Conn
	open  context.Context
	shut  context.CancelFunc
}

func newPipeListener() pipeListener {
	open, shut := context.WithCancel(context.Background())
	return pipeListener{make(chan net.Conn), open, shut}
}

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { l.shut(); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.conns <- far
	return near, nil
}

// servePipes serves a backend in memory. Stop ends the server and waits for it.
func servePipes(t *testing.T, b Backend) (l pipeListener, stop func()) {
	l, served := newPipeListener(), make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { served <- serve(ctx, l, Handler(b, Options{})) }()
	return l, func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	}
}

// open serves g, and returns once a request has its status.
func open(t *testing.T, g generator, route, fields string) (body io.Reader, stop func()) {
	l, stop := servePipes(t, loaded(g))
	client := http.Client{Transport: &http.Transport{DialContext: l.dial}}
	reply, err := client.Post("http://localhost"+route, "application/json", strings.NewReader(greeting(route, fields)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reply.Body.Close() })
	return reply.Body, stop
}

func openStream(t *testing.T, g generator) (body io.Reader, stop func()) {
	return open(t, g, chatRoute, streaming)
}

// untilCancelled accepts a request, and then stays silent for three hours or until it is cancelled.
func untilCancelled(ended chan<- time.Duration) generator {
	return func(ctx context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
		began := time.Now()
		emit(engine.Event{Kind: engine.Accepted})
		select {
		case <-ctx.Done():
		case <-time.After(3 * time.Hour):
		}
		ended <- time.Since(began)
		return engine.Result{}, ctx.Err()
	}
}

func TestAStreamOutlastsEveryTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan time.Duration, 1)
		body, stop := openStream(t, untilCancelled(ended))
		defer stop()
		text, err := io.ReadAll(body)
		if took := <-ended; err != nil || took != 3*time.Hour || !strings.HasSuffix(string(text), "[DONE]\n\n") {
			t.Errorf("got %v after %v, want a finished stream after three hours", err, took)
		}
	})
}

func TestAClientThatStopsReadingIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan time.Duration, 1)
		_, stop := openStream(t, untilCancelled(ended))
		defer stop()
		if got, want := <-ended, 10*time.Second+time.Minute; got != want {
			t.Errorf("got a cancel after %v, want it a minute after the first heartbeat", got)
		}
	})
}

func TestShutdownTellsRunningStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, stop := openStream(t, untilCancelled(make(chan time.Duration, 1)))
		stopped := make(chan struct{})
		go func() { stop(); close(stopped) }()
		text, err := io.ReadAll(body)
		if <-stopped; err != nil || !strings.HasSuffix(string(text), `"code":"cancelled"}}`+"\n\n") {
			t.Errorf("got %s, %v, want a stream that ends with its error", text, err)
		}
	})
}

func TestShutdownDoesNotWaitForAStuckClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, stop := openStream(t, untilCancelled(make(chan time.Duration, 1)))
		began := time.Now()
		stop()
		if got := time.Since(began); got != shutdownGrace {
			t.Errorf("got a shutdown of %v, want %v", got, shutdownGrace)
		}
	})
}
