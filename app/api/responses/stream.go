package responses

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
)

// prose is a kind of text, with the names of its item, its part and their events.
type prose struct{ item, idPrefix, part, partEvent, textEvent string }

func answer() prose { return prose{"message", "msg_", "output_text", "content_part", "output_text"} }

// thinking goes into the summary for a client that asks for one, since it will show nothing else.
func thinking(summary bool) prose {
	if summary {
		return prose{"reasoning", "rs_", "summary_text", "reasoning_summary_part", "reasoning_summary_text"}
	}
	return prose{"reasoning", "rs_", "reasoning_text", "content_part", "reasoning_text"}
}

// stream is a wire.Streamer. It builds the response as it goes, so it serves a whole reply too.
type stream struct {
	response response // its output holds the items that are done
	box      *toolbox
	kept     *record // nil unless the response is stored
	summary  bool
	sequence int

	open    *item
	kind    prose // of the open item, unless that is a call
	part    *part
	text    strings.Builder
	pending []wire.Logprob // of the tokens whose text has not come yet
}

func newStream(r *createRequest, model string, kept *record) *stream {
	choice := "auto"
	if r.ToolChoice.Type == "none" || r.ToolChoice.Type == "required" {
		choice = r.ToolChoice.Type
	}
	return &stream{
		box: &r.box, kept: kept, summary: r.Reasoning.Summary != "" && r.Reasoning.Summary != "none", pending: []wire.Logprob{},
		response: response{
			ID: "resp_" + rand.Text(), Object: "response", CreatedAt: time.Now().Unix(), Status: inProgress, Model: model,
			Output: []*item{}, ParallelCalls: r.ParallelCalls == nil || *r.ParallelCalls, ToolChoice: choice,
			Store: kept != nil, Previous: wire.Known(r.PreviousResponseID), Metadata: json.RawMessage(r.Metadata),
		},
	}
}

// send gives the event its full name and its number.
func (s *stream) send(out *wire.Events, name string, e event) {
	e.Type, e.Sequence = "response."+name, s.sequence
	s.sequence++
	out.Send(e.Type, e)
}

func (s *stream) start(out *wire.Events) {
	if s.sequence == 0 {
		s.send(out, "created", event{Response: &s.response})
		s.send(out, inProgress, event{Response: &s.response})
	}
}

// within addresses an event to the open item and its part.
func (s *stream) within(e event) event {
	e.OutputIndex, e.ItemID = new(len(s.response.Output)), s.open.ID
	switch {
	case s.kind == thinking(true):
		e.SummaryIndex = new(0)
	case s.kind != prose{}:
		e.ContentIndex = new(0)
	}
	return e
}

func (s *stream) Add(out *wire.Events, e engine.Event) {
	s.response.Model = cmp.Or(e.Model, s.response.Model)
	switch e.Kind {
	case engine.Accepted:
		s.start(out)
	case engine.Scored:
		s.pending = append(s.pending, wire.NewLogprob(*e.Logprob))
	case engine.Thinking:
		s.write(out, thinking(s.summary), e.Text)
	case engine.Answer:
		s.write(out, answer(), e.Text)
	case engine.CallBegun:
		s.beginCall(out, e.Call)
	case engine.CallArguments:
		// A custom tool's input is known only once its arguments can be parsed.
		if s.open.Arguments != nil {
			s.send(out, "function_call_arguments.delta", s.within(event{Delta: &e.Text}))
		}
	case engine.CallEnded:
		s.endCall(out, e.Call)
	}
}

func (s *stream) begin(out *wire.Events, next *item, kind prose) {
	s.start(out)
	s.endProse(out, completed)
	next.Status, s.open, s.kind = inProgress, next, kind
	s.send(out, "output_item.added", event{OutputIndex: new(len(s.response.Output)), Item: next})
}

func (s *stream) done(out *wire.Events, status string) {
	s.open.Status = status
	s.kept.addItem(s.open)
	s.send(out, "output_item.done", event{OutputIndex: new(len(s.response.Output)), Item: s.open})
	s.response.Output, s.open, s.kind = append(s.response.Output, s.open), nil, prose{}
}

