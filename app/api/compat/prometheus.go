package compat

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/units"
	"shale/telemetry"
)

// Every scraper reads the classic text format, also one that asked for OpenMetrics.
const prometheusType = "text/plain; version=0.0.4; charset=utf-8"

// serveVLLM is built from the JSON's values, so the two formats agree.
func (r *Reporter) serveVLLM(w http.ResponseWriter) {
	stats := r.source.Stats()
	m := r.metrics(stats)
	var s samples
	s.addLive(m)
	s.addModels(m.Models)
	s.addTotals(m.Totals)
	s.addConversationCache(stats)
	s.addVision(m.Vision)
	s.addExperts(stats.Experts)
	s.addKV(stats.KV)
	s.addHost(m.Hardware)
	for _, g := range m.Hardware.GPUs {
		s.addCard(g)
	}
	s.serve(w, prometheus.Labels{"model_name": labelValue(stats.Model.ID)}, r.tally.all...)
}

// serve answers with the samples and those of more collectors, all with the labels.
func (s samples) serve(w http.ResponseWriter, labels prometheus.Labels, more ...prometheus.Collector) {
	body, err := gather(labels, append([]prometheus.Collector{prometheus.CollectorFunc(s.collect)}, more...))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	wire.Write(w, http.StatusOK, prometheusType, body)
}

func gather(labels prometheus.Labels, collectors []prometheus.Collector) ([]byte, error) {
	registry := prometheus.NewRegistry()
	labelled := prometheus.WrapRegistererWith(labels, registry)
	for _, c := range collectors {
		if err := labelled.Register(c); err != nil {
			return nil, err
		}
	}
	families, err := registry.Gather()
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&body, family); err != nil {
			return nil, err
		}
	}
	return body.Bytes(), nil
}

// samples are a scrape's gauges and counters.
type samples []prometheus.Metric

func (s samples) collect(out chan<- prometheus.Metric) {
	for _, sample := range s {
		out <- sample
	}
}

// add skips an unknown value. A name that ends in _total is a counter's. Labels come as name, value, name, value.
func (s *samples) add(name, help string, value amount, labels ...string) {
	if !value.Known {
		return
	}
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labelValue(labels[i+1]))
	}
	*s = append(*s, prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, names, nil), kind, value.Value, values...))
}

