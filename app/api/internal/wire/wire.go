// Package wire holds what the API's dialects share: reading a JSON body, the fields that all of them take, running a
// reply with its heartbeat, and the HTTP status of each fault.
package wire

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"

	"shale/engine"
)

// Backend is the part of api.Backend that the dialects use.
type Backend interface {
	Generate(ctx context.Context, r engine.Request, onEvent func(engine.Event)) (engine.Result, error)
	Count(ctx context.Context, r engine.Request) (int, error)
	// Answering is the name of the model that a request for a name would get, or "".
	Answering(name string) string
}

// Generate never returns a cancelled reply as a finished one, and gives the reason for a cancel if ctx has one.
func Generate(ctx context.Context, b Backend, r engine.Request, onEvent func(engine.Event)) (engine.Result, error) {
	var begun, ended int
	result, err := b.Generate(ctx, r, func(e engine.Event) {
		switch e.Kind {
		case engine.CallBegun:
			begun++
		case engine.CallEnded:
			ended++
		}
		onEvent(e)
	})
	switch {
	case err == nil && result.Finish == engine.FinishCancelled:
		err = context.Canceled
	case err == nil && begun > ended:
		result.Finish = engine.FinishLength // the model broke off within a call; on any other ending, a client would run it
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// WriteCount answers with the length of a request's prompt, and with the name of the object unless that is empty.
func WriteCount(w http.ResponseWriter, r *http.Request, b Backend, request engine.Request, object string) error {
	tokens, err := b.Count(r.Context(), request)
	if err != nil {
		return err
	}
	WriteJSON(w, http.StatusOK, struct {
		Object      string `json:"object,omitzero"`
		InputTokens int    `json:"input_tokens"`
	}{object, tokens})
	return nil
}

// Caller tells programs apart for the queue, which serves them in turn. Those on one computer share an address.
func Caller(r *http.Request) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr) // empty on a connection that has none
	return address + " " + r.UserAgent()
}

// Known returns nil for a zero value, so that JSON shows it as unknown.
func Known[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// Raw is JSON as the client wrote it, keys in their order. Null is empty.
type Raw json.RawMessage

// UnmarshalJSON keeps a copy.
func (r *Raw) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*r = append((*r)[:0], data...)
	}
	return nil
}

// Text is the value of a JSON string, or else the JSON itself. Clients send a call's arguments both ways.
func (r Raw) Text() string {
	var text string
	if json.Unmarshal(r, &text) != nil {
		return string(r)
	}
	return text
}

// ListOrText decodes a list, or a string that stands for a list of one item.
func ListOrText[T any](data []byte, list *[]T, item func(text string) T) error {
	if data[0] != '"' {
		if len(data) > largeBytes { // a list that grew item by item would take several times its size
			var items []skipped
			_ = json.Unmarshal(data, &items) // the next call reports it
			*list = make([]T, 0, len(items))
		}
		return json.Unmarshal(data, list)
	}
	var text string
	err := json.Unmarshal(data, &text)
	*list = []T{item(text)}
	return err
}

// skipped takes any JSON, and no memory.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
