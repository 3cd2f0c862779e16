package compat

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"shale/engine"
)

// tally sorts finished requests into vLLM's histograms.
type tally struct {
	finished *prometheus.CounterVec

	firstToken, betweenTokens, whole, read, reply, perToken prometheus.Histogram
	promptTokens, readTokens, replyTokens                   prometheus.Histogram

	all []prometheus.Collector

	mu   sync.Mutex // guards seen
	seen int64      // how many of the engine's requests have been taken in
}

func newTally() *tally {
	seconds := []float64{0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640, 2560}
	tokens := []float64{1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, 2e5, 262144}
	t := &tally{finished: prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "vllm:request_success_total", Help: "Requests that have ended, by how: stop, length, abort or error."}, []string{"finished_reason"})}
	t.all = append(t.all, t.finished)
	for _, f := range []engine.Finish{engine.FinishStop, engine.FinishLength, engine.FinishCancelled, engine.FinishFailed} {
		t.finishedBy(f) // a counter that first appears at 1 shows no increase
	}
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		h := prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
		t.all = append(t.all, h)
		return h
	}
	t.firstToken = histogram("vllm:time_to_first_token_seconds", "A request's wait, its pictures and the reading of its prompt.", seconds)
	t.betweenTokens = histogram("vllm:inter_token_latency_seconds", "A reply's mean gap between tokens, once for each gap.", seconds)
	t.whole = histogram("vllm:e2e_request_latency_seconds", "From a request's arrival to its last token.", seconds)
	t.read = histogram("vllm:request_prefill_time_seconds", "The reading of a prompt.", seconds)
	t.reply = histogram("vllm:request_decode_time_seconds", "From a reply's first token to its last.", seconds)
	t.perToken = histogram("vllm:request_time_per_output_token_seconds", "A reply's mean gap between tokens.", seconds)
	t.promptTokens = histogram("vllm:request_prompt_tokens", "The length of a prompt.", tokens)
	t.readTokens = histogram("vllm:request_prefill_kv_computed_tokens", "The length of a prompt, less its cached part.", tokens)
	t.replyTokens = histogram("vllm:request_generation_tokens", "The length of a reply.", tokens)
	return t
}

func (t *tally) finishedBy(f engine.Finish) prometheus.Counter {
	return t.finished.WithLabelValues(finishName(f, "abort"))
}

// update takes in the requests that it has not seen. Snapshots may arrive out of order.
func (t *tally) update(s engine.Stats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fresh := max(s.Totals.Requests-t.seen, 0)
	t.seen += fresh
	for _, r := range s.History[:min(fresh, int64(len(s.History)))] {
		t.finishedBy(r.Finish).Inc()
		if replied(r) {
			t.observe(r)
		}
	}
}

func (t *tally) observe(r engine.Record) {
	t.firstToken.Observe(firstToken(r).Seconds())
	t.whole.Observe(duration(r).Seconds())
	t.read.Observe(r.PrefillTime.Seconds())
	t.reply.Observe(r.ReplyTime.Seconds())
	t.promptTokens.Observe(float64(r.PromptTokens))
	t.readTokens.Observe(float64(r.PrefilledTokens - r.CachedTokens))
	t.replyTokens.Observe(float64(r.ReplyTokens))
	if rate := r.ReplyRate(); rate > 0 {
		t.perToken.Observe(1 / rate)
		for range r.ReplyTokens - 1 {
			t.betweenTokens.Observe(1 / rate)
		}
	}
}
