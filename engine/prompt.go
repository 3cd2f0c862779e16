package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"shale/engine/chat"
	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/engine/sched"
	"shale/internal/fault"
)

// prompt is a request's conversation as the model reads it.
type prompt struct {
	// tokens has a negative number for each row of a span, made from the span's key. So whatever compares tokens
	// tells pictures apart.
	tokens    []llama.Token
	spans     []sched.Span
	marks     []mark
	text      chat.Prompt
	settled   int          // the tokens before the reply's opener
	lastPlace prefix.Place // what those end with
	pictures  []*imageInput

	stopTokens []llama.Token // end the reply, beside those of the model and the request
}

// mark is a boundary, after so many tokens.
type mark struct {
	at   int
	kind chat.Boundary
}

// addMark notes what ends here, if anything does.
func (p *prompt) addMark(kind chat.Boundary) {
	if kind != chat.NoBoundary {
		p.marks = append(p.marks, mark{len(p.tokens), kind})
	}
}

// addText appends a text, in which markers are special tokens.
func (p *prompt) addText(v llama.Vocabulary, text string) { p.tokens = v.Encode(p.tokens, text) }

// addSpan appends a span. key is a hash of all that decides its rows' values.
func (p *prompt) addSpan(key [32]byte, s sched.Span) {
	s.At = len(p.tokens)
	p.spans = append(p.spans, s)
	for i := range s.Rows {
		p.tokens = append(p.tokens, llama.Token(binary.LittleEndian.Uint32(key[i%8*4:])|1<<31))
	}
}

// addOpener puts the start token first, if the model wants one. Some templates write it themselves.
func (p *prompt) addOpener(v llama.Vocabulary) {
	opener, needed := v.Opener()
	if !needed || (len(p.tokens) > 0 && p.tokens[0] == opener) {
		return
	}
	p.tokens = slices.Insert(p.tokens, 0, opener)
	for i := range p.spans {
		p.spans[i].At++
	}
	for i := range p.marks {
		p.marks[i].at++
	}
}

// forScheduler is the prompt without its text.
func (p *prompt) forScheduler() sched.Prompt {
	out := sched.Prompt{Tokens: p.tokens, Spans: p.spans, Settled: prefix.Cut{At: p.settled, Place: p.lastPlace}}
	for _, m := range p.marks {
		if m.kind == chat.SystemEnd {
			out.SystemEnd = m.at
		} else {
			out.TurnEnds = append(out.TurnEnds, m.at)
		}
	}
	return out
}

// mostExcessTokens is how far past the context a prompt's tokens are still counted.
const mostExcessTokens = 1 << 18

// countedPieces is how many pieces of a prompt that cannot fit are still counted. Each marker that a message spells makes a
// piece, and each piece takes a call of the tokenizer.
const countedPieces = 1 << 16

// leastTokens is a token for each piece that has any text.
func leastTokens(pieces []chat.Piece) (tokens int) {
	for _, piece := range pieces {
		if piece.Text != "" {
			tokens++
		}
	}
	return tokens
}

// turnOf returns the turn in which a token lies, counted from 1.
func (p *prompt) turnOf(token int) int {
	turn := 1
	for _, m := range p.marks {
		if m.at <= token {
			turn++
		}
	}
	return turn
}

// encode makes a request's prompt, until ctx or the model ends. The caller holds the vocabulary.
func (m *Model) encode(ctx context.Context, r Request) (p prompt, err error) {
	err = m.whenAdmitted(ctx, r, func(ctx context.Context, r Request) (err error) {
		if r.Completion != nil {
			p, err = m.completionPrompt(ctx, r)
		} else {
			p, err = m.chatPrompt(ctx, r)
		}
		return err
	})
	return p, err
}