func (s *stream) write(out *wire.Events, kind prose, text string) {
	if s.kind != kind {
		s.beginProse(out, kind)
	}
	s.text.WriteString(text)
	e := event{Delta: &text}
	if kind == answer() {
		e.Logprobs, s.part.Logprobs, s.pending = s.pending, append(s.part.Logprobs, s.pending...), []wire.Logprob{}
	}
	s.send(out, kind.textEvent+".delta", s.within(e))
}

func (s *stream) beginProse(out *wire.Events, kind prose) {
	next, p := &item{Type: kind.item, ID: kind.idPrefix + rand.Text(), Content: []*part{}}, &part{Type: kind.part}
	if kind == answer() {
		next.Role, p.Annotations, p.Logprobs = "assistant", []struct{}{}, []wire.Logprob{}
	} else {
		next.Summary = []*part{}
	}
	s.begin(out, next, kind)
	if s.part = p; kind == thinking(true) {
		next.Summary = []*part{p}
	} else {
		next.Content = []*part{p}
	}
	s.text.Reset()
	s.send(out, kind.partEvent+".added", s.within(event{Part: p}))
}

func (s *stream) endProse(out *wire.Events, status string) {
	if s.kind == (prose{}) {
		return
	}
	s.part.Text = s.text.String()
	s.send(out, s.kind.textEvent+".done", s.within(event{Text: &s.part.Text, Logprobs: s.part.Logprobs}))
	s.send(out, s.kind.partEvent+".done", s.within(event{Part: s.part}))
	s.done(out, status)
}

// beginCall gives namespace and name apart, since Codex refuses a joined name.
func (s *stream) beginCall(out *wire.Events, call chat.Call) {
	from := s.box.origin(call.Name)
	next := &item{CallID: call.ID, Namespace: from.namespace, Name: from.name}
	if from.custom {
		next.Type, next.ID, next.Input = "custom_tool_call", "ctc_"+rand.Text(), new("")
	} else {
		next.Type, next.ID, next.Arguments = "function_call", "fc_"+rand.Text(), new("")
	}
	s.begin(out, next, prose{})
}

func (s *stream) endCall(out *wire.Events, call chat.Call) {
	if c := s.open; c.Input != nil {
		c.Input = new(customInput(call.Arguments))
		s.send(out, "custom_tool_call_input.delta", s.within(event{Delta: c.Input}))
		s.send(out, "custom_tool_call_input.done", s.within(event{Input: c.Input}))
	} else {
		c.Arguments = &call.Arguments
		s.send(out, "function_call_arguments.done", s.within(event{Name: c.Name, Arguments: c.Arguments}))
	}
	s.pending = s.pending[:0] // only text has a place for scores
	s.done(out, completed)
}

// Beat sends a data event, since Codex does not count comments.
func (s *stream) Beat(out *wire.Events) {
	if s.sequence == 0 {
		s.start(out)
		return
	}
	s.send(out, inProgress, event{Response: &s.response})
}

// End leaves out a call that the limit cut off. Codex would run it on its output_item.done, whatever its status.
func (s *stream) End(out *wire.Events, r engine.Result) {
	s.start(out)
	status := completed
	if r.Finish == engine.FinishLength {
		status, s.response.Incomplete = incomplete, &shortfall{"max_output_tokens"}
	}
	s.endProse(out, status)
	s.kept.finish(s.response.ID)
	s.response.Status, s.response.Usage, s.response.Timings = status, newUsage(r.Usage), wire.NewTimings(r.Usage)
	s.send(out, status, event{Response: &s.response})
}

// Fail stores the text so far. A client whose user has stopped a reply refers to its item in the next turn.
func (s *stream) Fail(out *wire.Events, p *wire.Problem) {
	s.start(out)
	if s.kind != (prose{}) {
		s.part.Text = s.text.String()
		s.kept.addItem(s.open)
	}
	s.response.Status, s.response.Error = failed, &failure{p.Code, p.Message}
	s.send(out, failed, event{Response: &s.response})
}
