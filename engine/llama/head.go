package llama

import (
	"fmt"
	"slices"

	"github.com/hybridgroup/yzma/exp/speculative"
	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"shale/internal/fault"
)

const (
	// headChunk is the most tokens of one pass of a head. It keeps the head's compute buffer small.
	headChunk = 128
	// headBacklog is how many tokens of a reply may wait for the head. Reading several at once is cheaper.
	headBacklog = 16
	// HeadPassTokens is the most tokens of a pass in which a head guesses: what the model's last pass kept, and one more.
	HeadPassTokens = 5
	// headWindow is how much of a prompt's end a head reads. Each token's state goes through the host, which for a whole
	// prompt would cost a tenth of the prefill.
	headWindow = 2048
)

// Shortlist stands in for a head's own output, with the logits of the tokens that are likely to come.
type Shortlist interface {
	// Learn is given every token that the model reads.
	Learn(tokens []Token)
	// Only comes before a pass that guesses, and names the one token whose result is wanted.
	Only(index int)
	// Logits are those of the last pass, and the token of each.
	Logits() (logits []float32, tokens []Token)
}

// Choose picks a guess from a head's logits. tokens names the token of each logit; nil means the whole vocabulary.
type Choose func(logits []float32, tokens []Token) Token

// Head is the context of a multi-token prediction (MTP) head: one more layer that, given a token and the model's
// hidden state before it, guesses the token after. It shadows one Sequence at a time, and is driven by the
// same goroutine. What it has missed of that sequence can only make a guess worse.
type Head struct {
	Allocations []Allocation
	Shortlist   Shortlist // may be nil

	context *Context
	batch   yzma.BatchExt
	width   int // of a hidden state

	shadowed *Sequence
	seen     int // the length of shadowed when the head last followed it

	// The tokens that the model has read and the head has not. states has the one before each, and one more after the last.
	tokens []Token
	states []float32

	paddedTokens []Token
	paddedStates []float32
}

// NewHead allocates a context for the head of a model that was loaded with one. It can shadow a context of the same
// options, made with States. If that has more Tokens, the head begins afresh whenever its own are used up.
func (m *Model) NewHead(o ContextOptions) (*Head, error) {
	c, err := m.newContext(headOptions(o), yzma.ContextTypeMTP)
	if err != nil {
		return nil, err
	}
	h := &Head{Allocations: c.Allocations, context: c, width: m.StateWidth(), states: make([]float32, m.StateWidth())}
	if h.batch, err = yzma.BatchExtInit(c.handle); err != nil {
		c.Close()
		return nil, fmt.Errorf("making the draft head's batch: %w", err)
	}
	return h, nil
}

// headOptions keep every token's state: asked for the outputs' only, qwen35moe's head returns the first token's instead.
func headOptions(o ContextOptions) ContextOptions {
	return ContextOptions{Tokens: o.Tokens, ChunkTokens: headChunk, Int8KV: o.Int8KV, Threads: o.Threads, States: true}
}

// StateWidth is the number of values in the hidden state that a model hands to a head.
func (m *Model) StateWidth() int { return int(yzma.ModelNEmbdOut(m.handle)) }

