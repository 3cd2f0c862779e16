// Package responses speaks OpenAI's Responses API. It keeps recent responses in RAM, for requests that refer to them.
package responses

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/fault"
)

// Server has a handler for each route. They return an error only if they have sent nothing.
type Server struct {
	backend wire.Backend
	store   *store
}

// New returns the handlers of a backend. What they store goes when the prompt cache is cleared.
func New(b wire.Backend, prompts *engine.Prompts) *Server {
	return &Server{backend: b, store: newStore(prompts)}
}

// Create answers with the assistant's next turn.
func (s *Server) Create(w http.ResponseWriter, r *http.Request) error {
	ticket := s.store.prompts.Ticket(0, engine.Request{})
	body, request, err := s.read(w, r)
	if err != nil {
		return err
	}
	var kept *record
	if body.stores() && s.store.prompts.MayKeep(ticket) {
		kept = &record{store: s.store, ticket: ticket, entry: entry{previous: body.PreviousResponseID, items: body.sent}}
	}
	x := newStream(body, cmp.Or(s.backend.Answering(body.Model), body.Model), kept)
	if !body.Stream {
		return wire.Whole(w, r, s.backend, request, func(e engine.Event) { x.Add(nil, e) }, func(r engine.Result) response {
			x.End(nil, r)
			return x.response
		})
	}
	// Codex compacts its conversation only if the overflow comes as an event.
	if err = wire.Stream(w, r, s.backend, request, x); errors.Is(err, fault.TooLong) {
		wire.StreamFailure(w, x, err)
		return nil
	}
	return err
}

// InputTokens answers with the length of the prompt that the same body would make for Create.
func (s *Server) InputTokens(w http.ResponseWriter, r *http.Request) error {
	_, request, err := s.read(w, r)
	if err != nil {
		return err
	}
	return wire.WriteCount(w, r, s.backend, request, "response.input_tokens")
}

// read returns a request with all the stored items that it refers to.
func (s *Server) read(w http.ResponseWriter, r *http.Request) (body *createRequest, request engine.Request, err error) {
	body = &createRequest{}
	err = wire.ReadText(w, r, func(text []byte) (err error) {
		if err := body.decode(text); err != nil || body.recalls() {
			return err
		}
		request, err = body.translate(0)
		return err
	})
	if err != nil || !body.recalls() {
		return body, request, err
	}
	earlier, err := body.recall(s.store)
	if err != nil {
		return body, request, err
	}
	body.Input = nil
	err = wire.ReadStored(r, slices.Concat(earlier, body.sent), &body.Input, func() (err error) {
		request, err = body.translate(len(earlier))
		return err
	})
	return body, request, err
}
