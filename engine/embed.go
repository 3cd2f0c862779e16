package engine

import (
	"cmp"
	"context"
	"time"

	"shale/engine/embed"
	"shale/engine/llama"
	"shale/engine/sched"
	"shale/internal/fault"
	"shale/internal/units"
)

// MostInputs is the limit of EmbedRequest.Inputs, and OpenAI's too.
const MostInputs = 2048

// How many tokens of short texts share a pass. Attention costs the square of that, and on a card each pass has a cost too.
const (
	cpuPassTokens  = 256
	cardPassTokens = 512
)

// EmbedRequest asks an embedding model for a vector of each input.
type EmbedRequest struct {
	// Model is for the pool of models, as in Request.
	Model  string
	Inputs []embed.Input
	// Truncate drops the end of an input that is past the model's limit. Without it, the request is refused.
	Truncate bool
	// Dimensions keeps only so many first values of each vector, before it is normalized. 0 keeps all.
	Dimensions int
	// UnitLength normalizes the vectors even of a model whose own are not.
	UnitLength bool

	Client, Caller string // as in Request
}

// Embeddings answer an EmbedRequest. Of the Usage, only the model and the prompt's counts and time are set.
type Embeddings struct {
	Vectors [][]float32 // in the order of the inputs
	Usage
}

// Validate reports what is wrong with a request, whichever model would answer it.
func (r EmbedRequest) Validate() error {
	switch {
	case len(r.Inputs) == 0:
		return fault.New(fault.Invalid, "The request has no input.").Fix("Send a text, or a list of texts.")
	case len(r.Inputs) > MostInputs:
		return fault.New(fault.Invalid, "The request has %s inputs, and the limit is %s.", units.Count(len(r.Inputs)), units.Count(MostInputs)).
			Fix("Send them in several requests.")
	case r.Dimensions < 0:
		return fault.New(fault.Invalid, "A vector cannot have %d dimensions.", r.Dimensions).Fix("Give a positive number, or none.")
	}
	return nil
}

// Embed answers a request on an embedding model. Requests take turns pass by pass, so a short one does not wait for the
// end of a long one. Ending ctx stops it within one pass.
func (m *Model) Embed(ctx context.Context, r EmbedRequest) (Embeddings, error) {
	if err := r.Validate(); err != nil {
		return Embeddings{}, err
	}
	return m.SubmitEmbed(ctx, Ticket{Arrived: time.Now()}, r).Run()
}

// EmbedJob is an EmbedRequest that a model has been given. Its Reply has no events.
type EmbedJob struct {
	*Reply
	request EmbedRequest
}

// SubmitEmbed is the first half of Embed, for a valid request. The caller calls the job's Run.
func (m *Model) SubmitEmbed(ctx context.Context, t Ticket, r EmbedRequest) EmbedJob {
	return EmbedJob{Reply: m.newReply(ctx, t, Request{Client: r.Client}), request: r}
}

// Run checks all inputs before it computes any, and returns every vector or none.
func (j EmbedJob) Run() (Embeddings, error) {
	defer j.cancel(nil)
	defer j.end(outcome{finish: FinishFailed}) // counts only after a panic, from which a server recovers
	var result Embeddings
	texts, err := j.tokenize()
	if err == nil {
		result, err = j.compute(texts)
	}
	if err == nil {
		err = j.model.checkFiles() // a file that changed meanwhile may have turned the vectors into noise
	}
	j.end(outcome{finish: FinishStop, err: err})
	if err := j.outcome.err; err != nil {
		return Embeddings{}, err
	}
	return result, nil
}

func (j EmbedJob) tokenize() (texts [][]llama.Token, err error) {
	m, r := j.model, j.request
	switch {
	case m.embedder == nil:
		return nil, ErrCannotEmbed(m.info.ID)
	case r.Dimensions > m.embedder.Width:
		return nil, fault.New(fault.Invalid, "The vectors of %s have %d dimensions, not %d.", m.info.ID, m.embedder.Width, r.Dimensions).
			Fix("Ask for at most that many, or leave dimensions out.")
	}
	if err := cmp.Or(m.checkFiles(), m.trouble()); err != nil {
		return nil, err
	}
	texts = make([][]llama.Token, len(r.Inputs))
	for i, in := range r.Inputs {
		err := m.withEmbedder(j.ctx, func(e *embed.Embedder) (err error) {
			texts[i], err = e.Tokens(in, i, r.Truncate)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// withEmbedder is for the work on one text, so that neither an unload nor another request waits for long.
func (m *Model) withEmbedder(ctx context.Context, use func(*embed.Embedder) error) error {
	if err := m.limiter.small.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.limiter.small.Release(1)
	return m.holdVocabulary(func() error { return use(m.embedder) })
}

// tokenizeForEmbedding is Tokenize for an embedding model, in whose texts markers always stay text.
func (m *Model) tokenizeForEmbedding(ctx context.Context, text string, framed bool) (tokens []llama.Token, err error) {
	err = m.withEmbedder(ctx, func(e *embed.Embedder) (err error) {
		tokens, err = e.Tokenize(text, framed)
		return err
	})
	return tokens, err
}

func (j EmbedJob) compute(texts [][]llama.Token) (Embeddings, error) {
	m := j.model
	result := Embeddings{Usage: Usage{Model: m.info.ID, ContextTokens: m.info.ContextTokens, PromptTokens: countTokens(texts)}}
	passTokens := cpuPassTokens
	if len(m.info.Devices) > 0 {
		passTokens = cardPassTokens
	}
	j.run(0)
	for len(texts) > 0 {
		j.emit(sched.Prefill, Event{Kind: silent, Usage: result.Usage})
		count := embed.NextPass(texts, passTokens)
		pooled, took, err := j.pass(texts[:count])
		if err != nil {
			return result, err
		}
		for _, vector := range pooled {
			if vector, err = m.embedder.Finish(vector, j.request.Dimensions, j.request.UnitLength); err != nil {
				return result, err
			}
			result.Vectors = append(result.Vectors, vector)
		}
		result.PrefilledTokens += countTokens(texts[:count])
		result.PrefillTime += took
		texts = texts[count:]
	}
	j.emit(sched.Prefill, Event{Kind: silent, Usage: result.Usage})
	return result, nil
}

// pass runs on the scheduler's goroutine, which serves its callers in the order of their arrival.
func (j EmbedJob) pass(texts [][]llama.Token) ([][]float32, time.Duration, error) {
	var done struct {
		pooled [][]float32
		took   time.Duration
		err    error
	}
	err := j.model.sched.Do(j.ctx, func() {
		began := time.Now()
		done.pooled, done.err = j.model.runner.Embed(j.ctx, texts)
		done.took = time.Since(began)
	})
	if err != nil { // after a stall, the pass may still write its result
		return nil, 0, err
	}
	return done.pooled, done.took, done.err
}

func countTokens(texts [][]llama.Token) (count int) {
	for _, text := range texts {
		count += len(text)
	}
	return count
}

// ErrCannotEmbed refuses an embedding request that names a chat model.
func ErrCannotEmbed(name string) error {
	return fault.New(fault.Unsupported, "%s is a chat model, and makes no embeddings.", name).
		Fix("Name an embedding model, such as sentence-transformers/all-MiniLM-L6-v2, once it is installed.")
}

// ErrOnlyEmbeds refuses any other request that names an embedding model.
func ErrOnlyEmbeds(name string) error {
	return fault.New(fault.Unsupported, "%s is an embedding model: it helps apps to search texts, and cannot write.", name).
		Fix("Choose a chat model.")
}
