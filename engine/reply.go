package engine

import (
	"context"
	"runtime"
	"strings"
	"time"

	"shale/engine/chat"
	"shale/engine/llama"
	"shale/engine/sample"
	"shale/fault"
)

// silent is an event that only updates the engine's counts.
const silent EventKind = -1

// reply is one request's turn at the model.
type reply struct {
	m       *model
	emit    func(Event)
	sampler *sample.Sampler
	stream  *chat.Stream
	limit   int // of reply tokens

	Usage
	first            time.Time
	piece            []byte
	thinking, answer strings.Builder
}

func (m *model) usage(p prompt) Usage {
	return Usage{Model: m.info.ID, ContextTokens: m.info.ContextTokens, PromptTokens: len(p.tokens)}
}

// reply reads the prompt and writes the answer. The caller holds the turn.
func (m *model) reply(ctx context.Context, request Request, p prompt, emit func(Event)) (Result, error) {
	// Drivers keep state for each thread that calls them.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r := &reply{
		m: m, emit: emit, Usage: m.usage(p), limit: m.info.ContextTokens - len(p.tokens), piece: make([]byte, 64),
		sampler: sample.New(sample.Defaults(m.info.Architecture, p.text.Thinking, m.sampling), request.Sampling),
		stream:  chat.NewStream(p.text.Thinking, request.Stop),
	}
	if request.MaxTokens > 0 {
		r.limit = min(r.limit, request.MaxTokens)
	}
	var finish Finish
	err := r.read(ctx, p.tokens)
	if err == nil {
		finish, err = r.write(ctx, p.tokens)
	}
	r.send(r.stream.Flush())
	stop, stopped := r.stream.Stopped()
	if stopped {
		finish = FinishStop
	}
	return Result{Thinking: r.thinking.String(), Answer: r.answer.String(), Finish: finish, StopText: stop, Usage: r.Usage}, err
}

// read brings the context to the end of the prompt, keeping what it shares with the last request.
func (r *reply) read(ctx context.Context, tokens []llama.Token) error {
	began, shared := time.Now(), 0
	// The last token is always read, since its logits start the reply.
	for shared < min(len(r.m.tokens), len(tokens)-1) && r.m.tokens[shared] == tokens[shared] {
		shared++
	}
	r.m.rewind(shared)
	r.CachedTokens, r.ReadTokens = len(r.m.tokens), len(r.m.tokens)
	for r.ReadTokens < len(tokens) {
		r.emit(Event{Kind: Reading, Usage: r.Usage})
		if err := r.interrupted(ctx); err != nil {
			return err
		}
		end, outputs := r.ReadTokens+r.m.runner.Chunk(), 0
		if end >= len(tokens) {
			end, outputs = len(tokens), 1
		}
		if err := r.m.pass(tokens[r.ReadTokens:end], outputs); err != nil {
			return err
		}
		r.m.runner.Wait()
		r.ReadTokens, r.ReadTime = end, time.Since(began)
	}
	r.emit(Event{Kind: Reading, Usage: r.Usage})
	return nil
}

// write is the token loop.
func (r *reply) write(ctx context.Context, prompt []llama.Token) (Finish, error) {
	if r.m.drafter != nil {
		r.m.drafter.Begin(prompt)
	}
	var drafts []llama.Token
	for {
		token, finish, err := r.verify(drafts)
		if finish != "" || err != nil {
			return finish, err
		}
		if err := r.interrupted(ctx); err != nil {
			return "", err
		}
		if drafts, err = r.advance(token); err != nil {
			return "", err
		}
	}
}

// advance reads the reply's last token, with any drafts after it, and returns those.
func (r *reply) advance(token llama.Token) (drafts []llama.Token, err error) {
	m := r.m
	if m.drafter == nil {
		return nil, m.pass([]llama.Token{token}, 1)
	}
	pass, err := m.drafter.Next(r.limit - r.ReplyTokens)
	if err != nil {
		m.rewind(0)
		return nil, err
	}
	began := m.clock()
	if err := m.pass(pass, len(pass)); err != nil {
		return nil, err
	}
	m.runner.Wait()
	m.drafter.Ran(len(pass), m.clock()-began)
	r.DraftTokens += len(pass) - 1
	return pass[1:], nil
}

// verify samples a token at each place of the last pass, for as long as it equals the draft there. The sampler never
// sees a draft, so the reply is the model's own. The context is left holding all of the reply but the token returned.
func (r *reply) verify(drafts []llama.Token) (llama.Token, Finish, error) {
	for ; ; drafts = drafts[1:] {
		token, err := r.pick(len(drafts))
		if err != nil {
			return 0, "", err
		}
		if r.m.drafter != nil {
			r.m.drafter.Add(token)
		}
		finish := r.take(token)
		if finish == "" && len(drafts) > 0 && drafts[0] == token {
			r.AcceptedTokens++
			continue
		}
		keep := len(r.m.tokens) - len(drafts)
		if r.m.rewind(keep); len(r.m.tokens) != keep {
			r.m.drafter = nil
			return 0, "", fault.New(fault.Runtime, "llama.cpp could not take back this model's draft tokens.").
				Fix("Send the request again: drafts are now off.")
		}
		return token, finish, nil
	}
}

func (r *reply) pick(fromEnd int) (llama.Token, error) {
	logits, err := r.m.runner.Logits(fromEnd)
	if err != nil {
		return 0, err
	}
	token, err := r.sampler.Pick(logits)
	if err != nil {
		r.m.rewind(0) // state that gave NaN would give it to the next request too
	}
	return token, err
}

// take adds a token to the reply, and says why the reply ends, if it does.
func (r *reply) take(token llama.Token) Finish {
	if r.ReplyTokens++; r.ReplyTokens == 1 {
		r.first = time.Now()
	}
	r.ReplyTime = time.Since(r.first)
	vocabulary := r.m.weights.Vocabulary
	if vocabulary.Ends(token) {
		return FinishStop
	}
	r.piece = vocabulary.Piece(r.piece, token)
	r.send(r.stream.Write(r.piece))
	if _, stopped := r.stream.Stopped(); stopped {
		return FinishStop
	}
	if r.ReplyTokens == r.limit {
		return FinishLength
	}
	return ""
}

func (r *reply) send(deltas []chat.Delta) {
	if len(deltas) == 0 {
		r.emit(Event{Kind: silent, Usage: r.Usage})
	}
	for _, d := range deltas {
		kind, text := Answer, &r.answer
		if d.Thinking {
			kind, text = Thinking, &r.thinking
		}
		text.WriteString(d.Text)
		r.emit(Event{Kind: kind, Text: d.Text, Usage: r.Usage})
	}
}

func (r *reply) interrupted(ctx context.Context) error {
	if r.m.alive.Err() != nil {
		return errUnloaded()
	}
	return ctx.Err()
}

// pass reads tokens, and keeps the record of what the context holds.
func (m *model) pass(tokens []llama.Token, outputs int) error {
	err := m.runner.Read(tokens, outputs)
	m.tokens = append(m.tokens, tokens...)[:m.runner.Len()]
	return err
}

func (m *model) rewind(keep int) {
	m.runner.Rewind(keep)
	m.tokens = m.tokens[:m.runner.Len()]
}
