package openai

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"time"
	"unicode/utf8"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// Complete answers a Completions request: it continues a text, or fills the gap before a suffix.
func Complete(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	var body textRequest
	request, err := wire.ReadRequest(w, r, &body, body.translate)
	if err != nil {
		return err
	}
	x := &textExchange{
		head: textReply{
			ID: "cmpl-" + rand.Text(), Object: "text_completion", Created: time.Now().Unix(), Model: cmp.Or(b.Answering(body.Model), body.Model),
		},
		usage:  body.StreamOptions.IncludeUsage,
		offset: utf8.RuneCountInString(body.Prompt.Text),
	}
	if body.Stream {
		return wire.Stream(w, r, b, request, x)
	}
	return wire.Whole(w, r, b, request, nil, x.whole)
}

type textRequest struct {
	wire.Tuning
	Prompt        *wire.Prompt  `json:"prompt"`
	Suffix        string        `json:"suffix"`
	Logprobs      *wire.Integer `json:"logprobs"` // how many of the likeliest tokens to list
	StreamOptions streamOptions `json:"stream_options"`
	// AddSpecialTokens is vLLM's, and hides the field of Tuning that refuses it in a chat.
	AddSpecialTokens *bool `json:"add_special_tokens"`
}

// translate returns the engine's request, or the first thing that is wrong with this one.
func (r *textRequest) translate() (engine.Request, error) {
	out, tuningErr := r.Request("openai")
	var promptErr error
	out.Completion, promptErr = r.Prompt.Completion(r.Suffix)
	out.Completion.NoOpener = r.AddSpecialTokens != nil && !*r.AddSpecialTokens
	if r.Logprobs != nil {
		out.Logprobs, out.TopLogprobs = true, int(*r.Logprobs)
	}
	extensionsErr := r.Complete(&out)
	return out, cmp.Or(tuningErr, promptErr, extensionsErr, out.Validate())
}

// textReply is a whole reply, or one chunk of a streamed one.
type textReply struct {
	ID      string        `json:"id"`
	Object  string        `json:"object"`
	Created int64         `json:"created"`
	Model   string        `json:"model"`
	Choices []textChoice  `json:"choices"`
	Usage   *usage        `json:"usage,omitzero"`
	Timings *wire.Timings `json:"timings,omitzero"`
}

type textChoice struct {
	Index        int           `json:"index"`
	Text         string        `json:"text"`
	Logprobs     *textLogprobs `json:"logprobs"`
	FinishReason *string       `json:"finish_reason"`
}

// textLogprobs has an entry in each list for each token.
type textLogprobs struct {
	Tokens   []string             `json:"tokens"`
	Logprobs []float64            `json:"token_logprobs"`
	Top      []map[string]float64 `json:"top_logprobs"`
	Offsets  []int                `json:"text_offset"`
}

// textExchange is one Completions request on its way to a reply.
type textExchange struct {
	head   textReply // the fields that every chunk repeats
	usage  bool      // the client asked for it in a stream
	scores textLogprobs
	offset int // of the next token, in characters from the prompt's start
}

func (x *textExchange) score(l engine.Logprob) {
	token := wire.NewLogprob(l)
	top := map[string]float64{token.Token: token.Logprob}
	for _, rival := range token.Top {
		if _, taken := top[rival.Token]; !taken { // tokens that are no whole character all read the same
			top[rival.Token] = rival.Logprob
		}
	}
	x.scores.Tokens = append(x.scores.Tokens, token.Token)
	x.scores.Logprobs = append(x.scores.Logprobs, token.Logprob)
	x.scores.Top = append(x.scores.Top, top)
	x.scores.Offsets = append(x.scores.Offsets, x.offset)
	for _, b := range []byte(l.Piece) {
		if utf8.RuneStart(b) {
			x.offset++
		}
	}
}

// chunk gives each the scores that have come since the last.
func (x *textExchange) chunk(text string) textReply {
	chunk := x.head
	chunk.Choices = []textChoice{{Text: text}}
	if len(x.scores.Tokens) > 0 {
		chunk.Choices[0].Logprobs = new(x.scores)
		x.scores = textLogprobs{}
	}
	return chunk
}

func (x *textExchange) last(text string, r engine.Result) textReply {
	x.head.Model = cmp.Or(r.Model, x.head.Model)
	last := x.chunk(text)
	last.Choices[0].FinishReason, last.Timings = finishReason(r.Finish), wire.NewTimings(r.Usage)
	return last
}

func (x *textExchange) whole(r engine.Result) textReply {
	for _, l := range r.Logprobs {
		x.score(l)
	}
	reply := x.last(r.Answer, r)
	reply.Usage = newUsage(r.Usage)
	return reply
}

// Add implements wire.Streamer.
func (x *textExchange) Add(out *wire.Events, e engine.Event) {
	x.head.Model = cmp.Or(e.Model, x.head.Model)
	switch e.Kind {
	case engine.Scored:
		x.score(*e.Logprob)
	case engine.Answer:
		out.Send("", x.chunk(e.Text))
	}
}

// Beat sends a chunk without text.
func (x *textExchange) Beat(out *wire.Events) { out.Send("", x.chunk("")) }

// End implements wire.Streamer.
func (x *textExchange) End(out *wire.Events, r engine.Result) {
	last := x.last("", r)
	out.Send("", last)
	if x.usage {
		last.Choices, last.Usage = []textChoice{}, newUsage(r.Usage)
		out.Send("", last)
	}
	out.SendText("[DONE]")
}

// Fail implements wire.Streamer.
func (x *textExchange) Fail(out *wire.Events, p *wire.Problem) { SendError(out, p) }
