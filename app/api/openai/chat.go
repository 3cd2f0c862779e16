// Package openai speaks OpenAI's Chat Completions, Completions and Models APIs.
package openai

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// Chat answers a Chat Completions request.
func Chat(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	var body chatRequest
	request, err := wire.ReadRequest(w, r, &body, body.translate)
	if err != nil {
		return err
	}
	x := &exchange{
		head:     completion{ID: "chatcmpl-" + rand.Text(), Created: time.Now().Unix(), Model: cmp.Or(b.Answering(body.Model), body.Model)},
		usage:    body.StreamOptions.IncludeUsage,
		progress: body.ReturnProgress,
		scoring:  request.Logprobs,
	}
	if body.Stream {
		return wire.Stream(w, r, b, request, x)
	}
	return wire.Whole(w, r, b, request, nil, x.whole)
}

// InputTokens answers with the length of the prompt that the same body would make for Chat.
func InputTokens(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	var body chatRequest
	request, err := wire.ReadRequest(w, r, &body, body.translate)
	if err != nil {
		return err
	}
	return wire.WriteCount(w, r, b, request, "response.input_tokens")
}

// exchange is one request on its way to a reply.
type exchange struct {
	head                     completion // the fields that every chunk repeats
	usage, progress, scoring bool       // what the client asked for
	opened                   bool       // the role has been sent
	scores                   []wire.Logprob
}

func (x *exchange) whole(r engine.Result) completion {
	message := &turn{Role: "assistant", Content: &r.Answer, ReasoningContent: r.Thinking}
	for _, call := range r.Calls {
		message.ToolCalls = append(message.ToolCalls, newToolCall(call))
	}
	if len(r.Calls) > 0 && r.Answer == "" {
		message.Content = nil
	}
	reply := x.head
	reply.Object, reply.Model = "chat.completion", cmp.Or(r.Model, reply.Model)
	reply.Choices = []choice{{Message: message, FinishReason: finishReason(r.Finish)}}
	if x.scoring {
		scores := &logprobs{Content: []wire.Logprob{}}
		for _, l := range r.Logprobs {
			scores.Content = append(scores.Content, wire.NewLogprob(l))
		}
		reply.Choices[0].Logprobs = scores
	}
	reply.Usage, reply.Timings = newUsage(r.Usage), wire.NewTimings(r.Usage)
	return reply
}

// Add implements wire.Streamer.
func (x *exchange) Add(out *wire.Events, e engine.Event) {
	x.head.Model = cmp.Or(e.Model, x.head.Model)
	switch e.Kind {
	case engine.Accepted:
		if !x.opened {
			out.Send("", x.chunk(piece{}))
		}
	case engine.Prefilling:
		if x.progress {
			chunk := x.chunk(piece{})
			chunk.Progress = wire.NewProgress(e.Usage)
			out.Send("", chunk)
		}
	case engine.Scored:
		x.scores = append(x.scores, wire.NewLogprob(*e.Logprob))
	case engine.Thinking:
		out.Send("", x.chunk(piece{ReasoningContent: e.Text}))
	case engine.Answer:
		out.Send("", x.chunk(piece{Content: &e.Text}))
	case engine.CallBegun:
		call := newToolCall(e.Call)
		call.Index, call.Function.Arguments = &e.Index, ""
		out.Send("", x.chunk(piece{ToolCalls: []toolCall{call}}))
	case engine.CallArguments:
		out.Send("", x.chunk(piece{ToolCalls: []toolCall{{Index: &e.Index, Function: function{Arguments: e.Text}}}}))
	}
}

// Beat sends an empty chunk. Clients that time the gap between chunks would not count a comment.
func (x *exchange) Beat(out *wire.Events) { out.Send("", x.chunk(piece{})) }

// End implements wire.Streamer.
func (x *exchange) End(out *wire.Events, r engine.Result) {
	last := x.chunk(piece{})
	last.Choices[0].FinishReason, last.Timings = finishReason(r.Finish), wire.NewTimings(r.Usage)
	out.Send("", last)
	if x.usage {
		last.Choices, last.Usage = []choice{}, newUsage(r.Usage)
		out.Send("", last)
	}
	out.SendText("[DONE]")
}

// Fail implements wire.Streamer.
func (x *exchange) Fail(out *wire.Events, p *wire.Problem) { SendError(out, p) }

// chunk gives the first one the role, and each the scores that have come since the last.
func (x *exchange) chunk(delta piece) completion {
	if !x.opened {
		x.opened, delta.Role, delta.Content = true, "assistant", cmp.Or(delta.Content, new(""))
	}
	chunk := x.head
	chunk.Object, chunk.Choices = "chat.completion.chunk", []choice{{Delta: &delta}}
	if len(x.scores) > 0 {
		chunk.Choices[0].Logprobs, x.scores = &logprobs{Content: x.scores}, nil
	}
	return chunk
}
