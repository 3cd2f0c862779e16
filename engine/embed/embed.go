// Package embed turns texts into what an embedding model reads, and its output into the vectors that its makers meant.
package embed

import (
	"math"
	"slices"
	"strings"

	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/internal/fault"
	"shale/internal/units"
)

// A text is tokenised only as far as any real one could fit the model, since that takes time and cannot be stopped.
const (
	mostBytesPerToken = 64
	leastTextBytes    = 256 * units.KiB
)

// Input is one text, or else the tokens of one.
type Input struct {
	Text string
	// Tokens, unless nil, take the place of Text. They include those that the model wants around a text.
	Tokens []llama.Token
}

// Embedder knows one model's inputs and outputs. It is safe for concurrent use, for as long as the vocabulary lives.
type Embedder struct {
	gguf.Embedding
	Width int // of a vector

	encode        func(tokens []llama.Token, text string) []llama.Token
	before, after []llama.Token
	vocabulary    int
}

// New takes the header and the weights of an embedding model, and the most tokens that one text may have.
func New(header *gguf.Model, model *llama.Model, maxTokens int) *Embedder {
	v := model.Vocabulary
	e := &Embedder{Width: model.EmbeddingWidth(), encode: v.EncodeText, vocabulary: v.Size()}
	e.Embedding, _ = header.Embedding()
	e.MaxTokens = maxTokens
	e.before, e.after = v.Frame()
	if pieces := newWordPiece(header); pieces != nil {
		e.encode = pieces.encode
	}
	return e
}

// Tokens returns what the model reads for an input. index is its place in the request, for messages. One that is too
// long is refused, or with truncate loses its end.
func (e *Embedder) Tokens(in Input, index int, truncate bool) ([]llama.Token, error) {
	body, whole, err := e.body(in, index)
	if err != nil {
		return nil, err
	}
	frame := len(e.before) + len(e.after)
	room := max(e.MaxTokens-frame, 0)
	switch {
	case !whole && !truncate:
		return nil, e.tooLong(index, units.Bytes(int64(len(in.Text)))+" of text")
	case len(body) > room && !truncate:
		return nil, e.tooLong(index, units.Count(len(body)+frame)+" tokens")
	case len(body)+frame == 0:
		return nil, fault.New(fault.Invalid, "Input %d is empty, and this model has no vector for that.", index).Fix("Leave it out.")
	}
	return slices.Concat(e.before, body[:min(len(body), room)], e.after), nil
}

// Tokenize returns a text's tokens, however many, and if framed also those around them.
func (e *Embedder) Tokenize(text string, framed bool) ([]llama.Token, error) {
	body, whole, _ := e.body(Input{Text: text}, 0) // only tokens can be wrong
	switch {
	case !whole:
		return nil, fault.New(fault.TooLong, "The text has %s, and the model takes %s tokens.", units.Bytes(int64(len(text))), units.Count(e.MaxTokens)).
			Fix("Split it into shorter texts.")
	case framed:
		return slices.Concat(e.before, body, e.after), nil
	}
	return body, nil
}

// body is an input's tokens without the frame. Of a very long text it has only the start.
func (e *Embedder) body(in Input, index int) (tokens []llama.Token, whole bool, err error) {
	if in.Tokens != nil {
		tokens, err = e.unframe(in.Tokens, index)
		return tokens, true, err
	}
	end := min(len(in.Text), max(leastTextBytes, mostBytesPerToken*e.MaxTokens))
	return e.encode(nil, strings.ToValidUTF8(in.Text[:end], "\uFFFD")), end == len(in.Text), nil
}

// unframe insists on the frame, because that tells this model's ids from another tokenizer's. LangChain sends those of
// OpenAI's by default, and their vectors would mean nothing.
func (e *Embedder) unframe(tokens []llama.Token, index int) ([]llama.Token, error) {
	const remedy = "Send the text itself. In LangChain, set check_embedding_ctx_length=False."
	for _, t := range tokens {
		if t < 0 || int(t) >= e.vocabulary {
			return nil, fault.New(fault.Invalid, "Input %d has the token %d, which is not among the model's %s, so another tokenizer made it.",
				index, t, units.Count(e.vocabulary)).Fix(remedy)
		}
	}
	start, end := len(e.before), len(tokens)-len(e.after)
	if end < start || !slices.Equal(tokens[:start], e.before) || !slices.Equal(tokens[end:], e.after) {
		return nil, fault.New(fault.Invalid, "Input %d does not look like this model's tokens, which begin with %v and end with %v.",
			index, e.before, e.after).Fix(remedy)
	}
	return tokens[start:end], nil
}

func (e *Embedder) tooLong(index int, size string) error {
	return fault.New(fault.TooLong, "Input %d is too long: it has %s, and the model takes %s tokens.", index, size, units.Count(e.MaxTokens)).
		Fix("Split it into shorter texts, or set truncate to true to embed only its start.")
}

// Finish makes a pooled vector the result, in place: its first dimensions, or all for 0. With unitLength it is normalized
// even if the model's own vectors are not.
func (e *Embedder) Finish(vector []float32, dimensions int, unitLength bool) ([]float32, error) {
	if dimensions > 0 {
		vector = vector[:dimensions]
	}
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	if math.IsNaN(squares) || math.IsInf(squares, 0) {
		return nil, fault.New(fault.Runtime, "The model has computed values that are not numbers.").
			Fix("Its file may be damaged: download it again. If it recurs, update the graphics driver.")
	}
	if (e.Normalized || unitLength) && squares > 0 {
		scale := float32(1 / math.Sqrt(squares))
		for i := range vector {
			vector[i] *= scale
		}
	}
	return vector, nil
}

// NextPass says how many of the first texts go into one pass of the model: at least one, and more while they fit.
func NextPass(texts [][]llama.Token, passTokens int) (count int) {
	for _, text := range texts[:min(len(texts), llama.MostTexts)] {
		passTokens -= len(text)
		if count > 0 && passTokens < 0 {
			break
		}
		count++
	}
	return count
}
