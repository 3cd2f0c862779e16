// Package sample picks the next token from a row of logits.
package sample

// Options are a request's sampling wishes. A nil field takes the model's default.
type Options struct {
	Temperature      *float64 // 0 is greedy
	TopP             *float64
	TopK             *int // 0 keeps every token
	MinP             *float64
	PresencePenalty  *float64
	FrequencyPenalty *float64
	RepeatPenalty    *float64 // 1 is off
	Seed             *int64   // nil draws a fresh one
}
