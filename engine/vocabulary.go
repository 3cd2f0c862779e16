package engine

import (
	"context"
	"strings"

	"shale/internal/fault"
	"shale/internal/units"
)

// The methods here show a client what the model would read. None waits for a reply.

// TokenizeOptions say how Tokenize reads a text.
type TokenizeOptions struct {
	Opener bool // begin with the start token, if the model wants one
	Plain  bool // markers stay text
}

// Tokenize returns a text's tokens. Past the limits on a prompt's text, it returns a TooLongError.
func (m *Model) Tokenize(ctx context.Context, text string, o TokenizeOptions) ([]int32, error) {
	if m.embedder != nil {
		return m.tokenizeForEmbedding(ctx, text, o.Opener)
	}
	var p prompt
	err := m.withVocabulary(func() error {
		v := m.weights.Vocabulary
		encode := v.Encode
		if o.Plain {
			encode = v.EncodeText
		}
		err := m.whenAdmitted(ctx, Request{Completion: &Completion{Text: text}}, func(ctx context.Context, _ Request) error {
			return m.addLongText(ctx, &p, m.rules.text(text), encode)
		})
		if o.Opener {
			p.addOpener(v)
		}
		return err
	})
	return p.tokens, err
}

// Pieces returns the bytes of each token, which need not be whole UTF-8.
func (m *Model) Pieces(tokens []int32) (pieces []string, err error) {
	err = m.holdVocabulary(func() error {
		v := m.weights.Vocabulary
		if err := checkIDs(tokens, v.Size()); err != nil {
			return err
		}
		known := map[int32]string{}
		piece, size := make([]byte, 64), 0
		for _, token := range tokens {
			if _, ok := known[token]; !ok {
				piece = v.Piece(piece, token)
				known[token] = string(piece)
			}
			pieces = append(pieces, known[token])
			size += len(known[token])
		}
		if size > 2*m.textLimit() { // twice, since a piece may be longer than the text that it was made of
			return fault.New(fault.TooLong, "These tokens spell %s of text, which is far more than the context holds.", units.Bytes(int64(size))).
				Fix("Send fewer at a time.")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return pieces, nil
}

// Render returns the text that the model's template makes of a conversation, however long.
func (m *Model) Render(ctx context.Context, r Request) (string, error) {
	var whole strings.Builder
	err := m.withVocabulary(func() error {
		return m.whenAdmitted(ctx, r, func(ctx context.Context, r Request) error {
			text, err := m.render(ctx, r)
			for _, piece := range text.Pieces {
				whole.WriteString(piece.Text)
			}
			return err
		})
	})
	return whole.String(), err
}