// labelValue mends text that Prometheus would refuse, such as a file's name in a legacy encoding.
func labelValue(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func float[T number](r telemetry.Reading[T]) amount { return per(r, 1) }

func exactly[T number](value T) amount { return telemetry.Known(float64(value)) }

func flag(on bool) amount { return when(on, 1.0).Or(exactly(0)) }

func (s *samples) addLive(m Metrics) {
	l, context := m.Live, m.Engine.MaxContext
	s.add("vllm:num_requests_running", "Requests that the model is working on.", exactly(l.Running))
	s.add("vllm:num_requests_waiting", "Requests in the queue.", exactly(l.Queued))
	held, states := 0, map[string]int{idle: 0, reading: 0, generating: 0}
	for _, slot := range l.Slots {
		held += slot.PromptRead.Value + slot.Generated.Value
		states[slot.State]++
	}
	s.add("vllm:kv_cache_usage_perc", "The share of the context that the running requests hold, from 0 to 1.",
		when(context.Known, min(float64(held)/float64(context.Value), 1)))
	for state, slots := range states {
		s.add("strata:live_slots", "Slots in each state: idle, reading or generating.", exactly(slots), "state", state)
	}
	for _, state := range []string{unloaded, idle, reading, generating} {
		s.add("strata:live_state", "1 for the state that the engine is in: unloaded, idle, reading or generating.", flag(state == l.State), "state", state)
	}
	s.add("strata:live_prompt_read", "Tokens read so far of the prompt that is being read.", float(l.PromptRead))
	s.add("strata:engine_max_context", "The size of the context in tokens.", float(context))
	// Strata's names for the speeds have "tok_s" in them, which promtool rejects as an abbreviated unit.
	s.add("shale_live_decode_tokens_per_second", "The speed of the running replies together.", m.Hardware.TokS)
	s.add("shale_live_prefill_tokens_per_second", "The speed at which the running request's prompt is read.", l.PrefillTokSMean)
	if len(m.Requests) > 0 {
		s.add("shale_last_decode_tokens_per_second", "The last reply's speed.", m.Requests[0].DecodeTokS)
	}
}

func (s *samples) addTotals(t totals) {
	s.add("vllm:prompt_tokens_total", "Prompt tokens of ended requests, cached ones included.", exactly(t.PromptTokens))
	s.add("vllm:generation_tokens_total", "Reply tokens of ended requests.", exactly(t.OutputTokens))
	s.add("vllm:prefix_cache_queries_total", "Prompt tokens that might have been cached.", exactly(t.PromptTokens))
	s.add("vllm:prefix_cache_hits_total", "Prompt tokens that were cached.", exactly(t.Reused))
	s.add("vllm:spec_decode_num_draft_tokens_total", "Draft tokens that the model checked.", exactly(t.Offered))
	s.add("vllm:spec_decode_num_accepted_tokens_total", "Draft tokens that the model chose too.", exactly(t.Accepted))
	s.add("strata:totals_prompt_seconds_total", "Time that ended requests took to read prompts.", exactly(t.PromptMS/1000))
	s.add("strata:totals_decode_seconds_total", "Time that ended requests took to write replies.", exactly(t.DecodeMS/1000))
}

func (s *samples) addConversationCache(stats engine.Stats) {
	p := stats.Prompts
	s.add("strata:conversation_cache_budget_bytes", "RAM that kept conversations may take.", exactly(p.RAMBudgetBytes))
	s.add("strata:conversation_cache_used_bytes", "RAM that kept conversations take.", exactly(p.RAMBytes))
	s.add("strata:conversation_cache_reused_tokens_total", "Prompt tokens that were not read again.", exactly(stats.Totals.CachedTokens))
	s.addParking(p)
}

func (s *samples) addParking(p engine.PromptCache) {
	s.add("strata:conversation_cache_parked", "Conversations that are kept in RAM or on disk.", exactly(p.Conversations))
	s.add("strata:conversation_cache_parks_total", "Conversations copied out of the context.", exactly(p.Parks))
	s.add("strata:conversation_cache_restores_total", "Conversations copied back into the context.", exactly(p.Restores))
	s.add("strata:conversation_cache_evictions_total", "Conversations given up for lack of room.", exactly(p.Evictions))
}

func (s *samples) addExperts(x engine.Experts) {
	if x.Slots == 0 {
		return
	}
	for outcome, routes := range map[string]int64{"hit": x.Hits, "copied": x.Copied, "computed": x.Computed} {
		s.add("shale_expert_routes_total", "Routes to an expert that was on the card (hit), was copied to it (copied), or ran on the CPU (computed).",
			exactly(routes), "outcome", outcome)
	}
}

func (s *samples) addKV(kv engine.KVUse) {
	if kv.Place == "" {
		return
	}
	s.add("shale_kv_tokens", "The tokens that the KV has memory for now, and its place: card, streamed or ram.", exactly(kv.Tokens), "place", string(kv.Place))
	s.add("shale_kv_reads_total", "Cells of a streamed KV that attention has read for replies.", exactly(kv.Reads))
	s.add("shale_kv_hits_total", "Those of them that were on the card already.", exactly(kv.Hits))
}

func (s *samples) addHost(h hardware) {
	s.add("strata:cpu", "The CPU's load in percent.", h.CPU)
	s.add("strata:ram_used_bytes", "RAM that all programs use.", float(h.RAMUsed))
	s.add("strata:ram_total_bytes", "The size of the RAM, or a container's limit.", float(h.RAMTotal))
	s.add("shale_disk_read_bytes_per_second", "Reading from the disk that holds the models.", fromMiB(h.DiskReadMB))
	s.add("shale_disk_write_bytes_per_second", "Writing to the disk that holds the models.", fromMiB(h.DiskWriteMB))
}

func (s *samples) addCard(g gpu) {
	add := func(name, help string, value amount, labels ...string) {
		s.add(name, help, value, append(labels, "gpu", strconv.Itoa(g.Index))...)
	}
	add("shale_gpu_info", "Always 1; the labels say which card has the index.", exactly(1), "name", g.Name, "pci", g.PCI)
	add("strata:gpu_util", "The card's load in percent.", g.Util)
	add("strata:gpu_mem_used_bytes", "VRAM that all programs use.", float(g.MemUsed))
	add("strata:gpu_mem_total_bytes", "The size of the VRAM.", float(g.MemTotal))
	add("strata:gpu_temp_celsius", "The card's temperature.", g.Temp)
	add("strata:gpu_power_watts", "The power that the card draws.", g.Power)
	add("shale_gpu_power_limit_watts", "The power that the card may draw.", g.PowerLimit)
	add("shale_gpu_gtt_used_bytes", "System RAM that the card uses.", float(g.GTTUsed))
	add("shale_gpu_gtt_total_bytes", "System RAM that the card may use.", float(g.GTTTotal))
	const generation = "The link's generation at present (now) and at best in this slot (slot)."
	const lanes = "The link's width at present (now) and at best in this slot (slot)."
	add("shale_gpu_pcie_generation", generation, float(g.PCIeGen), "link", "now")
	add("shale_gpu_pcie_generation", generation, float(g.PCIeGenMax), "link", "slot")
	add("shale_gpu_pcie_lanes", lanes, float(g.PCIeWidth), "link", "now")
	add("shale_gpu_pcie_lanes", lanes, float(g.PCIeWidthMax), "link", "slot")
	add("shale_gpu_pcie_receive_bytes_per_second", "Traffic from the host to the card.", fromMiB(g.PCIeRxMB))
	add("shale_gpu_pcie_send_bytes_per_second", "Traffic from the card to the host.", fromMiB(g.PCIeTxMB))
	if e := g.Engine; e != nil {
		for use, held := range map[string]int64{"weights": e.Weights, "kv": e.KV, "compute": e.Compute, "expert_cache": e.ExpertCache} {
			add("shale_gpu_engine_bytes", "The model's memory on its card, by use: weights, kv, compute or expert_cache.", exactly(held), "use", use)
		}
	}
}

func fromMiB(r amount) amount { return when(r.Known, r.Value*units.MiB) }
