package wire

import (
	"context"
	"errors"
	"net/http"

	"shale/engine"
	"shale/internal/fault"
)

// Embedder is the part of api.Backend that makes embeddings. models.Pool explains its method.
type Embedder interface {
	Embed(ctx context.Context, r engine.EmbedRequest) (engine.Embeddings, error)
}

// Embed runs a request for the client of r. It gives the reason for a cancel if ctx has one, and the status 404 to a
// model that is not installed.
func Embed(ctx context.Context, r *http.Request, b Embedder, request engine.EmbedRequest) (engine.Embeddings, error) {
	request.Caller = Caller(r)
	result, err := b.Embed(ctx, request)
	switch {
	case errors.Is(err, fault.NotFound):
		err = &Problem{Status: http.StatusNotFound, Code: "model_not_found", Field: "model", Message: err.Error(), cause: err}
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return result, err
}
