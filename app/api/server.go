package api

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"

	"shale/app/api/compat"
	"shale/internal/refusal"
)

// Server is the API on a port, which follows the settings while it runs. It is safe for concurrent use.
type Server struct {
	backend Backend
	address atomic.Pointer[net.TCPAddr]     // nil while no port is open; read without mu, so that a view never waits for a move
	report  atomic.Pointer[compat.Reporter] // that of the routes, likewise

	refusals refusal.Log

	mu      sync.Mutex // guards the fields below, and is held while the server moves
	routes  *routes    // made by the first Apply, and kept so that counters run on
	options Options
	stop    func() // closes the port and waits for its requests
}

// NewServer returns a server that does not listen yet.
func NewServer(b Backend) *Server { return &Server{backend: b} }

// Apply opens the port, or moves to another. A move cancels the running requests and closes the sockets; new keys,
// hosts and origins end only those that they no longer admit. After an error the server goes on as it was.
// Do not call it from a request of this server.
func (s *Server) Apply(o Options) error {
	if err := o.Validate(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.routes == nil {
		s.routes = newRoutes(s.backend, o)
		s.routes.refusals = &s.refusals
		s.report.Store(s.routes.report)
	}
	port, before := o.Port, s.Port()
	if port == 0 && s.options.Port == 0 {
		port = before
	}
	if before != 0 && port == before && o.LAN == s.options.LAN {
		s.options = o
		s.routes.apply(o)
		return nil
	}
	if port == before {
		s.close() // loopback and all interfaces cannot share a port
	}
	l, err := listen(port, o.LAN)
	if err != nil {
		if s.Port() != before {
			s.reopen(before)
		}
		return err
	}
	s.close() // before the rules change: those for loopback may ask for no key
	s.options = o
	s.routes.apply(o)
	s.start(l)
	return nil
}

func (s *Server) reopen(port int) {
	l, err := listen(port, s.options.LAN)
	if err != nil {
		slog.Error("the API lost its port", "err", err)
		return
	}
	s.start(l)
}

func (s *Server) start(l net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	handler := s.routes
	serving.Go(func() {
		if err := serve(ctx, l, handler); err != nil {
			slog.Error("the API stopped", "err", err)
		}
	})
	s.address.Store(l.Addr().(*net.TCPAddr))
	s.stop = func() {
		cancel()
		serving.Wait()
	}
}

func (s *Server) close() {
	if s.address.Swap(nil) != nil {
		s.stop()
	}
}

// Port is 0 while none is open.
func (s *Server) Port() int {
	if a := s.address.Load(); a != nil {
		return a.Port
	}
	return 0
}

// Close cancels the running requests, closes the sockets and the port, and waits for them. Apply opens it again.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.close()
}

// CatchUp takes the engine's latest requests into the histograms. Call it after a request that did not come through the
// server, since the engine keeps only so many.
func (s *Server) CatchUp() {
	if report := s.report.Load(); report != nil {
		report.CatchUp()
	}
}

// URL is the base URL for clients on this computer, or "" while no port is open.
func (s *Server) URL() string {
	if port := s.Port(); port != 0 {
		return baseURL(loopback, port)
	}
	return ""
}

// LANURLs are the base URLs for other computers, one for each IPv4 address of this one. There are none unless the API
// is shared.
func (s *Server) LANURLs() (urls []string) {
	open := s.address.Load()
	if open == nil || open.IP.IsLoopback() {
		return nil
	}
	addresses, _ := net.InterfaceAddrs() // without them, there is nothing to list
	for _, a := range addresses {
		if p, err := netip.ParsePrefix(a.String()); err == nil && p.Addr().Is4() && p.Addr().IsGlobalUnicast() {
			urls = append(urls, baseURL(p.Addr().String(), open.Port))
		}
	}
	return urls
}

func baseURL(host string, port int) string {
	return "http://" + net.JoinHostPort(host, strconv.Itoa(port)) + "/v1"
}
