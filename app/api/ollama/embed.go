package ollama

import (
	"context"
	"net/http"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/embed"
)

// texts is one string or a list of them.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	if string(data) == `""` {
		return nil
	}
	return wire.ListOrText(data, (*[]string)(t), func(text string) string { return text })
}

type embedReply struct {
	Model        string        `json:"model"`
	Embeddings   [][]float32   `json:"embeddings"`
	Total        time.Duration `json:"total_duration"`
	PromptTokens int           `json:"prompt_eval_count"`
}

// Embed answers with a vector of length 1 for each input. As in Ollama, a text past the model's limit loses its end
// unless the request says otherwise.
func (s *Server) Embed(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Model      string       `json:"model"`
		Input      texts        `json:"input"`
		Truncate   *bool        `json:"truncate"`
		Dimensions wire.Integer `json:"dimensions"`
		KeepAlive  keepAlive    `json:"keep_alive"`
	}
	if err := wire.ReadJSON(w, r, &body); err != nil {
		return err
	}
	began := time.Now()
	request := engine.EmbedRequest{
		Model: untagged(body.Model), Truncate: body.Truncate == nil || *body.Truncate, Dimensions: int(body.Dimensions), UnitLength: true,
	}
	return wire.Await(w, r, func(ctx context.Context) (embedReply, error) {
		result, err := s.embed(ctx, r, request, body.Input, body.KeepAlive)
		return embedReply{Model: tagged(result.Model), Embeddings: result.Vectors, Total: time.Since(began), PromptTokens: result.PromptTokens}, err
	})
}

// EmbedOne is the older route, which takes one text and leaves its vector as the model gives it.
func (s *Server) EmbedOne(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Model     string    `json:"model"`
		Prompt    string    `json:"prompt"`
		KeepAlive keepAlive `json:"keep_alive"`
	}
	if err := wire.ReadJSON(w, r, &body); err != nil {
		return err
	}
	if body.Prompt == "" { // Ollama gives an empty vector, which has hidden many a request that was meant for /api/embed
		return wire.Invalid("prompt", "The request has no prompt. Send the text in that field, or send input to /api/embed.")
	}
	type reply struct {
		Embedding []float32 `json:"embedding"`
	}
	return wire.Await(w, r, func(ctx context.Context) (reply, error) {
		result, err := s.embed(ctx, r, engine.EmbedRequest{Model: untagged(body.Model), Truncate: true}, texts{body.Prompt}, body.KeepAlive)
		if err != nil {
			return reply{}, err
		}
		return reply{result.Vectors[0]}, nil
	})
}

// embed only loads or unloads the model if there is no input.
func (s *Server) embed(ctx context.Context, r *http.Request, request engine.EmbedRequest, input texts, k keepAlive) (engine.Embeddings, error) {
	if len(input) == 0 {
		none := engine.Embeddings{Vectors: [][]float32{}}
		m, found := s.backend.Describe(request.Model)
		none.Model = m.Name
		switch {
		case !found:
			return none, errNoSuchModel(request.Model)
		case k.zero:
			return none, s.unload(m.Name)
		}
		return none, s.backend.Wake(wire.UntilShutdown(r), m.Name)
	}
	request.Client = "ollama"
	for _, text := range input {
		request.Inputs = append(request.Inputs, embed.Input{Text: text})
	}
	result, err := wire.Embed(ctx, r, s.backend, request)
	if err == nil {
		s.leave(result.Model, k)
	}
	return result, err
}
