package engine

import (
	"time"

	"shale/engine/chat"
	"shale/engine/sample"
)

// Request asks for the next assistant turn. The chat pane, the command line and every API send this one type.
type Request struct {
	Messages  []chat.Message
	Sampling  sample.Options
	Effort    chat.Effort
	MaxTokens int      // 0, or more than fits, runs to the end of the context
	Stop      []string // end the answer before any of these; they do not apply to thinking
	Client    string   // names the caller in the history, such as "chat" or "openai"
}

// EventKind says what an Event reports.
type EventKind int

// A request's events come in this order, and each kind may be absent or, but for Accepted, repeat.
const (
	// Waiting: the request holds a place in the queue while a model loads, or is about to.
	Waiting EventKind = iota
	// Accepted: the prompt is valid and fits. Only a device fault, an unload or a cancel can fail the request now.
	Accepted
	// Reading: ReadTokens of the prompt have been read.
	Reading
	// Thinking: Text continues the model's reasoning.
	Thinking
	// Answer: Text continues the answer.
	Answer
)

// Event is a step of a running request. From Accepted on, its counts are the totals so far.
type Event struct {
	Kind EventKind
	Text string // whole, valid UTF-8
	Usage
}

// Usage counts a request's tokens and time.
type Usage struct {
	Model          string // the id of the model that answers
	ContextTokens  int    // the size of its context
	PromptTokens   int
	CachedTokens   int // the part of the prompt that was not read again
	ReadTokens     int // the part of the prompt that is in the context, cached tokens included
	ReplyTokens    int // thinking included
	DraftTokens    int // guesses that the model checked
	AcceptedTokens int // those that it chose too, each of which saved a pass
	ReadTime       time.Duration
	ReplyTime      time.Duration // from the first reply token to the last
}

// ReadRate is the prompt's speed in tokens a second, or 0 while unknown.
func (u Usage) ReadRate() float64 { return rate(u.ReadTokens-u.CachedTokens, u.ReadTime) }

// ReplyRate is the reply's speed in tokens a second, or 0 while unknown. The first token comes with the prompt, so
// it does not count.
func (u Usage) ReplyRate() float64 { return rate(u.ReplyTokens-1, u.ReplyTime) }

func rate(tokens int, took time.Duration) float64 {
	if tokens <= 0 || took <= 0 {
		return 0
	}
	return float64(tokens) / took.Seconds()
}

// Finish says why a reply ended.
type Finish string

// The ways a reply ends.
const (
	FinishStop      Finish = "stop"   // the model ended its turn, or wrote a stop string
	FinishLength    Finish = "length" // MaxTokens or the end of the context
	FinishCancelled Finish = "cancelled"
	FinishFailed    Finish = "failed"
)

// Result is a finished request. Beside an error, it holds what was written until then.
type Result struct {
	Thinking string
	Answer   string
	Finish   Finish
	StopText string // the stop string that ended the answer, if one did
	Usage
}
