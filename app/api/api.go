// Package api serves the engine over HTTP and WebSocket. Each dialect is a subpackage that translates to and from
// the engine's one request type; this package routes to them and decides who may ask.
package api

import (
	"context"
	"net/http"
	"path"
	"strings"

	"shale/app/api/compat"
	"shale/app/api/internal/wire"
	"shale/app/api/llamacpp"
	"shale/app/api/ollama"
	"shale/app/api/openai"
	"shale/app/api/ws"
	"shale/engine"
	"shale/internal/refusal"
)

// Backend is the pool of models and its machine, as the API sees them. models.Pool explains the methods that it has.
// They are called concurrently. None of them starts a download, or takes a name for a file's.
type Backend interface {
	wire.Backend
	wire.Embedder
	openai.Lister
	compat.Source
	compat.Pool
	llamacpp.Pool
	ollama.Backend
	Prompts() *engine.Prompts
}

// Handler returns all routes, behind the Host, Origin and key checks. Server puts them on a port.
func Handler(b Backend, o Options) http.Handler { return newRoutes(b, o) }

// routes is the whole API.
type routes struct {
	guard  *guard
	mux    *http.ServeMux
	budget *wire.Budget
	report *compat.Reporter

	refusals *refusal.Log // nil unless a Server shows them
}

func newRoutes(backend Backend, o Options) *routes {
	mux := http.NewServeMux()
	r := &routes{mux: mux, budget: wire.NewBudget(), guard: &guard{next: mux, running: map[*http.Request]context.CancelCauseFunc{}}}
	r.apply(o)
	r.report = compat.New(backend, o.Version)
	r.addAll(counted{backend, r.report}, o.Version)
	return r
}

func (r *routes) apply(o Options) { r.guard.setRules(newRules(o)) }

// ServeHTTP ignores trailing and doubled slashes, and a /v1 too many, which come from joining a base URL to a route.
// The mux would redirect, and many clients do not repeat a POST.
func (r *routes) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	share := r.budget.NewShare()
	defer share.Release()
	request = request.Clone(wire.WithShare(r.withRefusals(request.Context()), share))
	route := path.Clean("/" + request.URL.Path)
	if strings.HasPrefix(route, "/v1/v1/") || strings.HasPrefix(route, "/v1/api/") {
		route = strings.TrimPrefix(route, "/v1")
	}
	request.URL.Path, request.URL.RawPath = route, ""
	r.guard.ServeHTTP(w, request)
}

// anyMethod stands for all methods.
const anyMethod = ""

// add routes one method to a handler.
func (r *routes) add(method string, h handler, paths ...string) {
	for _, route := range paths {
		r.mux.HandleFunc(route, func(w http.ResponseWriter, request *http.Request) {
			var err error
			switch {
			case route != socketRoute && ws.IsUpgrade(request):
				// On this status, Codex falls back to HTTP at once.
				err = wire.Refuse(http.StatusUpgradeRequired, "no_websocket",
					"%s is not a WebSocket. Send a plain %s, or connect to %s.", request.URL.Path, method, socketRoute)
			case method == anyMethod || request.Method == method || (request.Method == http.MethodHead && method == http.MethodGet):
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
