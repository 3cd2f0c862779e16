package ollama

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/fault"
)

// reply is a whole reply, or one line of a streamed one. A chat's has Message, and a generate request's has Response.
type reply struct {
	Model      string         `json:"model"`
	CreatedAt  time.Time      `json:"created_at"`
	Message    *message       `json:"message,omitzero"`
	Response   *string        `json:"response,omitzero"`
	Thinking   string         `json:"thinking,omitzero"`
	Done       bool           `json:"done"`
	DoneReason string         `json:"done_reason,omitzero"`
	Context    []int          `json:"context,omitempty"`
	Logprobs   []wire.Logprob `json:"logprobs,omitempty"`
	*metrics
}

// metrics have their times in nanoseconds.
type metrics struct {
	Total        time.Duration `json:"total_duration"`
	Load         time.Duration `json:"load_duration"`
	PromptTokens int           `json:"prompt_eval_count"`
	CachedTokens int           `json:"prompt_eval_cached_count"`
	PromptTime   time.Duration `json:"prompt_eval_duration"`
	ReplyTokens  int           `json:"eval_count"`
	ReplyTime    time.Duration `json:"eval_duration"`
}

// filler puts what the model has said where a route has it. result is nil but for the last line of a reply.
type filler func(out *reply, said message, result *engine.Result)

// answer runs a request. For one without a prompt it loads the model, or with a keep_alive of zero unloads it.
func (s *Server) answer(w http.ResponseWriter, r *http.Request, body *Common, request engine.Request, fill filler) error {
	name := untagged(body.Model)
	x := &exchange{model: cmp.Or(s.backend.Answering(name), name), began: time.Now(), fill: fill}
	switch prompted := len(request.Messages) > 0 || request.Completion != nil; {
	case !prompted && body.KeepAlive.zero:
		if err := s.unload(name); err != nil {
			return err
		}
		wire.WriteJSON(w, http.StatusOK, x.done("unload"))
		return nil
	case !prompted:
		return wire.Await(w, r, func(context.Context) (reply, error) {
			err := s.backend.Wake(wire.UntilShutdown(r), name)
			return x.done("load"), err
		})
	}
	defer s.leave(name, body.KeepAlive)
	if body.Stream == nil || *body.Stream {
		return wire.StreamLines(w, r, s.backend, request, x)
	}
	return wire.Whole(w, r, s.backend, request, x.follow, x.whole)
}

func (s *Server) unload(name string) error {
	answering := s.backend.Answering(name)
	if answering == "" { // which would mean every model
		return nil
	}
	err := s.backend.Suspend(answering)
	if errors.Is(err, fault.Busy) {
		return wire.Refuse(http.StatusConflict, "model_busy", "%s", err)
	}
	return err
}

// leave unloads a model after a request that asked for that.
func (s *Server) leave(name string, k keepAlive) {
	if k.zero {
		_ = s.unload(name) // one that answers others stays
	}
}

// exchange is one request on its way to a reply.
type exchange struct {
	model  string
	fill   filler
	began  time.Time
	waited bool          // for its model to load
	load   time.Duration // how long
	scores []wire.Logprob
}

// line gives each the scores that have come since the last.
func (x *exchange) line(said message, result *engine.Result) reply {
	out := reply{Model: tagged(x.model), CreatedAt: time.Now().UTC(), Logprobs: x.scores}
	x.scores = nil
	x.fill(&out, said, result)
	return out
}

func (x *exchange) done(reason string) reply {
	out := x.line(message{}, nil)
	out.Done, out.DoneReason = true, reason
	return out
}

func (x *exchange) last(said message, r engine.Result) reply {
	out := x.line(said, &r)
	out.Done, out.DoneReason = true, "stop"
	if r.Finish == engine.FinishLength {
		out.DoneReason = "length"
	}
	out.metrics = &metrics{
		Total: time.Since(x.began), Load: x.load, PromptTokens: r.PromptTokens, CachedTokens: r.CachedTokens, ReplyTokens: r.ReplyTokens,
		PromptTime: max(r.PrefillTime, 1), ReplyTime: max(r.ReplyTime, 1), // clients divide by these
	}
	return out
}

func (x *exchange) whole(r engine.Result) reply {
	said := message{Content: r.Answer, Thinking: r.Thinking}
	for i, call := range r.Calls {
		said.ToolCalls = append(said.ToolCalls, newToolCall(i, call))
	}
	return x.last(said, r)
}

// follow notes what a whole reply needs of the events too.
func (x *exchange) follow(e engine.Event) {
	x.model = cmp.Or(e.Model, x.model)
	switch {
	case e.Kind == engine.Waiting:
		x.waited = true
	case e.Kind == engine.Accepted && x.waited:
		x.load = time.Since(x.began)
	case e.Kind == engine.Scored:
		x.scores = append(x.scores, wire.NewLogprob(*e.Logprob))
	}
}

// Add sends a call once it is whole, since its arguments are an object.
func (x *exchange) Add(out *wire.Events, e engine.Event) {
	x.follow(e)
	switch e.Kind {
	case engine.Thinking:
		out.Send("", x.line(message{Thinking: e.Text}, nil))
	case engine.Answer:
		out.Send("", x.line(message{Content: e.Text}, nil))
	case engine.CallEnded:
		out.Send("", x.line(message{ToolCalls: []toolCall{newToolCall(e.Index, e.Call)}}, nil))
	}
}

// Beat sends a line without text.
func (x *exchange) Beat(out *wire.Events) { out.Send("", x.line(message{}, nil)) }

// End implements wire.Streamer.
func (x *exchange) End(out *wire.Events, r engine.Result) { out.Send("", x.last(message{}, r)) }

// Fail implements wire.Streamer.
func (x *exchange) Fail(out *wire.Events, p *wire.Problem) {
	out.Send("", errorReply{Error: p.Message, Code: p.Code})
}
