package openai

import (
	"net/http"

	"shale/app/api/internal/wire"
)

type errorReply struct {
	Error Error `json:"error"`
}

// Error is a problem in OpenAI's shape.
type Error struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

// WriteError answers with err's HTTP status, in OpenAI's error shape.
func WriteError(w http.ResponseWriter, err error) {
	p := wire.Explain(err)
	wire.WriteProblem(w, p, errorReply{NewError(p)})
}

// SendError ends a stream with a problem.
func SendError(out *wire.Events, p *wire.Problem) { out.Send("", errorReply{NewError(p)}) }

// NewError translates a problem.
func NewError(p *wire.Problem) Error {
	kind := "invalid_request_error"
	switch {
	case p.Status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case p.Status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return Error{Message: p.Message, Type: kind, Param: wire.Known(p.Field), Code: p.Code}
}
