package ollama

import (
	"net/http"
	"slices"
	"strings"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
)

type generateRequest struct {
	Common
	Prompt   string   `json:"prompt"`
	Suffix   string   `json:"suffix"`
	System   string   `json:"system"`
	Template string   `json:"template"`
	Raw      bool     `json:"raw"`
	Images   []string `json:"images"`
	Context  []int    `json:"context"`

	turns []pastTurn // set by addPrompt: those of Context, and the new question
}

// Generate answers one prompt: as a question, as a raw text to continue, or as the text before a gap. Without a
// prompt, it only loads or unloads the model.
func (s *Server) Generate(w http.ResponseWriter, r *http.Request) error {
	var body generateRequest
	request, err := wire.ReadRequest(w, r, &body, func() (engine.Request, error) {
		if body.Prompt == "" && body.Suffix == "" && len(body.Images) == 0 {
			return engine.Request{}, nil
		}
		return body.translate(body.addPrompt)
	})
	if err != nil {
		return err
	}
	return s.answer(w, r, &body.Common, request, body.fill)
}

func (r *generateRequest) addPrompt(out *engine.Request) (err error) {
	template := strings.Join(strings.Fields(r.Template), "")
	switch {
	case template != "" && template != "{{.Prompt}}":
		return wire.Unsupported("template", "a template in the request", "Leave it out, or write the whole prompt yourself and set raw.")
	case !r.Raw && template == "" && r.Suffix == "":
		return r.addQuestion(out)
	case len(r.Images) > 0:
		return wire.Unsupported("images", "pictures in a raw prompt or with a suffix", "Leave out raw, template and suffix.")
	case len(r.Context) > 0:
		return wire.Unsupported("context", "a context before a raw prompt or with a suffix", "Put the earlier text into the prompt.")
	case r.Raw && r.System != "":
		return wire.Unsupported("system", "a system message in a raw prompt", "Put it into the prompt.")
	}
	out.Completion, err = (&wire.Prompt{Text: r.Prompt}).Completion(r.Suffix)
	return err
}

// addQuestion makes a conversation of the context's turns and the prompt. A new system message replaces the context's.
func (r *generateRequest) addQuestion(out *engine.Request) (err error) {
	if r.turns, err = unpackContext(r.Context); err != nil {
		return err
	}
	if r.System != "" {
		r.turns = slices.DeleteFunc(r.turns, func(t pastTurn) bool { return t.Role == chat.System })
		r.turns = slices.Insert(r.turns, 0, pastTurn{Role: chat.System, Text: r.System})
	}
	for _, t := range r.turns {
		out.Messages = append(out.Messages, chat.Message{Role: t.Role, Text: t.Text, Thinking: t.Thinking})
	}
	question, err := withPictures("images", chat.User, r.Prompt, r.Images, true)
	out.Messages = append(out.Messages, question)
	r.turns = append(r.turns, pastTurn{Role: chat.User, Text: r.Prompt})
	return err
}

func (r *generateRequest) fill(out *reply, said message, result *engine.Result) {
	out.Response, out.Thinking = &said.Content, said.Thinking
	if result != nil && len(r.turns) > 0 {
		out.Context = packContext(append(r.turns, pastTurn{Role: chat.Assistant, Text: result.Answer, Thinking: result.Thinking}))
	}
}
