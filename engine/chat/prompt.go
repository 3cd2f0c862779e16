package chat

import "shale/engine/grammar"

// Prompt is a rendered conversation.
type Prompt struct {
	// Parts are the texts of Pieces.
	Parts []string
	// Pieces are tokenised one at a time, with special tokens parsed. A marker that a message spells is cut between
	// two of them, which keeps it plain text.
	Pieces []Piece
	// Thinking says that the prompt leaves a think block open, so the reply begins inside it.
	Thinking bool
	// Grammar is what the whole reply must match, thinking included. It is nil where the reply is free.
	Grammar *grammar.Grammar
}

// Piece is a run of a prompt's text, or one picture.
type Piece struct {
	// Text is, for a picture, all that the template wrote for it, such as <image> or
	// <|vision_start|><|image_pad|><|vision_end|>. The picture's tokens take its place.
	Text    string
	Picture []byte   // the image file, or nil for text
	Ends    Boundary // what ends with this piece
}

// Boundary is a place in a prompt up to which later prompts are likely to be the same. It touches a special token,
// so cutting there changes no token.
type Boundary int

// The boundaries.
const (
	NoBoundary Boundary = iota
	SystemEnd           // the system message and the tools
	TurnEnd             // any later turn but the last
	HistoryEnd          // the last turn: only the reply's opener follows
)

// NewStream starts the reply to this prompt. The answer ends before the first of stops to be completed.
func (p Prompt) NewStream(stops []string) *Stream { return NewStream(p.Thinking, stops) }

// Prepare writes the prompt for the assistant's next turn. What the client must change is a fault.Invalid.
func (t *Template) Prepare(messages []Message, o Options) (Prompt, error) {
	p, err := t.Render(messages, o.Effort)
	for _, text := range p.Parts {
		p.Pieces = append(p.Pieces, Piece{Text: text})
	}
	return p, err
}
