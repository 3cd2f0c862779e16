// Package responses speaks OpenAI's Responses API, without its stored state.
package responses

import (
	"cmp"
	"errors"
	"net/http"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/fault"
)

// Create answers with the loaded model, whichever model the request names.
func Create(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	body, request, err := read(w, r)
	if err != nil {
		return err
	}
	s := newStream(body, cmp.Or(b.Answering(body.Model), body.Model))
	if !body.Stream {
		return wire.Whole(w, r, b, request, func(e engine.Event) { s.Add(nil, e) }, func(r engine.Result) response {
			s.End(nil, r)
			return s.response
		})
	}
	// Codex compacts its conversation only if the overflow comes as an event.
	if err = wire.Stream(w, r, b, request, s); errors.Is(err, fault.TooLong) {
		wire.StreamFailure(w, s, err)
		return nil
	}
	return err
}

// InputTokens answers with the length of the prompt that the same body would make for Create.
func InputTokens(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	_, request, err := read(w, r)
	if err != nil {
		return err
	}
	tokens, err := b.Count(r.Context(), request)
	if err != nil {
		return err
	}
	wire.WriteJSON(w, http.StatusOK, struct {
		Object      string `json:"object"`
		InputTokens int    `json:"input_tokens"`
	}{"response.input_tokens", tokens})
	return nil
}

func read(w http.ResponseWriter, r *http.Request) (*createRequest, engine.Request, error) {
	body := &createRequest{}
	request, err := wire.ReadRequest(w, r, body, body.translate)
	return body, request, err
}
