package compat

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"shale/engine"
	"shale/engine/sched"
	"shale/telemetry"
)

// at returns the JSON under a path such as "hardware.gpus.0.name", or "absent".
func at(t *testing.T, value json.RawMessage, path string) string {
	t.Helper()
	if !json.Valid(value) {
		t.Fatalf("got %q, want JSON", value)
	}
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		var (
			object map[string]json.RawMessage
			list   []json.RawMessage
		)
		switch i, err := strconv.Atoi(key); {
		case err == nil && json.Unmarshal(value, &list) == nil && i < len(list):
			value = list[i]
		case json.Unmarshal(value, &object) == nil && object[key] != nil:
			value = object[key]
		default:
			return "absent"
		}
	}
	return strings.TrimSpace(string(value))
}

func wantFields(t *testing.T, r *Reporter, route string, fields map[string]string) {
	t.Helper()
	body := get(r, route, "*/*").Body.Bytes()
	for path, want := range fields {
		if got := at(t, body, path); got != want {
			t.Errorf("%s %s:\n got %s\nwant %s", route, path, got, want)
		}
	}
}

func TestMetricsSayWhereTheKVIs(t *testing.T) {
	wantFields(t, New(busiest(), "1.2"), "/metrics", map[string]string{
		"engine.kv_place": `"streamed"`, "engine.kv_tokens": "131072", "engine.kv_hit_rate": "0.875",
	})
}

func TestMetricsAtWork(t *testing.T) {
	wantFields(t, New(working(idleCard(), busyCard()), "1.2"), "/metrics", map[string]string{
		"engine": `{"model":"tiny","max_context":1000,"images":false,"version":"1.2","kv":"f16",` +
			`"kv_place":null,"kv_tokens":null,"kv_hit_rate":null,"expert_slots":64,` +
			`"expert_cache_mib":5,"expert_hit_rate":0.75,"state":"working","placement":"On the card.","error":null}`,
		"live": `{"state":"generating","queued":2,"phase":"writing the reply","prompt_tokens":209,"prompt_read":null,"prompt_total":null,` +
			`"reused":9,"generated":41,"max_tokens":100,"elapsed_s":5,"tok_s":10,"tok_s_mean":10,"tok_s_window_s":4,"prefill_tok_s_mean":200,` +
			`"parallel":1,"running":1,"waiting":2,"slots":[{"slot":0,"state":"generating","request":2,"client":"openai",` +
			`"prompt_tokens":209,"prompt_read":209,"reused":9,"generated":41,"tok_s":10}]}`,
		"requests": `[{"id":1,"time":900,"client":null,"duration_s":2.75,"finish":"stop","prompt_tokens":30,"prompt_total":30,"prompt_read":30,` +
			`"reused":10,"reused_from":null,"differed_at":null,"output_tokens":5,"first_engine_token_s":0.75,` +
			`"prompt_ms":500,"decode_ms":2000,"decode_tok_s":2,"drafts_offered":3,"drafts_accepted":2}]`,
		"totals": `{"requests":1,"prompt_tokens":30,"reused":10,"output_tokens":5,"prompt_ms":500,"decode_ms":2000,` +
			`"drafts_offered":3,"drafts_accepted":2}`,
		"hardware.gpus.1": `{"index":1,"name":"R9700","pci":"0000:07:00.0","util":96,"mem_used":31138512896,"mem_total":34359738368,` +
			`"gtt_used":2048,"gtt_total":4096,"temp":71,"power":287,"power_limit":300,"pcie_gen":4,"pcie_gen_max":5,"pcie_width":2,` +
			`"pcie_width_max":4,"pcie_rx_mb":3,"pcie_tx_mb":0.5,"pcie_hint":"Slow slot.","problem":null,` +
			`"engine":{"weights":11,"kv":22,"compute":33,"expert_cache":5242880,"first_layer":0,"layers":4}}`,
		"hardware.gpus.0.util": "0", "hardware.gpus.0.power_limit": "null", "hardware.gpus.0.engine": "null",
		"hardware.gpu_util": "48", "hardware.gpu_temp": "71", "hardware.gpu_power": "301", "hardware.gpu_power_limit": "null",
		"hardware.gpu_mem_used": "32212254720", "hardware.gpu_pcie_gen": "4", "hardware.gpu_pcie_width_max": "4",
		"hardware.gpu_pcie_bottleneck": `{"card":1,"gen":4,"gen_max":5,"width":2,"width_max":4}`,
		"hardware.cpu":                 "12.5", "hardware.ram_used": "42949672960", "hardware.disk_read_mb": "7", "hardware.tok_s": "10",
		"hardware_static": `{"gpu_name":"RX 9070 XT + R9700","gpu_count":2,"gpu_vram_total_mib":49152,"cpu_name":"Ryzen",` +
			`"cores":8,"threads":16,"sockets":1,"numa_nodes":null}`,
		"history": `{"gpu_util":[null,48],"gpu_mem_used":[null,32212254720],"gpu_temp":[null,71],"gpu_power":[null,301],` +
			`"gpu_pcie_rx_mb":[null,null],"cpu":[null,12.5],"ram_used":[null,42949672960],"disk_read_mb":[null,7]}`,
	})
}

