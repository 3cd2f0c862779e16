package status

import (
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// listedRequests is how many requests /metrics lists unless it is asked for all.
const listedRequests = 12

// Metrics is the JSON of /metrics.
type Metrics struct {
	Engine         engineFacts    `json:"engine"`
	Live           live           `json:"live"`
	Requests       []request      `json:"requests"`
	RequestsKept   int            `json:"requests_kept"`
	Totals         totals         `json:"totals"`
	Hardware       hardware       `json:"hardware"`
	HardwareStatic hardwareStatic `json:"hardware_static"`
	History        history        `json:"history"`
	Time           float64        `json:"time"`
}

type engineFacts struct {
	Model          text         `json:"model"`
	MaxContext     count        `json:"max_context"`
	Images         bool         `json:"images"`
	Version        text         `json:"version"`
	KV             text         `json:"kv"`
	ExpertSlots    count        `json:"expert_slots"`
	ExpertCacheMiB size         `json:"expert_cache_mib"`
	ExpertHitRate  amount       `json:"expert_hit_rate"`
	State          engine.State `json:"state"`
	Placement      text         `json:"placement"`
	Error          text         `json:"error"`
}

// The values of live.State. There are no others, since clients switch on them.
const (
	unloaded   = "unloaded"
	idle       = "idle"
	reading    = "reading"
	generating = "generating"
)

type live struct {
	State           string `json:"state"`
	Queued          int    `json:"queued"`
	Phase           text   `json:"phase"`
	PromptTokens    count  `json:"prompt_tokens"`
	PromptRead      count  `json:"prompt_read"`
	PromptTotal     count  `json:"prompt_total"`
	Reused          count  `json:"reused"`
	Generated       count  `json:"generated"`
	ElapsedS        amount `json:"elapsed_s"`
	TokS            amount `json:"tok_s"`
	TokSMean        amount `json:"tok_s_mean"`
	TokSWindowS     amount `json:"tok_s_window_s"`
	PrefillTokSMean amount `json:"prefill_tok_s_mean"`
}

type request struct {
	ID           int64   `json:"id"`
	Time         float64 `json:"time"`
	DurationS    float64 `json:"duration_s"`
	Finish       string  `json:"finish"`
	PromptTokens count   `json:"prompt_tokens"`
	PromptTotal  count   `json:"prompt_total"`
	PromptRead   int     `json:"prompt_read"`
	Reused       int     `json:"reused"`
	OutputTokens int     `json:"output_tokens"`
	PromptMS     amount  `json:"prompt_ms"`
	DecodeMS     amount  `json:"decode_ms"`
	DecodeTokS   amount  `json:"decode_tok_s"`
	drafts
}

type totals struct {
	Requests     int64   `json:"requests"`
	PromptTokens int64   `json:"prompt_tokens"`
	Reused       int64   `json:"reused"`
	OutputTokens int64   `json:"output_tokens"`
	PromptMS     float64 `json:"prompt_ms"`
	DecodeMS     float64 `json:"decode_ms"`
	drafts
}

type drafts struct {
	Offered  int64 `json:"drafts_offered"`
	Accepted int64 `json:"drafts_accepted"`
}

func (r *Reporter) metrics(s engine.Stats) Metrics {
	machine, t := r.source.Telemetry(), s.Totals
	m := Metrics{
		Engine:       newEngineFacts(s, r.version),
		Live:         newLive(s),
		Requests:     make([]request, len(s.History)),
		RequestsKept: len(s.History),
		Totals: totals{
			Requests: t.Requests, PromptTokens: t.PromptTokens, Reused: t.CachedTokens, OutputTokens: t.ReplyTokens,
			PromptMS: wire.Milliseconds(t.ReadTime), DecodeMS: wire.Milliseconds(t.ReplyTime), drafts: r.tally.update(s),
		},
		Hardware:       newHardware(machine, s),
		HardwareStatic: newHardwareStatic(machine),
		History:        newHistory(r.source.TelemetryHistory()),
		Time:           unixSeconds(time.Now()),
	}
	for i, record := range s.History {
		m.Requests[i] = newRequest(t.Requests-int64(i), record)
	}
	return m
}

func newEngineFacts(s engine.Stats, version string) engineFacts {
	hitRate, routed := s.Experts.HitRate()
	facts := engineFacts{
		Model: set(s.Model.ID), MaxContext: set(s.Model.ContextTokens), Version: set(version), KV: set(s.Model.KV),
		ExpertSlots: set(s.Experts.Slots), ExpertCacheMiB: wholeMiB(set(s.Model.Device.CacheBytes)),
		ExpertHitRate: when(routed, hitRate), State: s.State, Placement: set(s.Model.Placement),
	}
	if s.Err != nil {
		facts.Error = set(s.Err.Error())
	}
	return facts
}

func newLive(s engine.Stats) live {
	switch {
	case s.State == engine.Ready:
		return live{State: idle, Queued: s.Queued}
	case s.State != engine.Working:
		return live{State: unloaded, Queued: s.Queued, Phase: set(s.Progress.Step)}
	}
	u := s.Active
	l := live{
		State: generating, Queued: s.Queued, Phase: set("writing the reply"),
		PromptTokens: set(u.PromptTokens), Reused: when(true, u.CachedTokens), Generated: when(true, u.ReplyTokens),
		ElapsedS: when(true, (u.ReadTime + u.ReplyTime).Seconds()), PrefillTokSMean: set(u.ReadRate()),
		// The engine keeps one speed, the whole reply's, so the window is as long as the reply.
		TokS: set(u.ReplyRate()), TokSMean: set(u.ReplyRate()), TokSWindowS: set(u.ReplyTime.Seconds()),
	}
	if u.ReplyTokens == 0 {
		l.State, l.Phase = reading, set("reading the prompt")
		l.PromptRead, l.PromptTotal = when(true, u.ReadTokens), l.PromptTokens
	}
	return l
}

func newRequest(id int64, r engine.Record) request {
	return request{
		ID: id, Time: unixSeconds(r.Began), DurationS: duration(r).Seconds(), Finish: finishName(r.Finish, "cancel"),
		PromptTokens: set(r.PromptTokens), PromptTotal: set(r.PromptTokens),
		PromptRead: r.ReadTokens, Reused: r.CachedTokens, OutputTokens: r.ReplyTokens,
		PromptMS: set(wire.Milliseconds(r.ReadTime)), DecodeMS: when(r.ReplyTokens > 0, wire.Milliseconds(r.ReplyTime)),
		DecodeTokS: set(r.ReplyRate()), drafts: drafts{int64(r.DraftTokens), int64(r.AcceptedTokens)},
	}
}

// finishName takes the word for a cancelled request, which differs between Strata's JSON and vLLM's labels.
func finishName(f engine.Finish, cancelled string) string {
	switch f {
	case engine.FinishCancelled:
		return cancelled
	case engine.FinishFailed:
		return "error"
	}
	return string(f)
}

func duration(r engine.Record) time.Duration { return r.QueueTime + r.ReadTime + r.ReplyTime }

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
