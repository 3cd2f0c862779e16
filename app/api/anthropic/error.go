package anthropic

import (
	"errors"
	"fmt"
	"net/http"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/fault"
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
	// Claude Code compacts its conversation when it sees these very words. A reply needs room for one token.
	switch long, ok := errors.AsType[*engine.TooLongError](p); {
	case ok && long.MoreThan:
		detail.Message = fmt.Sprintf("prompt is too long: more than %d tokens > %d maximum", long.PromptTokens, min(long.ContextTokens, long.PromptTokens-1))
	case ok:
		detail.Message = fmt.Sprintf("prompt is too long: %d tokens > %d maximum", long.PromptTokens, min(long.ContextTokens, long.PromptTokens-1))
	case errors.Is(p, fault.TooLong):
		detail.Message = "prompt is too long: " + p.Message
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