func TestMetricsBeforeAnythingIsKnown(t *testing.T) {
	r := New(&fake{stats: engine.Stats{State: engine.Unloaded}}, "")
	wantFields(t, r, "/metrics", map[string]string{
		"hardware.gpus": "[]", "requests": "[]", "history.cpu": "[]", "live.state": `"unloaded"`, "live.generated": "null",
	})
	for _, block := range []string{"engine", "hardware", "hardware_static"} {
		if got := at(t, get(r, "/metrics", "").Body.Bytes(), block); strings.Contains(got, ":0") || strings.Contains(got, `""`) {
			t.Errorf("%s has a zero for an unknown: %s", block, got)
		}
	}
	wantFields(t, r, "/slots", map[string]string{"": "[]"})
	wantFields(t, r, "/props", map[string]string{"is_sleeping": "true", "model_path": "null", "default_generation_settings.n_ctx": "null"})
	wantFields(t, r, "/v1/status", map[string]string{
		"loaded": "false", "engine": "null", "last_timings": "null", "activity.last_request_at": "null",
		"machine": `{"at":null,"gpu":null,"ram":{"used_gib":null,"total_gib":null}}`,
	})
}

func TestCardCounts(t *testing.T) {
	hung := telemetry.Card{PCI: "0000:01:00.0", Name: "Hung", Problem: "It hangs."}
	second := working(idleCard(), busyCard())
	for name, c := range map[string]struct {
		source *fake
		fields map[string]string
	}{
		"none": {working(), map[string]string{"hardware.gpus": "[]", "hardware.gpu_util": "null", "hardware_static.gpu_count": "0"}},
		"one, unused": {working(idleCard()), map[string]string{
			"hardware.gpus.0.engine": "null", "hardware.gpu_pcie_gen": "1", "hardware.gpu_pcie_gen_max": "5", "hardware.gpu_power": "14",
		}},
		"one hangs": {working(hung, busyCard()), map[string]string{
			"hardware.gpus.0.problem": `"It hangs."`, "hardware.gpu_util": "96", "hardware.gpu_temp": "71",
			"hardware.gpu_mem_used": "null", "hardware.gpu_pcie_bottleneck.card": "1",
		}},
		"matched by name": {second, map[string]string{"hardware.gpus.0.engine": "null", "hardware.gpus.1.engine.kv": "22"}},
	} {
		t.Run(name, func(t *testing.T) { wantFields(t, New(c.source, ""), "/metrics", c.fields) })
	}
}

func TestLiveStates(t *testing.T) {
	for name, c := range map[string]struct {
		stats  engine.Stats
		fields map[string]string
	}{
		"loading": {engine.Stats{State: engine.Loading, Queued: 1, Progress: engine.Progress{Step: "Downloading"}},
			map[string]string{"live.state": `"unloaded"`, "engine.state": `"loading"`, "live.phase": `"Downloading"`, "live.queued": "1"}},
		"failed": {engine.Stats{State: engine.Failed, Err: errors.New("too large")},
			map[string]string{"live.state": `"unloaded"`, "engine.error": `"too large"`}},
		"idle": {engine.Stats{State: engine.Ready}, map[string]string{"live.state": `"idle"`, "live.tok_s": "null", "live.phase": "null"}},
		"reading": {engine.Stats{State: engine.Working, Running: []engine.Running{{Usage: engine.Usage{PromptTokens: 90}}}}, map[string]string{
			"live.state": `"reading"`, "live.prompt_read": "0", "live.prompt_total": "90", "live.prefill_tok_s_mean": "null", "live.tok_s": "null",
		}},
	} {
		t.Run(name, func(t *testing.T) { wantFields(t, New(&fake{stats: c.stats}, ""), "/metrics", c.fields) })
	}
}

