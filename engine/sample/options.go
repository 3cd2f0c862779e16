// Package sample picks the next token from a row of logits.
package sample

// Options are a request's sampling choices. A nil field takes the model's default.
type Options struct {
	Temperature      *float64 // 0 is greedy
	TopP             *float64
	TopK             *int // 0 keeps every token
	MinP             *float64
	PresencePenalty  *float64
	FrequencyPenalty *float64
	RepeatPenalty    *float64 // 1 is off
	Seed             *int64   // nil draws a fresh one
	PenaltyWindow    *int     // how many of the reply's last tokens the penalties count; 0 is none, and nil or less is all
	Bias             []Bias
}

// Bias is added to a token's logit. Minus infinity rules the token out.
type Bias struct {
	Token int32
	Value float32
}
