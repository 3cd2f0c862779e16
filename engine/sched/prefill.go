package sched

import (
	"context"
	"slices"
	"time"

	"shale/engine/draft"
	"shale/engine/prefix"
)

// startPrefill plans the prefill of what a job's slot lacks. fork is where its prompt leaves the most alike one.
func (s *Scheduler) startPrefill(j *job, from Reuse, fork int) {
	sl := j.slot
	sl.Stamp = j.Stamp // what it has kept of another's conversation is part of this prompt too
	s.holdSnapshots()
	cached := len(sl.Tokens)
	if j.counts.PrefilledTokens == 0 && cached > 0 { // a job that was preempted keeps the counts of its first start
		j.counts.CachedTokens = cached
		j.counts.PrefilledTokens = cached
		j.counts.Reuse = from
	}
	j.Output.Cached(cached)
	j.cuts = nil
	if s.runner.NeedsSnapshots() {
		p := j.Prompt
		j.cuts = prefix.Reading{
			Tokens: j.tokens, From: cached, End: p.Settled, Fork: fork, System: p.SystemEnd, Turns: p.TurnEnds,
			Chunk: s.runner.ChunkFor(p.Settled.At - cached), Short: s.runner.Short(), Most: s.mostSnapshots(),
		}.Cuts()
	}
	s.progress(j)
}

// prefill takes a job's next step through its prompt: a snapshot that is due, and then one pass or a picture.
func (s *Scheduler) prefill(j *job) {
	sl := j.slot
	at := len(sl.Tokens)
	for len(j.cuts) > 0 && j.cuts[0].At <= at {
		if j.cuts[0].At == at {
			s.snapshot(sl, j.cuts[0].Place)
		}
		j.cuts = j.cuts[1:]
	}
	end := len(j.tokens)
	if len(j.cuts) > 0 {
		end = min(end, j.cuts[0].At)
	}
	spans := j.Prompt.Spans
	if i := slices.IndexFunc(spans, func(p Span) bool { return p.At >= at }); i >= 0 {
		if spans[i].At == at {
			s.encodeImage(j, spans[i])
			return
		}
		end = min(end, spans[i].At)
	}
	end = at + s.runner.ChunkFor(end-at)
	if len(j.cuts) > 0 && j.cuts[0].At == end {
		s.runner.ExpectSnapshot()
	}
	if err := sl.prefill(j.tokens[at:end], len(j.tokens)-end); err != nil {
		s.fail(err, j)
		return
	}
	s.prefilled = true
	s.progress(j)
	if end == len(j.tokens) {
		j.phase = Decode
		s.accept(j, 0, draft.Pass{Tokens: j.tokens[end-1:], Live: 1})
	}
}

// encodeImage has a span encoded beside the passes, and then prefills it.
func (s *Scheduler) encodeImage(j *job, span Span) {
	j.phase = Encoding
	j.Output.Progress(Encoding, j.counts)
	s.startAsync(j, func(ctx context.Context) func() {
		began := time.Now()
		rows, err := span.Encode(ctx)
		took := time.Since(began)
		return func() {
			j.phase = Prefill
			j.counts.EncodeTime += took
			j.since = j.since.Add(took)
			if err != nil {
				s.finish(j, err)
				return
			}
			s.prefillRows(j, span, rows)
		}
	})
}

func (s *Scheduler) prefillRows(j *job, span Span, rows []float32) {
	s.evictFor(span.Rows)
	if err := j.slot.sequence.ReadRows(rows, span.Rows, span.GridWidth); err != nil {
		s.fail(err, j)
		return
	}
	s.runner.Wait()
	j.slot.Tokens = append(j.slot.Tokens, j.tokens[span.At:][:span.Rows]...)
	s.progress(j)
}

// progress reports how far a job's prompt is prefilled.
func (s *Scheduler) progress(j *job) {
	j.slot.Settled = min(len(j.slot.Tokens), j.Prompt.Settled.At)
	if j.replied > 0 { // it was preempted
		return
	}
	now := time.Now()
	j.counts.PrefilledTokens = max(j.counts.PrefilledTokens, len(j.slot.Tokens))
	j.counts.PrefillTime += now.Sub(j.since)
	j.since = now
	j.Output.Progress(Prefill, j.counts)
}