// Follow waits for the pass in which s read tokens, and takes them with their hidden states. The prompt has that many
// later tokens. After an error, Clear.
func (h *Head) Follow(s *Sequence, tokens []Token, later int) error {
	if h.Shortlist != nil {
		h.Shortlist.Learn(tokens)
	}
	skipped := max(len(tokens)+later-headWindow, 0)
	if skipped >= len(tokens) {
		return nil
	}
	c := s.context
	states := speculative.GetEmbeddingsNextN(c.handle, len(tokens), h.width)
	if states == nil || c.model.StateWidth() != h.width {
		return errNoState()
	}
	tokens = tokens[skipped:]
	states = states[skipped*h.width:]
	h.shadow(s, s.length-len(tokens))
	h.seen = s.length
	// Only older tokens are read here, since some of these may yet be taken back.
	if len(h.tokens) >= headBacklog {
		if err := h.catchUp(); err != nil {
			return err
		}
	}
	for i, token := range tokens {
		h.tokens, h.states = append(h.tokens, token), append(h.states, states[i*h.width:][:h.width]...)
		if len(h.tokens) == h.context.chunk || i == len(tokens)-1 && i >= headBacklog {
			if err := h.catchUp(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Shadow turns to a sequence, for the guesses to come.
func (h *Head) Shadow(s *Sequence) { h.shadow(s, s.length) }

// shadow turns to a sequence, whose next token comes after length others.
func (h *Head) shadow(s *Sequence, length int) {
	switch {
	case s != h.shadowed:
		h.Clear()
	case length != h.seen: // after a picture, a prompt's beginning, or passes shared with other sequences
		clear(h.states[len(h.tokens)*h.width:])
	}
	h.shadowed, h.seen = s, length
}

func errNoState() error {
	return fault.New(fault.Unsupported, "llama.cpp gives no hidden state for this model's draft head.").Fix("Load the model with drafts off.")
}

// makeRoom has the head forget what it has read, unless its backlog and that many further tokens fit behind it.
func (h *Head) makeRoom(tokens int) {
	if len(h.tokens)+tokens > h.context.Room() {
		h.context.Rewind(0)
	}
}

func (h *Head) catchUp() error {
	h.makeRoom(0)
	err := h.read(h.tokens, h.states, noOutput)
	h.dropBacklog()
	return err
}

func (h *Head) dropBacklog() {
	h.tokens, h.states = h.tokens[:0], slices.Delete(h.states, 0, len(h.tokens)*h.width)
}

// Guess fills guesses with tokens to come after next, which the model has not read yet. After an error, Clear.
func (h *Head) Guess(next Token, guesses []Token, choose Choose) error {
	c := h.context
	h.makeRoom(len(guesses))
	known := c.length + len(h.tokens)
	if len(guesses) == 0 || known+len(guesses) > c.size {
		return fmt.Errorf("guessing %d tokens after %d: out of the context's range", len(guesses), known)
	}
	if len(h.tokens) >= HeadPassTokens {
		if err := h.catchUp(); err != nil {
			return err
		}
	}
	tokens, states := h.tokens, h.states
	tokens = append(tokens, next)
	for i := range guesses {
		logits, ids, err := h.step(tokens, states)
		if err != nil {
			return err
		}
		guesses[i] = choose(logits, ids)
		// From here on the head's own state stands in for the model's.
		states = speculative.GetEmbeddingsNextNIth(c.handle, int32(len(tokens)-1), h.width)
		if states == nil {
			return errNoState()
		}
		tokens = guesses[i : i+1]
	}
	h.dropBacklog()
	if c.Rewind(known); c.length != known {
		return fault.New(fault.Unsupported, "llama.cpp cannot take back this draft head's guesses.").Fix("Load the model with drafts off.")
	}
	return nil
}

// step runs a pass that guesses, and returns its logits as Choose takes them.
func (h *Head) step(tokens []Token, states []float32) (logits []float32, ids []Token, err error) {
	c, last := h.context, len(tokens)-1
	length := c.length + len(tokens)
	if h.Shortlist != nil {
		h.Shortlist.Only(last)
		tokens, states = h.pad(tokens, states)
	}
	if err := h.read(tokens, states, last); err != nil {
		return nil, nil, err
	}
	logits, err = c.Logits(0)
	if err == nil && h.Shortlist != nil {
		logits, ids = h.Shortlist.Logits()
	}
	c.Rewind(length)
	return logits, ids, err
}

// pad gives every pass that guesses one size, so that llama.cpp keeps its graph. The shortlist's tier computes no
// experts for the padding.
func (h *Head) pad(tokens []Token, states []float32) ([]Token, []float32) {
	h.paddedTokens = append(h.paddedTokens[:0], tokens...)
	h.paddedStates = append(h.paddedStates[:0], states[:len(tokens)*h.width]...)
	for len(h.paddedTokens) < min(HeadPassTokens, h.context.size-h.context.length) {
		h.paddedTokens = append(h.paddedTokens, tokens[0])
		h.paddedStates = append(h.paddedStates, states[:h.width]...)
	}
	return h.paddedTokens, h.paddedStates
}

// Likeliest is the Choose that takes the highest logit.
func Likeliest(logits []float32, tokens []Token) Token {
	best := 0
	for i, logit := range logits {
		if logit > logits[best] {
			best = i
		}
	}
	if tokens == nil {
		return Token(best)
	}
	return tokens[best]
}

const noOutput = -1

// read runs one pass, each token with its row of states. output is the index of the token whose logits are wanted.
func (h *Head) read(tokens []Token, states []float32, output int) error {
	if err := h.fill(tokens, states, output); err != nil {
		return fmt.Errorf("filling the draft head's batch: %w", err)
	}
	c := h.context
	if err := c.process(h.batch); err != nil {
		return err
	}
	c.length += len(tokens)
	return nil
}

func (h *Head) fill(tokens []Token, states []float32, output int) error {
	if err := yzma.BatchExtClear(h.batch); err != nil {
		return err
	}
	for i, token := range tokens {
		at, err := yzma.BatchExtAddToken(h.batch, 0, yzma.Token(token))
		if err != nil {
			return err
		}
		if err := yzma.BatchExtSetPos(h.batch, at, yzma.Pos(h.context.length+i)); err != nil {
			return err
		}
		if err := yzma.BatchExtSetEmbdState(h.batch, at, states[i*h.width:][:h.width], h.width); err != nil {
			return err
		}
	}
	return yzma.BatchExtSetOutputLogits(h.batch, int32(max(output, 0)), output != noOutput)
}

// Rewind forgets as many tokens as s has just forgotten.
func (h *Head) Rewind(s *Sequence) {
	if s == h.shadowed && s.length < h.seen {
		h.keep(max(h.context.length+len(h.tokens)-(h.seen-s.length), 0))
		h.seen = s.length
	}
}

// Clear forgets everything.
func (h *Head) Clear() {
	h.keep(0)
	h.shadowed = nil
}

// Save returns what the head knows of s, which may be nothing.
func (h *Head) Save(s *Sequence) []byte {
	if s != h.shadowed || s.length != h.seen {
		return nil
	}
	if len(h.tokens) > 0 && h.catchUp() != nil {
		h.Clear()
	}
	return h.context.Save()
}

// Restore goes with that of s, and takes what Save returned.
func (h *Head) Restore(s *Sequence, state []byte) {
	if h.Clear(); len(state) > 0 && h.context.Restore(state) == nil {
		h.shadowed, h.seen = s, s.length
	}
}

func (h *Head) keep(keep int) {
	waiting := keep - h.context.length
	if waiting < 0 || keep == 0 {
		// The state before the next token is lost. Zeros, as at a text's start, can only make a guess worse.
		h.context.Rewind(keep)
		waiting = 0
		clear(h.states[:h.width])
	}
	waiting = min(waiting, len(h.tokens))
	h.tokens, h.states = h.tokens[:waiting], h.states[:(waiting+1)*h.width]
}

// Close frees the head's context.
func (h *Head) Close() {
	_ = yzma.BatchExtFree(h.batch) // fails only without a batch
	h.context.Close()
}
