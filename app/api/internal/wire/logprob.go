package wire

import (
	"strings"

	"shale/engine"
)

// Logprob is a token's likelihood as both of OpenAI's dialects write it.
type Logprob struct {
	Token   string    `json:"token"`
	Logprob float64   `json:"logprob"`
	Bytes   []int     `json:"bytes"` // whole, even where the token ends within a character
	Top     []Logprob `json:"top_logprobs,omitzero"`
}

// NewLogprob translates a chosen token and its rivals.
func NewLogprob(l engine.Logprob) Logprob {
	out := scored(l)
	out.Top = make([]Logprob, len(l.Top))
	for i, rival := range l.Top {
		out.Top[i] = scored(rival)
	}
	return out
}

func scored(l engine.Logprob) Logprob {
	out := Logprob{Token: strings.ToValidUTF8(l.Piece, "\uFFFD"), Logprob: -9999, Bytes: make([]int, len(l.Piece))}
	if l.Value > out.Logprob { // JSON has no infinity; OpenAI writes this number for it
		out.Logprob = l.Value
	}
	for i := range len(l.Piece) {
		out.Bytes[i] = int(l.Piece[i])
	}
	return out
}