// whenAdmitted calls work once a request is known to be within the limits, and its turn has come. work gets the request with
// its files read, and a context that also ends with the model.
func (m *Model) whenAdmitted(ctx context.Context, r Request, work func(context.Context, Request) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.alive, cancel)()
	r.Messages, err = m.documents.Expand(ctx, r.Messages, m.encoder != nil) // before admitPrompt, whose place a slow PDF would hold
	var leave func()
	if err == nil {
		leave, err = m.admitPrompt(ctx, r)
	}
	if err == nil {
		defer leave()
		err = work(ctx, r)
	}
	if errors.Is(err, context.Canceled) && m.alive.Err() != nil {
		err = sched.ErrClosed()
	}
	return err
}

// addPieces appends a rendered conversation to a prompt. Pictures are decoded and measured here, and not yet encoded.
func (m *Model) addPieces(ctx context.Context, p *prompt, text chat.Prompt, messages []chat.Message) error {
	for _, piece := range text.Pieces {
		var err error
		if piece.Picture == nil {
			err = m.addLongText(ctx, p, piece.Text, m.weights.Vocabulary.Encode)
		} else {
			err = m.addFile(ctx, p, piece.Picture, justSent(messages))
		}
		if err != nil {
			return err
		}
		p.addMark(piece.Ends)
	}
	return nil
}

// addLongText appends a text of any length, in steps between which it can stop.
func (m *Model) addLongText(ctx context.Context, p *prompt, text string, encode func([]llama.Token, string) []llama.Token) error {
	for text != "" {
		if err := m.mayGoOn(ctx, p); err != nil {
			return err
		}
		var stretch string
		stretch, text = cutStretch(encode, text)
		p.tokens = encode(p.tokens, stretch)
	}
	return nil
}

// mayGoOn says why no more should be added to a prompt, if that is so.
func (m *Model) mayGoOn(ctx context.Context, p *prompt) error {
	if len(p.tokens) > m.info.ContextTokens+mostExcessTokens {
		return m.tooLongToCount(len(p.tokens))
	}
	return ctx.Err()
}

// render runs the model's template.
func (m *Model) render(ctx context.Context, r Request) (chat.Prompt, error) {
	return m.template.Prepare(ctx, r.Messages, chat.Options{
		Effort: r.Effort, Tools: r.Tools, ToolChoice: r.ToolChoice, SingleCall: r.SingleCall, Format: r.Format,
		TemplateArguments: r.TemplateArguments, Vision: m.encoder != nil, Continue: r.Continue,
	})
}

// chatPrompt renders and tokenises a conversation.
func (m *Model) chatPrompt(ctx context.Context, r Request) (p prompt, err error) {
	text, err := m.render(ctx, r)
	if err != nil {
		return p, err
	}
	m.rules.apply(text.Pieces)
	if least := leastTokens(text.Pieces); least > max(m.info.ContextTokens, countedPieces) {
		return p, m.tooLongToCount(least - 1)
	}
	p.text = text
	if err := m.addPieces(ctx, &p, text, r.Messages); err != nil {
		return p, err
	}
	p.addOpener(m.weights.Vocabulary)
	p.settled = len(p.tokens) - 1
	if last := len(p.marks) - 1; last >= 0 && p.marks[last].kind == chat.HistoryEnd {
		p.settled = min(p.settled, p.marks[last].at)
	}
	if r.Messages[len(r.Messages)-1].Role == chat.User {
		p.lastPlace = prefix.Question
	}
	if len(p.tokens) == 0 || p.tokens[len(p.tokens)-1] < 0 {
		return p, fault.New(fault.Invalid, "The model's chat template made an empty prompt of these messages.").Fix("Send a message with some text.")
	}
	return p, m.checkFit(p)
}

// checkFit refuses a prompt that leaves no room for a reply.
func (m *Model) checkFit(p prompt) error {
	if len(p.tokens) >= m.info.ContextTokens {
		return &TooLongError{PromptTokens: len(p.tokens), ContextTokens: m.info.ContextTokens}
	}
	return nil
}
