// Package api serves the engine over HTTP on the loopback interface. Each dialect is a subpackage that translates
// to and from the engine's one request type; this package routes to them and decides who may ask.
package api

import (
	"context"
	"net/http"
	"path"
	"strings"

	"shale/app/api/internal/wire"
	"shale/app/api/openai"
	"shale/app/api/status"
	"shale/engine"
	"shale/telemetry"
)

// Backend is the engine and its machine as the API sees them. Its methods are called concurrently.
type Backend interface {
	// Generate blocks until the reply has ended, and calls onEvent on the caller's goroutine. It returns a fault or
	// the context's error.
	Generate(ctx context.Context, r engine.Request, onEvent func(engine.Event)) (engine.Result, error)
	Stats() engine.Stats
	// Telemetry returns the machine's latest sample, without waiting for a driver.
	Telemetry() telemetry.Snapshot
	// TelemetryHistory returns the last minute's samples, oldest first.
	TelemetryHistory() []telemetry.Snapshot
}

// Options configure a Handler.
type Options struct {
	// Key, if set, must come with every request but those for health, as a Bearer token or in X-Api-Key.
	Key string
	// Version is the program's, for the status routes. If it is empty, they give it as unknown.
	Version string
}

// Handler returns all routes, behind the Host, Origin and key checks.
func Handler(b Backend, o Options) http.Handler {
	key := strings.TrimSpace(o.Key)
	mux := http.NewServeMux()
	open := func(method, route string, h http.HandlerFunc) { mux.Handle(route, only(method, h)) }
	keyed := func(method, route string, h http.HandlerFunc) { mux.Handle(route, requireKey(key, only(method, h))) }

	for _, route := range []string{"/health", "/api/health"} {
		open(http.MethodGet, route, health(b, key != ""))
	}
	for _, route := range []string{"/v1/models", "/models"} {
		keyed(http.MethodGet, route, openai.Models(b))
		keyed(http.MethodGet, route+"/{id...}", openai.Model(b))
	}
	report := status.New(b, o.Version)
	for route, h := range report.Routes() {
		keyed(http.MethodGet, route, h)
	}
	keyed(http.MethodPost, "/v1/chat/completions", report.Counting(openai.Chat(b)))
	mux.HandleFunc("/", unknownRoute)
	return requireLocal(cleanPath(mux))
}

// cleanPath ignores trailing and doubled slashes, which come from joining a base URL to a route. The mux would
// redirect, and many clients do not repeat a POST.
func cleanPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = path.Clean("/"+r.URL.Path), ""
		next.ServeHTTP(w, r)
	})
}

func only(method string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method || (r.Method == http.MethodHead && method == http.MethodGet) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Allow", method)
		openai.WriteError(w, wire.Refuse(http.StatusMethodNotAllowed, "method_not_allowed",
			"%s does not take %s. Use %s.", r.URL.Path, r.Method, method))
	})
}

func unknownRoute(w http.ResponseWriter, r *http.Request) {
	openai.WriteError(w, wire.Refuse(http.StatusNotFound, "unknown_route",
		"There is no route %s. Chat is at /v1/chat/completions, so a client's base URL ends in /v1.", r.URL.Path))
}
