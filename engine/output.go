package engine

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"shale/engine/chat"
	"shale/engine/chat/format"
	"shale/engine/grammar"
	"shale/engine/llama"
	"shale/engine/sample"
	"shale/engine/sched"
	"shale/internal/fault"
)

// silent is an event that only updates the engine's counts.
const silent EventKind = -1

// output is a reply's sched.Output: it turns rows of logits into events. It knows nothing of passes.
type output struct {
	Usage
	reply        *Reply
	prompt       prompt
	phase        sched.Phase
	finish       Finish // empty until the reply has ended by itself
	picturesDone func() // nil unless its pictures count as waiting for the encoder

	vocabulary  llama.Vocabulary
	stream      *chat.Stream
	lines       lineWatcher
	limit       int     // of reply tokens
	replay      *Replay // or nil
	hideSpecial bool

	chooser
	first time.Time
	piece []byte

	calls     int  // that have ended
	calling   bool // one has begun and not ended
	call      chat.Call
	arguments strings.Builder
}

// newOutput prepares the answer to a prompt.
func (m *Model) newOutput(request Request, p prompt, reply *Reply) (*output, error) {
	v := m.weights.Vocabulary
	if err := checkTokens(request, v.Size()); err != nil {
		return nil, err
	}
	defaults := sample.Defaults(m.info.Architecture, p.text.Thinking, m.sampling)
	var lines LineLimits
	if request.Completion != nil {
		defaults.PresencePenalty = 0 // makers recommend it for chat; code must be free to repeat a name
		lines = request.Completion.Lines
	}
	r := &output{
		Usage:  Usage{Model: m.info.ID, ContextTokens: m.info.ContextTokens, PromptTokens: len(p.tokens), Pictures: len(p.pictures)},
		replay: request.Replay, vocabulary: v, reply: reply, prompt: p, lines: lineWatcher{LineLimits: lines},
		stream: p.text.NewStream(request.Stop), limit: m.info.ContextTokens - len(p.tokens), piece: make([]byte, 64), hideSpecial: request.HideSpecial,
		chooser: chooser{
			sampler: sample.New(defaults, request.Sampling),
			budget:  request.ThinkingBudget, scores: request.Logprobs || request.TopLogprobs > 0, top: request.TopLogprobs,
			minTokens: request.MinTokens, stopTokens: slices.Concat(request.StopTokens, m.rules.MoreEnds, p.stopTokens),
		},
	}
	for _, s := range p.spans {
		r.PictureTokens += s.Rows
	}
	if request.MaxTokens > 0 {
		r.limit = min(r.limit, request.MaxTokens)
	}
	if p.text.Grammar != nil {
		r.matcher = p.text.Grammar.NewMatcher(m.pieces())
	}
	if r.replay != nil {
		r.script = r.replay.Reply
		r.limit = min(r.limit, len(r.script))
	}
	if m.config.Script == nil {
		return r, nil
	}
	var whole strings.Builder
	for _, piece := range p.text.Pieces {
		whole.WriteString(piece.Text)
	}
	if text := m.config.Script(request, whole.String()); text != "" {
		r.script = append(v.Encode(nil, text), v.Closer())
	}
	return r, nil
}

// checkTokens judges the token ids of a request, for a vocabulary of that size.
func checkTokens(request Request, size int) error {
	for _, token := range request.StopTokens {
		if int(token) >= size {
			return fault.New(fault.Invalid, "The stop token %d is past this model's last, %d.", token, size-1).Fix("Use the ids of this model's tokenizer.")
		}
	}
	return request.Sampling.FitBias(size)
}

// orderPieces reads a vocabulary for grammars.
func orderPieces(v llama.Vocabulary, moreEnds []llama.Token) *grammar.Vocabulary {
	piece := make([]byte, 64)
	return grammar.NewVocabulary(v.Size(), func(t llama.Token) ([]byte, bool) {
		piece = v.Piece(piece, t)
		return piece, v.Ends(t) || slices.Contains(moreEnds, t)
	})
}

// take adds a token to the reply, and says why the reply ends, if it does.
func (r *output) take(token llama.Token, ends bool) Finish {
	r.ReplyTokens++
	if r.ReplyTokens == 1 {
		r.first = time.Now()
	}
	r.ReplyTime = time.Since(r.first)
	if r.replay != nil && r.replay.Taken != nil {
		r.replay.Taken(r.ReplyTime)
	}
	if ends {
		return FinishStop
	}
	thinking := r.stream.Thinking()
	r.piece = r.vocabulary.Piece(r.piece, token)
	if r.hideSpecial && r.vocabulary.Special(token) {
		r.stream.Hide(r.piece)
	}
	deltas := r.stream.Write(r.piece)
	if thinking || r.stream.Thinking() {
		r.ThinkingTokens++
	} else if r.scores {
		r.send(Event{Kind: Scored, Logprob: r.score(token), Usage: r.Usage})
	}
	r.pass(deltas)
	switch {
	case r.lines.reached:
		return FinishLength
	case r.stream.Done():
		return FinishStop
	case r.ReplyTokens == r.limit:
		return FinishLength
	}
	return ""
}

// pass sends the stream's deltas on as events.
func (r *output) pass(deltas []format.Delta) {
	if len(deltas) == 0 {
		r.send(Event{Kind: silent, Usage: r.Usage})
	}
	for _, d := range deltas {
		event := Event{Text: d.Text, Usage: r.Usage}
		switch d.Kind {
		case format.DeltaAnswer:
			event.Kind, event.Text = Answer, r.lines.keep(d.Text, r.ReplyTime)
			if event.Text == "" {
				event.Kind = silent
			}
		case format.DeltaThinking:
			event.Kind = Thinking
		case format.DeltaCallStart:
			r.calling = true
			r.arguments.Reset()
			r.call = chat.Call{ID: "call_" + strings.ToLower(rand.Text()[:24]), Name: d.Text}
			event.Kind, event.Text, event.Index, event.Call = CallBegun, "", r.calls, r.call
		case format.DeltaCallArguments:
			r.arguments.WriteString(d.Text)
			event.Kind, event.Index, event.Call = CallArguments, r.calls, r.call
		case format.DeltaCallEnd:
			r.call.Arguments = r.arguments.String()
			event.Kind, event.Index, event.Call = CallEnded, r.calls, r.call
			r.calls, r.calling = r.calls+1, false
		}
		r.send(event)
	}
}

// close sends what the stream held back, and returns how the reply ended.
func (r *output) close(finish Finish, err error) outcome {
	if finish == FinishStop {
		r.pass(r.stream.Flush())
	} else {
		r.pass(r.stream.Cut())
	}
	stop, stopped := r.stream.Stopped()
	switch {
	case (r.calling || r.lines.reached) && err == nil:
		finish, stop = FinishLength, ""
	case finish == FinishStop && r.calls > 0:
		finish = FinishCalls
	case stopped:
		finish = FinishStop
	}
	return outcome{finish: finish, stopText: stop, err: err}
}
