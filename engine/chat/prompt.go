package chat

import (
	"context"
	"slices"
	"strings"

	"shale/engine/chat/format"
	"shale/engine/grammar"
	"shale/internal/fault"
)

const spaces = " \t\r\n"

// Prompt is a rendered conversation.
type Prompt struct {
	// Pieces are tokenised one at a time, with special tokens parsed. A marker that a message spells is cut between
	// two of them, which keeps it plain text.
	Pieces []Piece
	// Thinking says that the prompt leaves a think block open, so the reply begins inside it.
	Thinking bool
	// Grammar is what the whole reply must match, thinking included. It is nil where the reply is free.
	Grammar *grammar.Rule

	plan   format.Plan
	single bool // the reply ends after one call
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

// Verbatim stands for a prompt that no template has written. It has no pieces, and all of its reply is answer.
func Verbatim(ctx context.Context, answer grammar.Format) (Prompt, error) {
	if err := checkSchemaSizes(Options{Format: answer}); err != nil {
		return Prompt{}, err
	}
	plan, err := format.Verbatim(ctx, answer)
	return Prompt{Grammar: plan.Grammar, plan: plan}, err
}

// NewStream starts the reply to this prompt. The answer ends before the first of stops to be completed; empty ones
// are ignored.
func (p Prompt) NewStream(stops []string) *Stream {
	return &Stream{parser: p.plan.NewParser(), single: p.single, stopper: newStopper(stops)}
}

// turnEndsIn returns the offset after each token that ends a turn. White space up to another token goes with it.
func (t *Template) turnEndsIn(text string) []int {
	var ends []int
	for _, token := range t.habits.turnEnds {
		at := 0
		for before := range strings.SplitAfterSeq(text, token) {
			if at += len(before); !strings.HasSuffix(before, token) {
				break
			}
			if rest := strings.TrimLeft(text[at:], spaces); t.markers.tokenAt(rest) != "" {
				ends = append(ends, len(text)-len(rest))
			} else {
				ends = append(ends, at)
			}
		}
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}

// pieces cuts a rendered text, which still has its seams, at its turns, its pictures and the client's markers.
func (t *Template) pieces(text, seam string, leadTurns int, pictures []Picture) ([]Piece, error) {
	if len(pictures) > 0 && strings.Count(text, t.habits.picture) != len(pictures) {
		return nil, fault.New(fault.Invalid, "The model's chat template does not show every picture of this conversation.").
			Fix("Send pictures in user messages only.")
	}
	var pieces []Piece
	turns := splitAt(text, t.turnEndsIn(text))
	for i, turn := range turns {
		for more := true; more; {
			run := turn
			if more = len(pictures) > 0; more {
				run, turn, more = strings.Cut(turn, t.habits.picture)
			}
			for _, part := range t.markers.cut(run, seam) {
				if part != "" {
					pieces = append(pieces, Piece{Text: part})
				}
			}
			if more {
				pieces, pictures = append(pieces, Piece{Text: t.habits.picture, Picture: pictures[0].Data}), pictures[1:]
			}
		}
		switch ended := i + 1; {
		case ended == len(turns):
		case ended == len(turns)-1:
			pieces[len(pieces)-1].Ends = HistoryEnd
		case ended == leadTurns:
			pieces[len(pieces)-1].Ends = SystemEnd
		case ended > leadTurns:
			pieces[len(pieces)-1].Ends = TurnEnd
		}
	}
	return pieces, nil
}
