package openai

import (
	"net/http"

	"shale/app/api/internal/wire"
)

type errorReply struct {
	Error errorDetail `json:"error"`
}

type errorDetail struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

// WriteError answers with err's HTTP status, in OpenAI's error shape.
func WriteError(w http.ResponseWriter, err error) {
	p := wire.Explain(err)
	if p.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	wire.WriteJSON(w, p.Status, newErrorReply(p))
}

func newErrorReply(p *wire.Problem) errorReply {
	kind := "invalid_request_error"
	switch {
	case p.Status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case p.Status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return errorReply{errorDetail{Message: p.Message, Type: kind, Param: wire.Known(p.Field), Code: p.Code}}
}
