// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"crypto/rand"
	"net/http"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// Messages answers with the assistant's next turn.
func Messages(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	body, request, err := read(w, r)
	if err != nil {
		return err
	}
	head := reply{
		ID: "msg_" + rand.Text(), Type: "message", Role: "assistant", Model: cmp.Or(b.Answering(body.Model), body.Model), Content: []block{},
	}
	if body.Stream {
		return wire.Stream(w, r, b, request, &stream{head: head})
	}
	return wire.Whole(w, r, b, request, nil, head.finished)
}

// CountTokens answers with the length of the prompt that the same body would make for Messages.
func CountTokens(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	_, request, err := read(w, r)
	if err != nil {
		return err
	}
	return wire.WriteCount(w, r, b, request, "")
}

func read(w http.ResponseWriter, r *http.Request) (body messagesRequest, request engine.Request, err error) {
	request, err = wire.ReadRequest(w, r, &body, body.translate)
	return body, request, err
}
