// Package ollama speaks Ollama's API. It answers with the installed models, and never downloads, changes or deletes one.
package ollama

import (
	"context"
	"net/http"
	"strings"
	"time"

	"shale/app/api/internal/wire"
	"shale/app/models"
	"shale/engine"
)

// apiVersion is the release of Ollama whose API this package follows. Clients refuse a server that gives an older one
// than they need.
const apiVersion = "0.12.11"

// Backend is the part of api.Backend that the dialect uses. models.Pool explains its methods.
type Backend interface {
	wire.Backend
	wire.Embedder
	List() []models.Installed
	Describe(name string) (models.Installed, bool)
	Files(id string) (engine.Files, error)
	Stats() engine.Stats
	Wake(ctx context.Context, name string) error
	Suspend(name string) error
	SuspendsAt(name string) (time.Time, bool)
}

// Server has a handler for each route. They return an error only if they have sent nothing.
type Server struct {
	backend Backend
	version string // Shale's own
	facts   factsCache
}

// New returns the handlers of a backend.
func New(b Backend, version string) *Server { return &Server{backend: b, version: version} }

// Root answers the check with which clients begin.
func Root(w http.ResponseWriter, _ *http.Request) {
	wire.Write(w, http.StatusOK, "text/plain; charset=utf-8", []byte("Shale is running"))
}

// Version gives Ollama's number, and Shale's beside it.
func (s *Server) Version(w http.ResponseWriter, _ *http.Request) {
	wire.WriteJSON(w, http.StatusOK, struct {
		Version string  `json:"version"`
		Shale   *string `json:"shale"`
	}{apiVersion, wire.Known(s.version)})
}

// Manage refuses the routes that change what is installed: any program on the computer could fill or empty its disk.
func Manage(_ http.ResponseWriter, r *http.Request) error {
	return wire.Refuse(http.StatusForbidden, "forbidden_route",
		"Shale does not offer %s: no request downloads, creates or deletes a model. Do that in Shale's window, or with `shale setup` and "+
			"`shale models`. /api/tags lists the installed ones.", r.URL.Path)
}

type errorReply struct {
	Error string `json:"error"`
	Code  string `json:"code"`
}

// WriteError answers with err's HTTP status, in Ollama's error shape.
func WriteError(w http.ResponseWriter, err error) {
	p := wire.Explain(err)
	wire.WriteProblem(w, p, errorReply{Error: p.Message, Code: p.Code})
}

const usualTag = ":latest"

// tagged is a model's name for Ollama's clients, some of which add the tag before they look a name up.
func tagged(name string) string {
	if name == "" || strings.Contains(name, ":") {
		return name
	}
	return name + usualTag
}

func untagged(name string) string { return strings.TrimSuffix(name, usualTag) }
