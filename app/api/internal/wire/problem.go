package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"shale/internal/fault"
)

// Problem is an error as HTTP clients see it. Each dialect has its own way to write one.
type Problem struct {
	Status  int
	Code    string
	Field   string // the request's field at fault, if one is
	Message string // cause and remedy
	cause   error
}

// Unwrap returns the error that the problem explains, if any.
func (p *Problem) Unwrap() error { return p.cause }

func (p *Problem) Error() string { return p.Message }

// Refuse returns a Problem with a formatted message.
func Refuse(status int, code, format string, args ...any) *Problem {
	return &Problem{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a wrong value.
func Invalid(field, format string, args ...any) error {
	p := Refuse(http.StatusBadRequest, "invalid_value", format, args...)
	p.Field = field
	return p
}

// Unsupported refuses a field that would have changed the reply, had Shale honoured it.
func Unsupported(field, what, remedy string) error {
	p := Refuse(http.StatusBadRequest, "unsupported_parameter", "Shale does not support %s. %s", what, remedy)
	p.Field = field
	return p
}

// Explain gives any error its status and code. A fault of the request is 4xx, since clients resend on 5xx.
func Explain(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	for _, known := range []struct {
		kind   fault.Kind
		status int
		code   string
	}{
		{fault.Unavailable, http.StatusServiceUnavailable, "model_unavailable"},
		{fault.NoModel, http.StatusServiceUnavailable, "model_not_loaded"},
		{fault.TooLong, http.StatusBadRequest, "context_length_exceeded"},
		{fault.Invalid, http.StatusBadRequest, "invalid_value"},
		{fault.Unsupported, http.StatusBadRequest, "unsupported_model"},
		{fault.Damaged, http.StatusBadRequest, "invalid_value"},
		{fault.TooLarge, http.StatusBadRequest, "invalid_value"},
		{fault.Busy, http.StatusTooManyRequests, "queue_full"},
	} {
		if errors.Is(err, known.kind) {
			return &Problem{Status: known.status, Code: known.code, Message: err.Error(), cause: err}
		}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Refuse(http.StatusServiceUnavailable, "cancelled",
			"The request was cancelled, because Shale or its model is stopping. Send it again when Shale is ready.")
	}
	return Refuse(http.StatusInternalServerError, "engine_fault", "%s", err)
}

// NoSuchModel refuses an id that is no installed model's.
func NoSuchModel(id string) error {
	return Refuse(http.StatusNotFound, "model_not_found", "Shale does not offer the model %.100q. /v1/models lists those that it does.", id)
}
