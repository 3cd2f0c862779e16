package anthropic

import (
	"cmp"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// event has the fields of every event but message_delta and error.
type event struct {
	Type    string `json:"type"`
	Message *reply `json:"message,omitzero"`
	Index   *int   `json:"index,omitzero"`
	Block   *block `json:"content_block,omitzero"`
	Delta   *block `json:"delta,omitzero"`
}

type messageDelta struct {
	Type    string        `json:"type"`
	Delta   ending        `json:"delta"`
	Usage   usage         `json:"usage"`
	Timings *wire.Timings `json:"timings"`
}

// stream is a wire.Streamer.
type stream struct {
	head    reply
	started bool   // message_start has been sent
	open    string // the type of the block that is open, if one is
	index   int    // of that block, or of the next
}

func send(out *wire.Events, e event) { out.Send(e.Type, e) }

// start waits for the first token if it can: some clients take the prompt's usage only from message_start, and the
// cached part is not known while the request is queued.
func (s *stream) start(out *wire.Events) {
	if !s.started {
		s.started, s.head.Usage.OutputTokens = true, 0
		send(out, event{Type: "message_start", Message: &s.head})
	}
}

func (s *stream) Add(out *wire.Events, e engine.Event) {
	s.head.Model, s.head.Usage = cmp.Or(e.Model, s.head.Model), newUsage(e.Usage)
	switch e.Kind {
	case engine.Thinking:
		s.begin(out, block{Type: "thinking", Thinking: new(""), Signature: new("")})
		s.extend(out, block{Type: "thinking_delta", Thinking: &e.Text})
	case engine.Answer:
		s.begin(out, block{Type: "text", Text: new("")})
		s.extend(out, block{Type: "text_delta", Text: &e.Text})
	case engine.CallBegun:
		s.stop(out)
		s.begin(out, toolUse(e.Call, "{}"))
	case engine.CallArguments:
		s.extend(out, block{Type: "input_json_delta", PartialJSON: &e.Text})
	case engine.CallEnded:
		s.stop(out)
	}
}

// begin opens a block, unless one of its type is open.
func (s *stream) begin(out *wire.Events, b block) {
	if s.start(out); s.open != b.Type {
		s.stop(out)
		s.open = b.Type
		send(out, event{Type: "content_block_start", Index: &s.index, Block: &b})
	}
}

func (s *stream) extend(out *wire.Events, delta block) {
	send(out, event{Type: "content_block_delta", Index: &s.index, Delta: &delta})
}

func (s *stream) stop(out *wire.Events) {
	if s.open == "thinking" {
		s.extend(out, block{Type: "signature_delta", Signature: new(signature)})
	}
	if s.open != "" {
		send(out, event{Type: "content_block_stop", Index: &s.index})
		s.open, s.index = "", s.index+1
	}
}

func (s *stream) Beat(out *wire.Events) {
	s.start(out)
	send(out, event{Type: "ping"})
}

func (s *stream) End(out *wire.Events, r engine.Result) {
	s.head.Usage = newUsage(r.Usage)
	s.start(out)
	s.stop(out)
	out.Send("message_delta", messageDelta{"message_delta", newEnding(r), newUsage(r.Usage), wire.NewTimings(r.Usage)})
	send(out, event{Type: "message_stop"})
}

func (s *stream) Fail(out *wire.Events, p *wire.Problem) { out.Send("error", newErrorReply(p)) }
