// Package api serves the engine over HTTP and WebSocket. Each dialect is a subpackage that translates to and from
// the engine's one request type; this package routes to them and decides who may ask.
package api

import (
	"context"
	"net/http"
	"path"
	"strings"

	"shale/app/api/anthropic"
	"shale/app/api/compat"
	"shale/app/api/internal/wire"
	"shale/app/api/openai"
	"shale/app/api/responses"
	"shale/app/api/ws"
	"shale/engine"
)

// Backend is the pool of models and its machine, as the API sees them. models.Pool explains the methods that it has.
// They are called concurrently. None of them starts a download, or takes a name for a file's.
type Backend interface {
	wire.Backend
	wire.Embedder
	openai.Lister
	compat.Source
	compat.Pool
}

// Handler returns all routes, behind the Host, Origin and key checks. Server puts them on a port.
func Handler(b Backend, o Options) http.Handler { return newRoutes(b, o) }

// routes is the whole API.
type routes struct {
	guard  *guard
	mux    *http.ServeMux
	budget *wire.Budget
	report *compat.Reporter
}

func newRoutes(backend Backend, o Options) *routes {
	mux := http.NewServeMux()
	r := &routes{mux: mux, budget: wire.NewBudget(), guard: &guard{next: mux, running: map[*http.Request]context.CancelCauseFunc{}}}
	r.apply(o)
	report := compat.New(backend, o.Version)
	r.report = report
	b := counted{backend, report}

	r.get(compat.Health(b, r.guard.keyed), "/health", "/api/health")
	listing := openai.NewModels(b)
	r.get(listing.List, "/v1/models", "/models")
	r.add(http.MethodGet, listing.Describe, "/v1/models/{id...}", "/models/{id...}")
	for route, h := range report.Routes() {
		r.get(h, route)
	}
	for route, dialect := range map[string]func(wire.Backend, http.ResponseWriter, *http.Request) error{
		"/v1/chat/completions":       openai.Chat,
		"/v1/messages":               anthropic.Messages,
		"/v1/messages/count_tokens":  anthropic.CountTokens,
		"/v1/responses":              responses.Create,
		"/v1/responses/input_tokens": responses.InputTokens,
	} {
		r.add(http.MethodPost, func(w http.ResponseWriter, request *http.Request) error { return dialect(b, w, request) }, route)
	}
	r.add(http.MethodPost, func(w http.ResponseWriter, request *http.Request) error { return openai.Embeddings(b, w, request) },
		"/v1/embeddings", "/embeddings")
	r.add(http.MethodGet, report.Requests, "/api/requests")
	r.add(http.MethodGet, ws.New(b, report, r.budget).Serve, socketRoute)
	for route, h := range compat.NewControl(b, report).Routes() {
		r.add(http.MethodPost, h, route)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, request *http.Request) { refuse(w, request, unknownRoute(request)) })
	return r
}

func (r *routes) apply(o Options) { r.guard.setRules(newRules(o)) }

// ServeHTTP ignores trailing and doubled slashes and a doubled /v1, which come from joining a base URL to a route.
// The mux would redirect, and many clients do not repeat a POST.
func (r *routes) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	share := r.budget.NewShare()
	defer share.Release()
	request = request.Clone(wire.WithShare(request.Context(), share))
	route := path.Clean("/" + request.URL.Path)
	if strings.HasPrefix(route, "/v1/v1/") {
		route = strings.TrimPrefix(route, "/v1")
	}
	request.URL.Path, request.URL.RawPath = route, ""
	r.guard.ServeHTTP(w, request)
}

const socketRoute = "/v1/ws"

// add routes one method to a handler, which returns an error only if it has sent nothing.
func (r *routes) add(method string, h func(http.ResponseWriter, *http.Request) error, paths ...string) {
	for _, route := range paths {
		r.mux.HandleFunc(route, func(w http.ResponseWriter, request *http.Request) {
			var err error
			switch {
			case route != socketRoute && ws.IsUpgrade(request):
				// On this status, Codex falls back to HTTP at once.
				err = wire.Refuse(http.StatusUpgradeRequired, "no_websocket",
					"%s is not a WebSocket. Send a plain %s, or connect to %s.", request.URL.Path, method, socketRoute)
			case request.Method == method || (request.Method == http.MethodHead && method == http.MethodGet):
				err = h(w, request)
			default:
				w.Header().Set("Allow", method)
				err = wire.Refuse(http.StatusMethodNotAllowed, "method_not_allowed",
					"%s does not take %s. Use %s.", request.URL.Path, request.Method, method)
			}
			switch {
			case wire.IsBusy(err):
				wire.AnswerEarly(w, request, func() { refuse(w, request, err) })
			case err != nil:
				refuse(w, request, err)
			}
		})
	}
}

// get adds a report, which cannot fail.
func (r *routes) get(h http.HandlerFunc, paths ...string) {
	r.add(http.MethodGet, func(w http.ResponseWriter, request *http.Request) error {
		h(w, request)
		return nil
	}, paths...)
}

// refuse answers with an error in the shape that the caller's dialect reads.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if strings.HasPrefix(r.URL.Path, "/v1/messages") || r.Header.Get("Anthropic-Version") != "" {
		anthropic.WriteError(w, err)
	} else {
		openai.WriteError(w, err)
	}
}

// unknownRoute says what to do in place of the routes that other servers have.
func unknownRoute(r *http.Request) error {
	remedy := "Give an OpenAI client a base URL that ends in /v1, and an Anthropic client one without it."
	switch route := r.URL.Path; {
	case strings.HasPrefix(route, "/v1/responses/"):
		remedy = "Shale stores no responses: keep the conversation in the client."
	case strings.HasPrefix(route, "/slots/"):
		remedy = "Shale saves and restores conversations by itself: send the prompt again."
	case route == "/v1/telemetry" || route == "/api/expert-heat" || route == "/api-monitor":
		remedy = "Read /metrics, or subscribe to telemetry at " + socketRoute + "."
	case route == "/settings" || route == "/config":
		remedy = "Change settings in the window or with `shale settings`."
	case route == "/v1/completions" || strings.HasPrefix(route, "/v1/images/"):
		remedy = "Shale only chats: use /v1/chat/completions, /v1/responses or /v1/messages."
	}
	return wire.Refuse(http.StatusNotFound, "unknown_route", "There is no route %s. %s", r.URL.Path, remedy)
}

// counted has each request taken into the histograms as it ends. The engine keeps only the latest ones, and scrapes
// may be far apart.
type counted struct {
	Backend
	report *compat.Reporter
}

func (c counted) Generate(ctx context.Context, r engine.Request, onEvent func(engine.Event)) (engine.Result, error) {
	defer c.report.CatchUp()
	return c.Backend.Generate(ctx, r, onEvent)
}

func (c counted) Embed(ctx context.Context, r engine.EmbedRequest) (engine.Embeddings, error) {
	defer c.report.CatchUp()
	return c.Backend.Embed(ctx, r)
}
