package sched

import (
	"context"
	"time"

	"shale/engine/llama"
	"shale/engine/prefix"
)

// Job asks for a prompt to be continued.
type Job struct {
	Prompt Prompt
	Limit  int          // the most tokens of the reply, which fit the context beside the prompt
	Caller string       // groups jobs in the queue, which serves the groups in turn
	Stamp  prefix.Stamp // says whose the conversation is, so that it can be forgotten
	Drafts Drafts
	Output Output
}

// Drafts says where a job's drafts may come from.
type Drafts int

// The sources of drafts.
const (
	AnyDrafts  Drafts = iota
	HeadDrafts        // none from earlier text
	NoDrafts
)

// Prompt is what the model reads before it answers.
type Prompt struct {
	// Tokens has a negative number for each row of a Span. The last token is no such row. The scheduler owns the list.
	Tokens []llama.Token
	Spans  []Span

	// The places, in tokens, to which a later prompt may want to come back. A model that cannot rewind keeps snapshots there.
	SystemEnd int
	TurnEnds  []int
	Settled   prefix.Cut // the end of what the next turn's prompt will begin with
}

// Span is a run of embedding rows in a prompt, such as a picture.
type Span struct {
	At        int // the index of its first row in the prompt
	Rows      int
	GridWidth int // the rows are a grid of this width, with positions on several axes; 0 gives each the next position
	// Encode returns the rows, one after the other. It is called on a goroutine of its own, and only if the prompt
	// cache lacks them.
	Encode func(ctx context.Context) ([]float32, error)
}

// Output chooses a job's tokens and hears how it gets on. Its methods are called one at a time, between passes, so they
// must not block.
type Output interface {
	// Placed says that the job has a slot. After Vacated, it may get one again.
	Placed(slot int)
	// Cached says how many tokens the slot holds as prefill begins.
	Cached(tokens int)
	// Progress follows each step of the prompt.
	Progress(Phase, Counts)
	// Next chooses the reply's next token, and says whether that is the last. It may change logits.
	Next(logits []float32, c Counts) (token llama.Token, last bool, err error)
	// BeginGuess starts a run of drafts from the draft head.
	BeginGuess()
	// Guess draws the draft that follows depth others, from the head's logits for some tokens.
	Guess(logits []float32, tokens []llama.Token, depth int) llama.Token
	// Vacated says that the job has left its slot: to end or, if preempted, to wait for another.
	Vacated(preempted bool)
	// End is the last call. err is nil if Next has ended the reply.
	End(c Counts, err error)
}

// Phase is what a job in a slot is doing.
type Phase string

// The phases of a job.
const (
	Encoding Phase = "encoding" // of a picture
	Prefill  Phase = "prefill"
	Decode   Phase = "decode"
)

// Reuse says where the cached part of a prompt came from. It is empty for a prompt that was prefilled whole.
type Reuse string

// The places of cached prompts.
const (
	ReuseContext Reuse = "context" // it was still in the model's context
	ReuseRAM     Reuse = "ram"
	ReuseDisk    Reuse = "disk"
)

// Counts are a job's totals so far.
type Counts struct {
	CachedTokens    int // the part of the prompt that needed no prefill
	PrefilledTokens int // the part of the prompt that is in the context, cached tokens included
	DraftTokens     int
	AcceptedTokens  int
	PrefillTime     time.Duration
	EncodeTime      time.Duration
	Reuse           Reuse
	// MissToken is where the prompt first differed from the most alike one in the cache, counted from 1. It is 0 if the
	// prompt only extends that one.
	MissToken int
}

// job is a Job from Submit to its end. Only the scheduler's goroutine uses it, or whoever has taken it out of the queue.
type job struct {
	Job
	ctx   context.Context
	round int // guarded by the queue's lock

	tokens  []llama.Token // the prompt, and the reply so far
	replied int           // how many of them are the reply
	counts  Counts

	slot   *slot
	phase  Phase
	since  time.Time    // from when PrefillTime counts on
	cuts   []prefix.Cut // the snapshots that are still to be taken
	origin prefix.Hit   // the parked conversation that it was restored from, if any
	task   *asyncTask   // set while it waits for another goroutine
}

func (j *job) end(err error) { j.Output.End(j.counts, err) }

// asyncTask is slow work that runs beside the passes, so that the other jobs go on.
type asyncTask struct {
	then   chan func() // gets what the scheduler is to do next
	cancel context.CancelFunc
}

// startAsync runs work on another goroutine. What it returns runs on the scheduler's, unless the job has left its slot
// by then.
func (s *Scheduler) startAsync(j *job, work func(context.Context) (then func())) {
	ctx, cancel := context.WithCancel(j.ctx)
	task := &asyncTask{then: make(chan func(), 1), cancel: cancel}
	j.task = task
	s.tasks.Go(func() {
		task.then <- work(ctx)
		s.signal()
	})
}

func (j *job) dropTask() {
	if j.task != nil {
		j.task.cancel()
		j.task = nil
	}
}
