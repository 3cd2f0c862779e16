package api

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"time"

	"shale/app/api/internal/wire"
	"shale/internal/fault"
)

// Winsock's codes, which package syscall does not match to their POSIX names.
const (
	winsockAddressInUse = syscall.Errno(10048)
	winsockAccessDenied = syscall.Errno(10013) // another program holds the port exclusively, or Hyper-V reserved it
)

// There is no limit on a whole reply, which may take hours. Package wire limits each write instead.
const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	shutdownGrace  = 2 * time.Second
	maxHeaderBytes = 64 << 10
)

const loopback = "127.0.0.1"

// listen opens a port on loopback, or if shared, on every interface. Port 0 takes any free one.
func listen(port int, shared bool) (net.Listener, error) {
	host := loopback
	if shared {
		host = "0.0.0.0"
	}
	l, err := net.Listen("tcp4", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, listenFault(port, err)
	}
	return l, nil
}

func listenFault(port int, err error) error {
	const remedy = "Close that program, or choose another port with --port."
	switch {
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, winsockAddressInUse):
		return fault.New(fault.Busy, "Port %d is in use by another program, perhaps another Shale.", port).Fix(remedy)
	case errors.Is(err, winsockAccessDenied):
		return fault.New(fault.Busy, "Port %d is reserved by Windows or another program.", port).
			Fix("Choose another port with --port.")
	case errors.Is(err, syscall.EACCES):
		return fault.New(fault.Invalid, "Port %d needs administrator rights.", port).
			Fix("Choose a port from 1024 up with --port.")
	}
	return fault.New(fault.Network, "Port %d cannot be opened: %w.", port, err).Fix("Try another port with --port.")
}

// serve answers requests until ctx ends, and closes l. It then cancels the running requests, gives them two seconds
// to tell their clients, closes the connections, waits for the handlers and returns nil.
func serve(ctx context.Context, l net.Listener, h http.Handler) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	handlers := &waited{next: h}
	defer handlers.wait()
	server := &http.Server{
		Handler:           handlers,
		BaseContext:       func(net.Listener) context.Context { return wire.WithLife(ctx) },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       wire.UploadTimeout, // ends once the body has arrived
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
	}
	closed := make(chan struct{})
	context.AfterFunc(ctx, func() {
		defer close(closed)
		grace, stop := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer stop()
		if server.Shutdown(grace) != nil {
			_ = server.Close() // its only error is the listener's, which Shutdown has closed
		}
	})
	err := server.Serve(l)
	cancel()
	<-closed
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fault.New(fault.Network, "The API stopped accepting connections: %w.", err).Fix("Start Shale again.")
}

// waited knows when its requests have ended. Shutdown waits neither for WebSockets nor, after its grace, for anything
// else.
type waited struct {
	next    http.Handler
	running sync.WaitGroup

	mu     sync.Mutex // guards closed, so that nothing is added to running while it is waited for
	closed bool
}

func (h *waited) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	if h.closed {
		h.mu.Unlock()
		panic(http.ErrAbortHandler) // its connection is gone
	}
	h.running.Add(1)
	h.mu.Unlock()
	defer h.running.Done()
	h.next.ServeHTTP(w, r)
}

func (h *waited) wait() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.running.Wait()
}
