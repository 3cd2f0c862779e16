// Package compat has the routes that the clients, scripts and dashboards of Strata and of llama.cpp's server know, under
// their names: reports on the models and the machine, and freeing the card. Where a name is for one model, it describes
// the default one. What is not known is null in JSON and has no sample in Prometheus text.
package compat

import (
	"net/http"
	"strings"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/telemetry"
)

// Source is the part of api.Backend that the reports read.
type Source interface {
	Stats() engine.Stats
	Telemetry() telemetry.Snapshot
	TelemetryHistory() []telemetry.Snapshot
}

// Reporter answers the status routes. It is safe for concurrent use.
type Reporter struct {
	source  Source
	version string
	started time.Time
	tally   *tally
	pace    pace
}

// New returns a Reporter whose uptime starts now. Version may be empty.
func New(source Source, version string) *Reporter {
	return &Reporter{source: source, version: version, started: time.Now(), tally: newTally()}
}

// Routes returns the handlers by path. All are for GET.
func (r *Reporter) Routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"/metrics":            r.serveMetrics,
		"/metrics/prometheus": r.serveLlamaCpp,
		"/mcp":                serveJSON(func() mcpTools { return mcpTools{} }),
		"/status":             serveJSON(r.activity),
		"/v1/status":          serveJSON(r.Overview),
		"/props":              serveJSON(r.props),
		"/slots":              serveJSON(r.slots),
	}
}

// CatchUp takes the engine's latest requests into the histograms.
func (r *Reporter) CatchUp() { r.tally.update(r.source.Stats()) }

// mcpTools is the reply of /mcp: the servers whose tools Shale runs for the model. It runs none.
type mcpTools struct {
	Servers [0]struct{} `json:"servers"`
	Tools   [0]struct{} `json:"tools"`
}

func serveJSON[T any](reply func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { wire.WriteJSON(w, http.StatusOK, reply()) }
}

func (r *Reporter) serveMetrics(w http.ResponseWriter, request *http.Request) {
	query, accept := request.URL.Query(), strings.ToLower(strings.Join(request.Header.Values("Accept"), ","))
	w.Header().Set("Vary", "Accept")
	if query.Get("format") == "prometheus" || strings.Contains(accept, "text/plain") || strings.Contains(accept, "openmetrics") {
		r.serveVLLM(w)
		return
	}
	m := r.metrics(r.source.Stats())
	if query.Get("requests") != "all" {
		m.Requests = m.Requests[:min(len(m.Requests), listedRequests)]
	}
	wire.WriteJSON(w, http.StatusOK, m)
}
