package compat

import (
	"net/http"
	"sync"

	"shale/engine"
)

// pace remembers the totals of the last scrape of /metrics/prometheus, whose speeds run from one scrape to the next.
type pace struct {
	mu   sync.Mutex
	last engine.Totals
}

// next returns the present and the totals of the call before.
func (p *pace) next(source Source) (now engine.Stats, before engine.Totals) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now = source.Stats()
	before, p.last = p.last, now.Totals
	return now, before
}

// serveLlamaCpp answers with the series that dashboards for llama.cpp's server know.
func (r *Reporter) serveLlamaCpp(w http.ResponseWriter, _ *http.Request) {
	stats, before := r.pace.next(r.source)
	t := stats.Totals
	read, readTime := t.PromptTokens-t.CachedTokens, (t.PrefillTime - before.PrefillTime).Seconds()
	replyTime := (t.ReplyTime - before.ReplyTime).Seconds()
	var s samples
	s.add("llamacpp:prompt_tokens_total", "Prompt tokens that were read.", exactly(read))
	s.add("llamacpp:prompt_tokens_cached_total", "Prompt tokens that were cached.", exactly(t.CachedTokens))
	s.add("llamacpp:prompt_seconds_total", "Time that ended requests took to read prompts.", exactly(t.PrefillTime.Seconds()))
	s.add("llamacpp:tokens_predicted_total", "Reply tokens of ended requests.", exactly(t.ReplyTokens))
	s.add("llamacpp:tokens_predicted_seconds_total", "Time that ended requests took to write replies.", exactly(t.ReplyTime.Seconds()))
	s.add("llamacpp:prompt_tokens_seconds", "The speed of the prompts since the last scrape.",
		when(readTime > 0, float64(read-before.PromptTokens+before.CachedTokens)/readTime))
	s.add("llamacpp:predicted_tokens_seconds", "The speed of the replies since the last scrape.",
		when(replyTime > 0, float64(t.ReplyTokens-before.ReplyTokens)/replyTime))
	s.add("llamacpp:requests_processing", "Requests that the model is working on.", exactly(len(stats.Running)))
	s.add("llamacpp:requests_deferred", "Requests in the queue.", exactly(stats.Queued))
	s.add("strata:requests_total", "Requests that have ended.", exactly(t.Requests))
	s.add("strata:drafts_offered_total", "Draft tokens that the model checked.", exactly(t.DraftTokens))
	s.add("strata:drafts_accepted_total", "Draft tokens that the model chose too.", exactly(t.AcceptedTokens))
	s.add("strata:model_loaded", "1 while a model is loaded.", flag(stats.Loaded()))
	s.addParking(stats.Prompts)
	s.serve(w, nil)
}
