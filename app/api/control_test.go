package api

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/chat"
	"shale/internal/options"
)

// racing lets a request in after a route has found the engine idle, and before it acts.
type racing struct {
	*apitest.Real
	request func()
}

func (r racing) Suspend(name string) error {
	r.request()
	return r.Real.Suspend(name)
}

func (r racing) SetReserve(ctx context.Context, bytes int64) error {
	r.request()
	return r.Real.SetReserve(ctx, bytes)
}

func TestFreeingTheCardSparesARequestThatComesJustThen(t *testing.T) {
	b := apitest.Tiny(t, engine.Config{}, options.Engine{ContextTokens: 1 << 15})
	for _, route := range []string{"/unload", "/v1/vram?wait=0"} {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		h := Handler(racing{b, func() {
			accepted := make(chan struct{})
			go func() {
				_, err := b.Generate(ctx, engine.Request{Messages: []chat.Message{{Role: chat.User, Text: "Hi"}}}, func(e engine.Event) {
					if e.Kind == engine.Accepted {
						close(accepted)
					}
				})
				ended <- err
			}()
			<-accepted
		}}, Options{})
		w := ask(h, http.MethodPost, route, `{"reserve_mib":800}`)
		cancel()
		if err := <-ended; w.Code != http.StatusConflict || !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %d, and the request ended with %v; want 409, and the request left to its caller", route, w.Code, err)
		}
	}
}
