package anthropic

import (
	"errors"
	"fmt"
	"net/http"

	"shale/app/api/internal/wire"
	"shale/engine"
)

type errorReply struct {
	Type  string      `json:"type"`
	Error errorDetail `json:"error"`
}

type errorDetail struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Code    string `json:"code"` // Shale's own, as in the other dialects
}

// WriteError answers with err's HTTP status, in Anthropic's error shape.
func WriteError(w http.ResponseWriter, err error) {
	p := wire.Explain(err)
	wire.WriteProblem(w, p, newErrorReply(p))
}

func newErrorReply(p *wire.Problem) errorReply {
	detail := errorDetail{Type: errorType(p.Status), Message: p.Message, Code: p.Code}
	if long, ok := errors.AsType[*engine.TooLongError](p); ok {
		// Claude Code compacts its conversation when it sees these very words. A reply needs room for one token.
		detail.Message = fmt.Sprintf("prompt is too long: %d tokens > %d maximum", long.PromptTokens, min(long.ContextTokens, long.PromptTokens-1))
	}
	return errorReply{Type: "error", Error: detail}
}

func errorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	}
	if status >= http.StatusInternalServerError {
		return "api_error"
	}
	return "invalid_request_error"
}
