package ollama

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"shale/app/api/internal/wire"
	"shale/app/models"
)

type modelList[T any] struct {
	Models []T `json:"models"`
}

type model struct {
	Name       string    `json:"name"`
	Model      string    `json:"model"`
	ModifiedAt time.Time `json:"modified_at"`
	Size       int64     `json:"size"`
	Digest     string    `json:"digest"`
	Details    details   `json:"details"`
}

type details struct {
	ParentModel   string   `json:"parent_model"`
	Format        string   `json:"format"`
	Family        string   `json:"family"`
	Families      []string `json:"families"`
	ParameterSize string   `json:"parameter_size"`
	Quantization  string   `json:"quantization_level"`
}

func newModel(name string, f facts) model {
	return model{Name: tagged(name), Model: tagged(name), ModifiedAt: f.modified, Size: f.Bytes, Digest: f.digest, Details: newDetails(f)}
}

func newDetails(f facts) details {
	size := fmt.Sprintf("%.1fB", float64(f.Parameters)/1e9)
	if f.Parameters < 1e9 {
		size = fmt.Sprintf("%.0fM", float64(f.Parameters)/1e6)
	}
	return details{
		Format: "gguf", Family: f.Architecture, Families: []string{f.Architecture}, ParameterSize: size, Quantization: strings.ToUpper(f.WeightType),
	}
}

// Tags lists the installed models, the default first. One whose file cannot be read could not answer either.
func (s *Server) Tags(w http.ResponseWriter, _ *http.Request) {
	list := modelList[model]{Models: []model{}}
	for _, m := range s.backend.List() {
		if f, err := s.factsOf(m.ID); err == nil {
			list.Models = append(list.Models, newModel(m.Name, f))
		}
	}
	wire.WriteJSON(w, http.StatusOK, list)
}

// loadedModel has the memory that the model takes as its size.
type loadedModel struct {
	model
	ExpiresAt     time.Time `json:"expires_at"`
	VRAMBytes     int64     `json:"size_vram"`
	ContextTokens int       `json:"context_length"`
}

// Loaded lists the models that are in memory.
func (s *Server) Loaded(w http.ResponseWriter, _ *http.Request) {
	list := modelList[loadedModel]{Models: []loadedModel{}}
	for _, stats := range s.backend.Stats().All() {
		info := stats.Model
		f, err := s.facts.read(info.Path)
		if !stats.Loaded() || err != nil {
			continue
		}
		m := loadedModel{model: newModel(info.ID, f), ExpiresAt: s.expiry(info.ID), ContextTokens: info.ContextTokens}
		for _, d := range info.Devices {
			m.VRAMBytes += d.HeldBytes()
		}
		m.Size = info.HostBytes + info.WorkBytes + m.VRAMBytes
		list.Models = append(list.Models, m)
	}
	wire.WriteJSON(w, http.StatusOK, list)
}

// expiry is a century away for a model that stays, which Ollama's clients show as "Forever".
func (s *Server) expiry(name string) time.Time {
	at, ever := s.backend.SuspendsAt(name)
	if !ever {
		at = time.Now().AddDate(100, 0, 0)
	}
	return at.UTC()
}

type showReply struct {
	Parameters   string         `json:"parameters"`
	Template     string         `json:"template"`
	Details      details        `json:"details"`
	Info         map[string]any `json:"model_info"` // some of its keys begin with the architecture
	Capabilities []string       `json:"capabilities"`
	ModifiedAt   time.Time      `json:"modified_at"`
}

// Show describes an installed model without loading it.
func (s *Server) Show(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Model string `json:"model"`
		Name  string `json:"name"` // of older clients
	}
	if err := wire.ReadJSON(w, r, &body); err != nil {
		return err
	}
	name := cmp.Or(body.Model, body.Name)
	m, found := s.backend.Describe(untagged(name))
	if !found {
		return errNoSuchModel(name)
	}
	f, err := s.factsOf(m.ID)
	if err != nil {
		return errUnreadable(m, err)
	}
	can, err := capabilities(m, f)
	if err != nil {
		return err
	}
	out := showReply{Template: f.Template, Details: newDetails(f), Capabilities: can, ModifiedAt: f.modified, Info: map[string]any{
		"general.architecture":               f.Architecture,
		"general.basename":                   m.Name,
		"general.parameter_count":            f.Parameters,
		f.Architecture + ".embedding_length": f.Width,
		// Clients fit their prompts to this, so it is the context that Shale gives the model, once that is known.
		f.Architecture + ".context_length": cmp.Or(m.ContextTokens, f.TrainedTokens),
	}}
	if m.ContextTokens > 0 {
		out.Parameters = fmt.Sprint("num_ctx ", m.ContextTokens)
	}
	wire.WriteJSON(w, http.StatusOK, out)
	return nil
}

func errNoSuchModel(name string) error {
	return wire.Refuse(http.StatusNotFound, "model_not_found", "The model %.100q was not found. /api/tags lists the installed ones.", name)
}

// errUnreadable keeps the file's path, which the cause names, from the client.
func errUnreadable(m models.Installed, cause error) error {
	slog.Warn("a model cannot be described", "model", m.Name, "error", cause)
	return wire.Refuse(http.StatusNotFound, "model_not_found", "The file of %s is missing or damaged. `shale doctor` says more.", m.Name)
}

// capabilities gives every chat model tools, since Shale explains a format for calls to a model that has none of its own.
func capabilities(m models.Installed, f facts) ([]string, error) {
	if m.Embeds {
		return []string{"embedding"}, nil
	}
	abilities, err := f.Abilities()
	if err != nil {
		return nil, err
	}
	can := []string{"completion", "tools"}
	if f.Infills {
		can = append(can, "insert")
	}
	if m.TakesPictures {
		can = append(can, "vision")
	}
	if abilities.Thinks {
		can = append(can, "thinking")
	}
	return can, nil
}
