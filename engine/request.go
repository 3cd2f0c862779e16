package engine

import (
	"cmp"
	"encoding/json"
	"time"

	"shale/engine/chat"
	"shale/engine/grammar"
	"shale/engine/sample"
	"shale/engine/sched"
	"shale/internal/fault"
	"shale/internal/units"
)

// Request asks for the next assistant turn, or for more of a text. The chat pane, the command line and every API send
// this one type.
type Request struct {
	// Model names the model that is to answer. It is for the pool of models; a Model takes no notice of it.
	Model     string
	Messages  []chat.Message
	Sampling  sample.Options
	Effort    chat.Effort
	MaxTokens int      // 0, or more than fits, runs to the end of the context
	Stop      []string // end the answer before any of these; they do not apply to thinking
	Client    string   // names the caller in the history, such as "chat" or "openai"
	// Caller groups requests in the queue, which serves the groups in turn. Client stands in for an empty one.
	Caller string
	// Owner names the conversation for Prompts.Forget, such as by a chat's id. It may be empty.
	Owner string
	// Transient keeps the conversation out of the prompt cache.
	Transient bool

	// Completion, if set, takes the place of Messages, and of all that only a template reads.
	Completion *Completion

	Tools             []chat.Tool
	ToolChoice        chat.ToolChoice
	SingleCall        bool            // the reply ends after its first call
	Format            grammar.Format  // what the answer must be
	TemplateArguments json.RawMessage // as in chat.Options
	Continue          bool            // as in chat.Options

	MinTokens  int     // the model may not end its turn before so many tokens
	StopTokens []int32 // end the turn as the model's own end does, and are left out of the reply

	HideSpecial bool // leave special tokens out of the thinking and the answer

	ThinkingBudget int     // the most tokens of thinking, after which the model is made to answer; 0 sets no limit
	Replay         *Replay // for the benchmark

	Logprobs    bool // report how likely each token was
	TopLogprobs int  // and as many of the likeliest tokens at its place, up to MostTopLogprobs
}

// CallerName is the request's group in the queue.
func (r Request) CallerName() string { return cmp.Or(r.Caller, r.Client) }

// MostTopLogprobs is the limit of Request.TopLogprobs.
const MostTopLogprobs = 20

// EventKind says what an Event reports.
type EventKind int

// A request's events begin with Waiting, Accepted, and Prefilling or Encoding, in this order; then come the reply's. Each
// kind may be absent or, but for Accepted, repeat.
const (
	// Waiting: the request holds a place in the queue while a model loads, or is about to.
	Waiting EventKind = iota
	// Accepted: the prompt is valid and fits. Only a device fault, an unload or a cancel can fail the request now.
	Accepted
	// Prefilling: PrefilledTokens of the prompt have been read.
	Prefilling
	// Thinking: Text continues the model's reasoning.
	Thinking
	// Answer: Text continues the answer.
	Answer
	// Encoding: a picture is being encoded, until the next event.
	Encoding
	// CallBegun: the model calls a tool. Call has its id and name.
	CallBegun
	// CallArguments: Text continues the JSON of the call's arguments.
	CallArguments
	// CallEnded: Call is whole. A call that the token limit cuts off has no such event.
	CallEnded
	// Scored: Logprob is that of the next token outside thinking. It comes before the token's text.
	Scored
)

// Event is a step of a running request. From Accepted on, its counts are the totals so far.
type Event struct {
	Kind    EventKind
	Text    string // whole, valid UTF-8
	Index   int    // of the call in the reply, from 0
	Call    chat.Call
	Logprob *Logprob
	Usage
}

// Logprob is how likely the model found a token, before temperature, penalties and grammar.
type Logprob struct {
	Piece string    // the token's bytes, which need not be whole UTF-8
	Value float64   // the natural logarithm of its probability
	Top   []Logprob // the likeliest tokens at its place, best first
}

// Miss is where a prompt first differed from the most alike one in the cache. It is zero if the prompt only extends
// that one, or the cache was empty.
type Miss struct {
	Token int // counted from 1
	Turn  int // of the rendered prompt, in which that token lies, counted from 1
}

// Usage counts a request's tokens and time.
type Usage struct {
	Model           string // the id of the model that answers
	ContextTokens   int    // the size of its context
	PromptTokens    int
	CachedTokens    int // the part of the prompt that was not read again
	PrefilledTokens int // the part of the prompt that is in the context, cached tokens included
	ReplyTokens     int // thinking included
	ThinkingTokens  int
	DraftTokens     int // guesses that the model checked
	AcceptedTokens  int // those that it chose too, each of which saved a pass
	PrefillTime     time.Duration
	ReplyTime       time.Duration // from the first reply token to the last

	Reuse         sched.Reuse
	Miss          Miss
	Pictures      int
	PictureTokens int           // their part of PromptTokens
	EncodeTime    time.Duration // of the pictures that were not cached; no part of PrefillTime
}

// PrefillRate is the prompt's speed in tokens a second, or 0 while unknown.
func (u Usage) PrefillRate() float64 { return rate(u.PrefilledTokens-u.CachedTokens, u.PrefillTime) }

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
	FinishStop      Finish = "stop"       // the model ended its turn, or wrote a stop string
	FinishLength    Finish = "length"     // MaxTokens, the end of the context or a LineLimits
	FinishCalls     Finish = "tool_calls" // the model ended its turn with calls, whose results it awaits
	FinishCancelled Finish = "cancelled"
	FinishFailed    Finish = "failed"
)

// Result is a finished request. Beside an error, it holds what was written until then.
type Result struct {
	Thinking string
	Answer   string
	Finish   Finish
	StopText string      // the stop string that ended the answer, if one did
	Calls    []chat.Call // the whole ones
	Logprobs []Logprob
	Usage
}

// TooLongError is the fault.TooLong of a prompt, with its numbers.
type TooLongError struct {
	PromptTokens  int
	MoreThan      bool // the prompt was not counted to its end, and has more than PromptTokens
	ContextTokens int
}

func (e *TooLongError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the fault.
func (e *TooLongError) Unwrap() error {
	tokens := units.Count(e.PromptTokens)
	if e.MoreThan {
		tokens = "more than " + tokens
	}
	return fault.New(fault.TooLong, "The prompt is too long: it has %s tokens, and the context holds %s tokens with the reply.",
		tokens, units.Count(e.ContextTokens)).
		Change("engine.context", "Shorten it, start a new chat, or raise %s and load the model again.")
}

// Validate reports what is wrong with a request, whichever model would answer it.
func (r Request) Validate() error {
	switch {
	case len(r.Messages) == 0 && r.Completion == nil:
		return fault.New(fault.Invalid, "The request has no messages.").Fix("Send at least one.")
	case r.ThinkingBudget < 0:
		return fault.New(fault.Invalid, "The budget of %d thinking tokens is negative.", r.ThinkingBudget).Fix("Give a positive one, or none.")
	case r.TopLogprobs < 0 || r.TopLogprobs > MostTopLogprobs:
		return fault.New(fault.Invalid, "%d top logprobs is out of range.", r.TopLogprobs).Fix("Ask for 0 to %d.", MostTopLogprobs)
	case r.MaxTokens < 0:
		return fault.New(fault.Invalid, "The limit of %d reply tokens is negative.", r.MaxTokens).Fix("Give a positive one, or none.")
	}
	return r.Sampling.Validate()
}