func TestSeveralSlotsOnSeveralCards(t *testing.T) {
	f := working(idleCard(), busyCard())
	s := &f.stats
	s.Model.Parallel = 4
	s.Model.Devices = append(s.Model.Devices, engine.Device{Key: "0000:03:00.0", FirstLayer: 4, Layers: 2, CacheBytes: 2 << 20})
	second := s.Running[0]
	second.Slot = 3
	s.Running = append(s.Running, second, engine.Running{Slot: 1, Phase: sched.Prefill, Usage: engine.Usage{PromptTokens: 7}})
	s.Prompts = engine.PromptCache{Conversations: 2, RAMBytes: 9, RAMBudgetBytes: 1 << 30, Parks: 5, Restores: 4, Evictions: 3}
	f.finish(engine.Record{Finish: engine.FinishCalls, Usage: engine.Usage{Reuse: sched.ReuseDisk, Miss: engine.Miss{Token: 40, Turn: 2}}})
	r := New(f, "")
	wantFields(t, r, "/metrics", map[string]string{
		"live.running": "3", "live.parallel": "4", "live.tok_s": "10", "hardware.tok_s": "20", "engine.expert_cache_mib": "7",
		"live.slots.1.state": `"reading"`, "live.slots.2.state": `"idle"`, "live.slots.3.generated": "41",
		"hardware.gpus.0.engine.first_layer": "4", "hardware.gpus.1.engine.layers": "4", "hardware.gpu_pcie_gen": "4",
		"requests.0.finish": `"stop"`, "requests.0.reused_from": `"disk"`, "requests.0.differed_at": `{"token":40,"turn":2}`,
		"conversation_cache": `{"enabled":true,"budget_mib":1024,"bytes":9,"disk_budget_mib":0,"disk_bytes":0,"parked":2,"parks":5,` +
			`"restores":4,"evictions":3,"dropped":0,"reused_tokens":10}`,
	})
	wantFields(t, r, "/slots", map[string]string{"1.n_prompt_tokens": "7", "2.is_processing": "false", "3.is_processing": "true"})
	wantFields(t, r, "/v1/status", map[string]string{"concurrency.serving": "4", "vram.vram_free_mib": "3072"})
	wantSamples(t, r, "vllm:num_requests_running 3", `strata:live_slots{state="generating"} 2`, `strata:live_slots{state="idle"} 1`,
		`vllm:request_success_total{finished_reason="stop"} 2`, "strata:conversation_cache_restores_total 4")
}

func TestRequestList(t *testing.T) {
	f := working()
	for range 58 {
		f.finish(engine.Record{Finish: engine.FinishCancelled})
	}
	f.finish(engine.Record{Finish: engine.FinishFailed})
	r := New(f, "")
	wantFields(t, r, "/metrics", map[string]string{
		"requests_kept": "50", "requests.0.id": "60", "requests.0.finish": `"error"`, "requests.0.prompt_tokens": "null",
		"requests.0.decode_ms": "null", "requests.11.finish": `"cancel"`, "requests.12": "absent",
	})
	wantFields(t, r, "/metrics?requests=all", map[string]string{"requests.49.id": "11"})
}

func TestSmallRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := working(busyCard())
		f.finish(engine.Record{Began: time.Unix(950, 0), Finish: engine.FinishFailed})
		r := New(f, "1.2")
		time.Sleep(time.Minute)
		for route, want := range map[string]string{
			"/status": `{"busy":true,"queued":2,"phase":"writing the reply","prompt_tokens":209,"generated":41,"max_tokens":100,"elapsed_s":5,` +
				`"tokens_per_s":10,"tokens_per_s_mean":10}`,
			"/slots": `[{"id":0,"n_ctx":1000,"is_processing":true,"n_prompt_tokens":209}]`,
			"/props": `{"default_generation_settings":{"n_ctx":1000},"total_slots":1,"model_alias":"tiny","model_path":"tiny.gguf",` +
				`"modalities":{"vision":false},"models_autoload":true,"is_sleeping":false,"build_info":"Shale 1.2"}`,
			"/v1/status": `{"service":"shale","model":"tiny","loaded":true,"auto_load":true,"engine":"1.2","started":946684800,"uptime_s":60,` +
				`"cache_max_tokens":1000,"context":{"native":1000,"max_positions":1000},"concurrency":{"serving":1,"requested":1},` +
				`"dialects":["/v1/chat/completions","/v1/messages","/v1/responses"],"vision":{"enabled":false,"available":false,"error":null},` +
				`"structured_output":{"formats":["json_object","json_schema"],"method":"grammar","constrained_decoding":true,"stream_buffered":false},` +
				`"image_generation":false,"vram":{"elastic":false,"expert_slots":64,"expert_cache_mib":5,"vram_free_mib":3072},` +
				`"activity":{"requests":3,"in_flight":3,"last_request_at":950},` +
				`"last_timings":{"cache_n":10,"prompt_n":20,"prompt_ms":500,"prompt_per_token_ms":25,"prompt_per_second":40,"predicted_n":5,` +
				`"predicted_ms":2000,"predicted_per_token_ms":500,"predicted_per_second":2,"draft_n":3,"draft_n_accepted":2,"at":902},` +
				`"machine":{"at":1000,"gpu":{"name":"R9700","used_mib":29696,"total_mib":32768,"util_pct":96,"temp_c":71,"power_w":287},` +
				`"ram":{"used_gib":40,"total_gib":64}}}`,
		} {
			wantFields(t, r, route, map[string]string{"": want})
		}
	})
}
