package wire

import (
	"context"
	"net/http"
)

type lifeKey struct{}

// WithLife returns a context for requests, in which UntilShutdown finds the server's own.
func WithLife(server context.Context) context.Context {
	return context.WithValue(server, lifeKey{}, server)
}

// UntilShutdown is the context for work that others may be waiting for, such as a load: it goes on if the client that
// began it hangs up.
func UntilShutdown(r *http.Request) context.Context {
	if ctx, ok := r.Context().Value(lifeKey{}).(context.Context); ok {
		return ctx
	}
	return r.Context()
}
