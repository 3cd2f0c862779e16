package compat

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"shale/engine"
)

// scrape returns the text without the label that every sample of the fake's model has.
func scrape(r *Reporter) string {
	label := strings.NewReplacer(`{model_name="tiny"}`, "", `model_name="tiny",`, "", `,model_name="tiny"`, "")
	return label.Replace(get(r, "/metrics", "text/plain").Body.String())
}

func wantSamples(t *testing.T, r *Reporter, samples ...string) {
	t.Helper()
	got := scrape(r)
	for _, want := range samples {
		if !strings.Contains(got, "\n"+want+"\n") {
			name, _, _ := strings.Cut(strings.ReplaceAll(want, "{", " "), " ")
			t.Errorf("got %q, want %s", regexp.MustCompile("(?m)^"+name+".*").FindAllString(got, -1), want)
		}
	}
}

func TestNegotiation(t *testing.T) {
	const json = "application/json"
	for _, c := range []struct{ target, accept, want string }{
		{"/metrics", "", json},
		{"/metrics", "text/html,*/*;q=0.8", json},
		{"/metrics", "Text/Plain", prometheusType},
		{"/metrics", "application/openmetrics-text;version=1.0.0", prometheusType},
		{"/metrics?format=prometheus", json, prometheusType},
	} {
		w := get(New(working(), ""), c.target, c.accept)
		if got := w.Header().Get("Content-Type"); got != c.want || strings.HasPrefix(w.Body.String(), "{") != (c.want == json) {
			t.Errorf("%s with Accept %q: got %s, want %s", c.target, c.accept, got, c.want)
		}
	}
}

func TestLintObjectsOnlyToStratasNames(t *testing.T) {
	odd := working(idleCard())
	odd.stats.Model.ID, odd.samples[1].Cards[0].Name = "a\"b\\c\nd\xe9", "e\"\xff\n"
	for name, source := range map[string]*fake{
		"nothing known": {}, "no card": working(), "one card": working(busyCard()), "two cards": working(idleCard(), busyCard()),
		"twins": working(idleCard(), idleCard()), "odd names": odd, "pictures": seeing(),
	} {
		w := get(New(source, ""), "/metrics", "text/plain")
		problems, err := promlint.New(w.Body).Lint()
		if w.Code != http.StatusOK || err != nil || len(problems) == 0 {
			t.Errorf("%s: got %d, %v and %d problems, want 200 and the colons", name, w.Code, err, len(problems))
		}
		for _, p := range problems {
			abbreviated := p.Metric == "strata:vision_encode_ms_last" && strings.Contains(p.Text, "abbreviated")
			if (p.Text != "metric names should not contain ':'" && !abbreviated) || strings.HasPrefix(p.Metric, "shale") {
				t.Errorf("%s: %s: %s", name, p.Metric, p.Text)
			}
		}
	}
}

func TestSamples(t *testing.T) {
	wantSamples(t, New(working(idleCard(), busyCard()), ""),
		"vllm:num_requests_running 1", "vllm:num_requests_waiting 2", "vllm:kv_cache_usage_perc 0.25",
		"vllm:prompt_tokens_total 30", "vllm:generation_tokens_total 5", "vllm:prefix_cache_hits_total 10",
		"vllm:spec_decode_num_draft_tokens_total 3", "vllm:spec_decode_num_accepted_tokens_total 2",
		`vllm:request_success_total{finished_reason="stop"} 1`, `vllm:request_success_total{finished_reason="abort"} 0`,
		"vllm:time_to_first_token_seconds_sum 0.75", "vllm:e2e_request_latency_seconds_sum 2.75",
		"vllm:inter_token_latency_seconds_sum 2", "vllm:inter_token_latency_seconds_count 4",
		"vllm:request_time_per_output_token_seconds_sum 0.5", "vllm:request_prefill_kv_computed_tokens_sum 20",
		"vllm:request_prefill_time_seconds_sum 0.5", "vllm:request_decode_time_seconds_sum 2",
		`vllm:request_prompt_tokens_bucket{le="20"} 0`, `vllm:request_prompt_tokens_bucket{le="50"} 1`,
		`strata:live_state{state="generating"} 1`, `strata:live_state{state="idle"} 0`, "strata:engine_max_context 1000",
		"strata:totals_prompt_seconds_total 0.5", "strata:totals_decode_seconds_total 2", "strata:cpu 12.5",
		`strata:gpu_util{gpu="0"} 0`, `strata:gpu_util{gpu="1"} 96`, `strata:gpu_mem_total_bytes{gpu="1"} 3.4359738368e+10`,
		`strata:gpu_temp_celsius{gpu="0"} 52`, `strata:gpu_power_watts{gpu="1"} 287`,
		`shale_gpu_info{gpu="1",name="R9700",pci="0000:07:00.0"} 1`, `shale_gpu_engine_bytes{gpu="1",use="kv"} 22`,
		`shale_gpu_pcie_generation{gpu="0",link="now"} 1`, `shale_gpu_pcie_lanes{gpu="1",link="slot"} 4`,
		`shale_gpu_pcie_send_bytes_per_second{gpu="1"} 524288`, `shale_expert_routes_total{outcome="hit"} 6`,
		"shale_live_decode_tokens_per_second 10", "shale_live_prefill_tokens_per_second 200", "shale_last_decode_tokens_per_second 2",
	)
}

func TestUnknownHasNoSample(t *testing.T) {
	for _, c := range []struct {
		source *fake
		absent string
	}{
		{&fake{}, `gpu|cpu|ram_|disk|per_second|prompt_read|max_context|usage_perc|expert`},
		{working(idleCard()), `power_limit|gtt|pcie_send|engine_bytes`},
	} {
		if got := regexp.MustCompile(`(?m)^[\w:]*(`+c.absent+`).*`).FindAllString(scrape(New(c.source, "")), -1); got != nil {
			t.Errorf("got %q, want none", got)
		}
	}
}

func TestEachRequestCountsOnce(t *testing.T) {
	f := working()
	r := New(f, "")
	stale := f.stats
	for range 119 { // more than the engine keeps
		f.finish(answered())
		r.CatchUp()
	}
	r.tally.update(stale)
	f.finish(engine.Record{Finish: engine.FinishCancelled}) // from the window, and before its first token
	var scrapes sync.WaitGroup
	for range 4 {
		scrapes.Go(func() {
			wantSamples(t, r, `vllm:request_success_total{finished_reason="stop"} 120`, `vllm:request_success_total{finished_reason="abort"} 1`,
				"vllm:time_to_first_token_seconds_count 120", "vllm:spec_decode_num_draft_tokens_total 360")
		})
	}
	scrapes.Wait()
}

func TestLlamaCppsSpeedsRunFromScrapeToScrape(t *testing.T) {
	f := working()
	r := New(f, "")
	for _, want := range [][]string{
		{"prompt_tokens_total 20", "prompt_tokens_cached_total 10", "prompt_tokens_seconds 40", "predicted_tokens_seconds 2.5", "requests_deferred 2"},
		{"prompt_tokens_total 120", "prompt_tokens_seconds 100", "predicted_tokens_seconds 30", "tokens_predicted_total 35"},
	} {
		got := get(r, "/metrics/prometheus", "").Body.String()
		for _, sample := range want {
			if !strings.Contains(got, "\nllamacpp:"+sample+"\n") {
				t.Errorf("got %s, want %s in it", got, sample)
			}
		}
		f.finish(engine.Record{Usage: engine.Usage{PrefilledTokens: 100, PrefillTime: time.Second, ReplyTokens: 30, ReplyTime: time.Second}})
	}
}
