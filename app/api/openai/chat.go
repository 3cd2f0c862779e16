// Package openai speaks OpenAI's Chat Completions and Models APIs.
package openai

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// Chat answers a Chat Completions request with the loaded model, whichever model it names.
func Chat(b wire.Backend) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body chatRequest
		if err := wire.ReadJSON(w, r, &body); err != nil {
			WriteError(w, err)
			return
		}
		request, err := body.translate()
		if err != nil {
			WriteError(w, err)
			return
		}
		x := exchange{backend: b, request: request, w: w, reply: completion{
			ID:      "chatcmpl-" + rand.Text(),
			Created: time.Now().Unix(),
			Model:   cmp.Or(b.Stats().Model.ID, body.Model),
		}}
		if body.Stream {
			x.stream(r.Context(), body.StreamOptions.IncludeUsage)
		} else {
			x.whole(r.Context())
		}
	}
}

// exchange is one request on its way to a reply.
type exchange struct {
	backend wire.Backend
	request engine.Request
	w       http.ResponseWriter
	reply   completion // the fields that every chunk repeats; not changed while the heartbeat runs
}

// generate never returns a cancelled reply as a finished one.
func (x *exchange) generate(ctx context.Context, onEvent func(engine.Event)) (engine.Result, error) {
	result, err := x.backend.Generate(ctx, x.request, onEvent)
	if err == nil && result.Finish == engine.FinishCancelled {
		err = context.Canceled
	}
	return result, err
}

func (x *exchange) whole(ctx context.Context) {
	result, err := x.generate(ctx, func(engine.Event) {})
	if err != nil {
		WriteError(x.w, err)
		return
	}
	reply := x.reply
	reply.Object, reply.Model = "chat.completion", cmp.Or(result.Model, reply.Model)
	reply.Choices = []choice{{
		Message:      &turn{Role: "assistant", Content: &result.Answer, ReasoningContent: result.Thinking},
		FinishReason: finishReason(result.Finish),
	}}
	reply.Usage, reply.Timings = newUsage(result.Usage), wire.NewTimings(result.Usage)
	wire.WriteJSON(x.w, http.StatusOK, reply)
}

func (x *exchange) stream(ctx context.Context, includeUsage bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The heartbeat is an empty chunk. Clients that time the gap between chunks would not count a comment.
	events := wire.NewEvents(x.w, cancel, func() any { return x.chunk(engine.Usage{}, turn{}) })
	defer events.StopHeartbeat()

	result, err := x.generate(ctx, func(e engine.Event) {
		switch e.Kind {
		case engine.Accepted:
			events.Send(x.chunk(e.Usage, turn{Role: "assistant", Content: new("")}))
		case engine.Thinking:
			events.Send(x.chunk(e.Usage, turn{ReasoningContent: e.Text}))
		case engine.Answer:
			events.Send(x.chunk(e.Usage, turn{Content: &e.Text}))
		}
	})
	if started := events.StopHeartbeat(); err != nil {
		if started {
			events.Send(newErrorReply(wire.Explain(err)))
		} else {
			WriteError(x.w, err)
		}
		return
	}

	last := x.chunk(result.Usage, turn{})
	last.Choices[0].FinishReason, last.Timings = finishReason(result.Finish), wire.NewTimings(result.Usage)
	events.Send(last)
	if includeUsage {
		last.Choices, last.Usage = []choice{}, newUsage(result.Usage)
		events.Send(last)
	}
	events.SendLine("[DONE]")
}

func (x *exchange) chunk(u engine.Usage, delta turn) completion {
	chunk := x.reply
	chunk.Object, chunk.Model = "chat.completion.chunk", cmp.Or(u.Model, chunk.Model)
	chunk.Choices = []choice{{Delta: &delta}}
	return chunk
}
