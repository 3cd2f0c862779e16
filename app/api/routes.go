package api

import (
	"net/http"
	"slices"
	"strings"

	"shale/app/api/anthropic"
	"shale/app/api/compat"
	"shale/app/api/internal/wire"
	"shale/app/api/llamacpp"
	"shale/app/api/ollama"
	"shale/app/api/openai"
	"shale/app/api/responses"
	"shale/app/api/ws"
)

const socketRoute = "/v1/ws"

// handler returns an error only if it has sent nothing.
type handler = func(http.ResponseWriter, *http.Request) error

// with gives a handler the part of the backend that it uses.
func with[B any](backend B, h func(B, http.ResponseWriter, *http.Request) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error { return h(backend, w, r) }
}

func (r *routes) addAll(b Backend, version string) {
	r.addReports(b)
	r.addDialects(b)
	r.addOllama(ollama.New(b, version))
	r.add(http.MethodGet, ws.New(b, r.report, r.budget).Serve, socketRoute)
	for route, h := range compat.NewControl(b, r.report).Routes() {
		r.add(http.MethodPost, h, route)
	}
	r.mux.HandleFunc("/", func(w http.ResponseWriter, request *http.Request) { refuse(w, request, unknownRoute(request)) })
}

func (r *routes) addReports(b Backend) {
	r.get(compat.Health(b, r.guard.keyed), "/health", "/api/health")
	listing := openai.NewModels(b)
	r.get(listing.List, "/v1/models", "/models")
	r.add(http.MethodGet, listing.Describe, "/v1/models/{id...}", "/models/{id...}")
	for route, h := range r.report.Routes() {
		r.get(h, route)
	}
	r.add(http.MethodGet, r.report.Requests, "/api/requests")
}

// addDialects serves each route with and without /v1, since clients differ in which base URL they expect.
func (r *routes) addDialects(b Backend) {
	var (
		writer   wire.Backend  = b
		embedder wire.Embedder = b
		pool     llamacpp.Pool = b
	)
	stored := responses.New(b, b.Prompts())
	for route, h := range map[string]handler{
		"/chat/completions":              with(writer, openai.Chat),
		"/chat/completions/input_tokens": with(writer, openai.InputTokens),
		"/completions":                   with(writer, openai.Complete),
		"/embeddings":                    with(embedder, openai.Embeddings),
		"/responses":                     stored.Create,
		"/responses/input_tokens":        stored.InputTokens,
		"/messages":                      with(writer, anthropic.Messages),
		"/messages/count_tokens":         with(writer, anthropic.CountTokens),
		"/completion":                    with(writer, llamacpp.Complete),
		"/infill":                        with(writer, llamacpp.Infill),
		"/tokenize":                      with(pool, llamacpp.Tokenize),
		"/detokenize":                    with(pool, llamacpp.Detokenize),
		"/apply-template":                with(pool, llamacpp.ApplyTemplate),
	} {
		r.add(http.MethodPost, h, route, "/v1"+route)
	}
}

func (r *routes) addOllama(s *ollama.Server) {
	r.get(ollama.Root, "/{$}")
	r.get(s.Version, "/api/version")
	r.get(s.Tags, "/api/tags")
	r.get(s.Loaded, "/api/ps")
	r.add(http.MethodPost, s.Show, "/api/show")
	r.add(http.MethodPost, s.Chat, "/api/chat")
	r.add(http.MethodPost, s.Generate, "/api/generate")
	r.add(http.MethodPost, s.Embed, "/api/embed")
	r.add(http.MethodPost, s.EmbedOne, "/api/embeddings")
	r.add(anyMethod, ollama.Manage, "/api/pull", "/api/push", "/api/create", "/api/copy", "/api/delete", "/api/blobs/{digest}")
}

// refuse answers with an error in the shape that the caller's dialect reads.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	noteRefusal(r, err)
	switch route := strings.TrimPrefix(r.URL.Path, "/v1"); {
	case strings.HasPrefix(route, "/messages") || r.Header.Get("Anthropic-Version") != "":
		anthropic.WriteError(w, err)
	case isOllamas(route):
		ollama.WriteError(w, err)
	default:
		openai.WriteError(w, err)
	}
}

// isOllamas takes all routes under /api/ but Strata's.
func isOllamas(route string) bool {
	return strings.HasPrefix(route, "/api/") && !slices.Contains([]string{"/api/health", "/api/requests", "/api/expert-heat"}, route)
}

// unknownRoute says what to do in place of the routes that other servers have.
func unknownRoute(r *http.Request) error {
	remedy := "Give an OpenAI client a base URL that ends in /v1, and an Anthropic or Ollama client one without it."
	switch route := strings.TrimPrefix(r.URL.Path, "/v1"); {
	case strings.HasPrefix(route, "/responses/"):
		remedy = "A stored response can only be continued, with previous_response_id."
	case strings.HasPrefix(route, "/slots/"):
		remedy = "Shale saves and restores conversations by itself: send the prompt again."
	case route == "/telemetry" || route == "/api/expert-heat" || route == "/api-monitor":
		remedy = "Read /metrics, or subscribe to telemetry at " + socketRoute + "."
	case route == "/settings" || route == "/config":
		remedy = "Change settings in the window or with `shale settings`."
	case strings.HasPrefix(route, "/images/") || strings.HasPrefix(route, "/audio/") || strings.HasPrefix(route, "/rerank"):
		remedy = "Shale makes no pictures, sound or rankings."
	}
	return wire.Refuse(http.StatusNotFound, "unknown_route", "There is no route %s. %s", r.URL.Path, remedy)
}
