package llamacpp

import (
	"context"
	"net/http"
	"strings"
	"unicode/utf8"

	"shale/app/api/internal/wire"
	"shale/app/api/openai"
	"shale/engine"
)

// Pool is the part of api.Backend that lends a loaded model. models.Pool explains it.
type Pool interface {
	Acquire(ctx context.Context, name string) (model *engine.Model, release func(), err error)
}

// answerWith sends what use makes of the named model. The model is released before the client reads the reply.
func answerWith[T any](pool Pool, w http.ResponseWriter, r *http.Request, name string, use func(*engine.Model) (T, error)) error {
	model, release, err := pool.Acquire(r.Context(), name)
	if err != nil {
		return err
	}
	defer release()
	reply, err := use(model)
	if err != nil {
		return err
	}
	release()
	wire.WriteJSON(w, http.StatusOK, reply)
	return nil
}

type tokenList[T any] struct {
	Tokens []T `json:"tokens"`
}

type spelledToken struct {
	ID    int32    `json:"id"`
	Piece spelling `json:"piece"`
}

// Tokenize answers with the tokens of a text.
func Tokenize(pool Pool, w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Model        string  `json:"model"`
		Content      *string `json:"content"`
		AddSpecial   bool    `json:"add_special"`
		ParseSpecial *bool   `json:"parse_special"`
		WithPieces   bool    `json:"with_pieces"`
	}
	if err := wire.ReadJSON(w, r, &body); err != nil {
		return err
	}
	if body.Content == nil {
		return wire.Invalid("content", "The request has no content. Send the text in that field.")
	}
	o := engine.TokenizeOptions{Opener: body.AddSpecial, Plain: body.ParseSpecial != nil && !*body.ParseSpecial}
	if body.WithPieces {
		return answerWith(pool, w, r, body.Model, func(m *engine.Model) (tokenList[spelledToken], error) {
			return spell(r.Context(), m, *body.Content, o)
		})
	}
	return answerWith(pool, w, r, body.Model, func(m *engine.Model) (tokenList[int32], error) {
		tokens, err := m.Tokenize(r.Context(), *body.Content, o)
		return tokenList[int32]{append([]int32{}, tokens...)}, err
	})
}

func spell(ctx context.Context, m *engine.Model, text string, o engine.TokenizeOptions) (list tokenList[spelledToken], err error) {
	tokens, err := m.Tokenize(ctx, text, o)
	if err != nil {
		return list, err
	}
	pieces, err := m.Pieces(tokens)
	list.Tokens = make([]spelledToken, len(pieces))
	for i, p := range pieces {
		list.Tokens[i] = spelledToken{ID: tokens[i], Piece: spelling(p)}
	}
	return list, err
}

// spelling is a token's bytes.
type spelling string

// MarshalJSON writes a string, or a list of the bytes if they are not whole characters.
func (s spelling) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(s)) {
		return wire.Marshal(string(s))
	}
	bytes := make([]int, len(s))
	for i := range bytes {
		bytes[i] = int(s[i])
	}
	return wire.Marshal(bytes)
}

// Detokenize answers with the text of some tokens.
func Detokenize(pool Pool, w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Model  string  `json:"model"`
		Tokens []int32 `json:"tokens"`
	}
	if err := wire.ReadJSON(w, r, &body); err != nil {
		return err
	}
	if body.Tokens == nil {
		return wire.Invalid("tokens", "The request has no tokens. Send a list of their ids in that field.")
	}
	type reply struct {
		Content string `json:"content"`
	}
	return answerWith(pool, w, r, body.Model, func(m *engine.Model) (reply, error) {
		pieces, err := m.Pieces(body.Tokens)
		return reply{strings.Join(pieces, "")}, err
	})
}

// ApplyTemplate answers with the prompt that the body of a Chat Completions request would make.
func ApplyTemplate(pool Pool, w http.ResponseWriter, r *http.Request) error {
	var request engine.Request
	err := wire.ReadText(w, r, func(text []byte) (err error) {
		request, err = openai.ParseChat(text)
		return err
	})
	if err != nil {
		return err
	}
	type reply struct {
		Prompt string `json:"prompt"`
	}
	return answerWith(pool, w, r, request.Model, func(m *engine.Model) (reply, error) {
		prompt, err := m.Render(r.Context(), request)
		return reply{prompt}, err
	})
}
