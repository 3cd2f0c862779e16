// Package llamacpp has the routes of llama.cpp's server that editors and front ends use in place of OpenAI's: raw
// completion, infill, and access to the tokenizer and the template.
package llamacpp

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"shale/app/api/internal/wire"
	"shale/app/api/openai"
	"shale/engine"
)

// Complete continues a prompt.
func Complete(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	var body request
	return body.answer(b, w, r, func() (*engine.Completion, error) { return body.Prompt.Completion("") })
}

// Infill writes the code between a prefix and a suffix.
func Infill(b wire.Backend, w http.ResponseWriter, r *http.Request) error {
	var body request
	return body.answer(b, w, r, body.infill)
}

type request struct {
	wire.Tuning
	Prompt *wire.Prompt `json:"prompt"`
	Prefix *string      `json:"input_prefix"`
	Suffix *string      `json:"input_suffix"`
	Extra  []struct {
		Filename string `json:"filename"`
		Text     string `json:"text"`
	} `json:"input_extra"`

	// These hide the fields of Tuning that refuse them in a chat.
	MinIndent wire.Integer `json:"n_indent"`
	PredictMS wire.Integer `json:"t_max_predict_ms"`

	ReturnTokens bool `json:"return_tokens"` // read only to be refused

	readOnly bool // set by translate: the client only wants the prompt in the cache
}

func (r *request) answer(b wire.Backend, w http.ResponseWriter, hr *http.Request, prompt func() (*engine.Completion, error)) error {
	request, err := wire.ReadRequest(w, hr, r, func() (engine.Request, error) { return r.translate(prompt) })
	if err != nil {
		return err
	}
	x := exchange{readOnly: r.readOnly}
	if r.Stream {
		return wire.Stream(w, hr, b, request, x)
	}
	return wire.Whole(w, hr, b, request, nil, func(result engine.Result) ending { return x.ending(result.Answer, result) })
}

// translate returns the engine's request, or the first thing that is wrong with this one.
func (r *request) translate(prompt func() (*engine.Completion, error)) (engine.Request, error) {
	if r.ReturnTokens {
		return engine.Request{}, wire.Unsupported("return_tokens", "return_tokens", "Send the reply's text to /tokenize.")
	}
	r.adoptEditorFields()
	out, tuningErr := r.Request("llama.cpp")
	var promptErr error
	out.Completion, promptErr = prompt()
	const dayMS = 24 * 60 * 60 * 1000
	limit := time.Duration(min(max(r.PredictMS, 0), dayMS)) * time.Millisecond
	out.Completion.Lines = engine.LineLimits{MinIndent: int(r.MinIndent), Time: limit}
	extensionsErr := r.Complete(&out)
	return out, cmp.Or(tuningErr, promptErr, extensionsErr, out.Validate())
}

// adoptEditorFields rewrites two things that llama.vim and llama.vscode always send, and that Tuning would refuse.
func (r *request) adoptEditorFields() {
	if r.NPredict != nil && *r.NPredict == 0 {
		r.readOnly = true
		r.MaxCompletionTokens = 1 // which comes with the prompt's last pass
		r.NPredict, r.Samplers = nil, nil
	}
	var samplers []string
	if json.Unmarshal(r.Samplers, &samplers) == nil && slices.Contains(samplers, "infill") {
		r.Temperature = new(0.0) // that sampler leaves only the likeliest few tokens
		r.Samplers = nil
	}
}

// infill takes the prompt as the end of the prefix. Editors send the cursor's line in it.
func (r *request) infill() (*engine.Completion, error) {
	line := cmp.Or(r.Prompt, &wire.Prompt{})
	switch {
	case r.Prefix == nil:
		return &engine.Completion{}, wire.Invalid("input_prefix", "The request has no input_prefix. Send the text before the gap, even if it is empty.")
	case r.Suffix == nil:
		return &engine.Completion{}, wire.Invalid("input_suffix", "The request has no input_suffix. Send the text after the gap, even if it is empty.")
	case len(line.Tokens) > 0:
		return &engine.Completion{}, wire.Unsupported("prompt", "token ids in an infill", "Send the prompt as text.")
	}
	in := &engine.Infill{Prefix: *r.Prefix + line.Text, Suffix: *r.Suffix}
	for _, f := range r.Extra {
		in.Others = append(in.Others, engine.SourceFile{Name: f.Filename, Text: f.Text})
	}
	return &engine.Completion{Infill: in}, nil
}

// piece is a chunk of a stream.
type piece struct {
	Content string `json:"content"`
	Stop    bool   `json:"stop"`
}

// ending is a whole reply, or a stream's last chunk.
type ending struct {
	piece
	Model           string        `json:"model"`
	StopType        string        `json:"stop_type"`
	StoppingWord    string        `json:"stopping_word"`
	Truncated       bool          `json:"truncated"`
	TokensPredicted int           `json:"tokens_predicted"`
	TokensEvaluated int           `json:"tokens_evaluated"`
	TokensCached    int           `json:"tokens_cached"`
	Timings         *wire.Timings `json:"timings"`
}

// exchange is a wire.Streamer.
type exchange struct{ readOnly bool }

func (x exchange) ending(text string, r engine.Result) ending {
	e := ending{
		piece: piece{Content: text, Stop: true}, Model: r.Model, StopType: "eos", StoppingWord: r.StopText,
		TokensPredicted: r.ReplyTokens, TokensEvaluated: r.PromptTokens, TokensCached: r.CachedTokens, Timings: wire.NewTimings(r.Usage),
	}
	switch {
	case x.readOnly:
		e.Content, e.StopType, e.StoppingWord, e.TokensPredicted = "", "limit", "", 0
	case r.Finish == engine.FinishLength:
		e.StopType, e.Truncated = "limit", r.PromptTokens+r.ReplyTokens == r.ContextTokens
	case r.StopText != "":
		e.StopType = "word"
	}
	return e
}

func (x exchange) Add(out *wire.Events, e engine.Event) {
	if e.Kind == engine.Answer && !x.readOnly {
		out.Send("", piece{Content: e.Text})
	}
}

func (exchange) Beat(out *wire.Events) { out.Send("", piece{}) }

func (x exchange) End(out *wire.Events, r engine.Result) { out.Send("", x.ending("", r)) }

func (exchange) Fail(out *wire.Events, p *wire.Problem) { openai.SendError(out, p) }
