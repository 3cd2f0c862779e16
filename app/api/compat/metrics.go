package compat

import (
	"cmp"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/units"
	"shale/telemetry"
)

// listedRequests is how many requests /metrics lists unless it is asked for all.
const listedRequests = 12

// Metrics is the JSON of /metrics.
type Metrics struct {
	Sample
	Requests       []request      `json:"requests"`
	RequestsKept   int            `json:"requests_kept"`
	HardwareStatic hardwareStatic `json:"hardware_static"`
	History        history        `json:"history"`
}

// Sample is the part of Metrics that describes the present.
type Sample struct {
	Engine            engineFacts       `json:"engine"`
	Models            []LoadedModel     `json:"models"`
	Live              live              `json:"live"`
	Totals            totals            `json:"totals"`
	ConversationCache conversationCache `json:"conversation_cache"`
	Vision            *visionFacts      `json:"vision,omitzero"`
	EncodingImages    *int              `json:"encoding_images,omitzero"`
	Hardware          hardware          `json:"hardware"`
	Time              float64           `json:"time"`
}

type conversationCache struct {
	Enabled       bool  `json:"enabled"`
	BudgetMiB     int64 `json:"budget_mib"`
	Bytes         int64 `json:"bytes"`
	DiskBudgetMiB int64 `json:"disk_budget_mib"`
	DiskBytes     int64 `json:"disk_bytes"`
	Parked        int   `json:"parked"`
	Parks         int64 `json:"parks"`
	Restores      int64 `json:"restores"`
	Evictions     int64 `json:"evictions"`
	Dropped       int64 `json:"dropped"`
	ReusedTokens  int64 `json:"reused_tokens"`
}

type engineFacts struct {
	Model          text         `json:"model"`
	MaxContext     count        `json:"max_context"`
	Images         bool         `json:"images"`
	Version        text         `json:"version"`
	KV             text         `json:"kv"`
	KVPlace        text         `json:"kv_place"`
	KVTokens       count        `json:"kv_tokens"`
	KVHitRate      amount       `json:"kv_hit_rate"`
	ExpertSlots    count        `json:"expert_slots"`
	ExpertCacheMiB size         `json:"expert_cache_mib"`
	ExpertHitRate  amount       `json:"expert_hit_rate"`
	State          engine.State `json:"state"`
	Placement      text         `json:"placement"`
	Error          text         `json:"error"`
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

// Sample reports the present.
func (r *Reporter) Sample() Sample { return r.sample(r.source.Stats(), r.source.Telemetry()) }

func (r *Reporter) sample(s engine.Stats, machine telemetry.Snapshot) Sample {
	t := s.Totals
	sample := Sample{
		Engine: newEngineFacts(s, r.version),
		Models: loadedModels(s),
		Live:   newLive(s),
		Totals: totals{
			Requests: t.Requests, PromptTokens: t.PromptTokens, Reused: t.CachedTokens, OutputTokens: t.ReplyTokens,
			PromptMS: wire.Milliseconds(t.PrefillTime), DecodeMS: wire.Milliseconds(t.ReplyTime), drafts: drafts{t.DraftTokens, t.AcceptedTokens},
		},
		ConversationCache: newConversationCache(s),
		Vision:            newVision(s.Vision),
		Hardware:          newHardware(machine, s),
		Time:              unixSeconds(time.Now()),
	}
	sample.EncodingImages = sample.Live.EncodingImages
	return sample
}

func (r *Reporter) metrics(s engine.Stats) Metrics {
	r.tally.update(s)
	machine := r.source.Telemetry()
	return Metrics{
		Sample:         r.sample(s, machine),
		Requests:       each(s.History, func(record engine.Record) request { return newRequest(record, s.Vision.Enabled) }),
		RequestsKept:   len(s.History),
		HardwareStatic: newHardwareStatic(machine),
		History:        newHistory(r.source.TelemetryHistory()),
	}
}

func newConversationCache(s engine.Stats) conversationCache {
	p := s.Prompts
	return conversationCache{
		Enabled: p.RAMBudgetBytes > 0 || p.DiskBudgetBytes > 0, BudgetMiB: p.RAMBudgetBytes / units.MiB, Bytes: p.RAMBytes,
		DiskBudgetMiB: p.DiskBudgetBytes / units.MiB, DiskBytes: p.DiskBytes, Parked: p.Conversations,
		Parks: p.Parks, Restores: p.Restores, Evictions: p.Evictions, Dropped: p.Dropped, ReusedTokens: s.Totals.CachedTokens,
	}
}

func newEngineFacts(s engine.Stats, version string) engineFacts {
	hitRate, routed := s.Experts.HitRate()
	kvHitRate, streamed := s.KV.HitRate()
	var cacheBytes int64
	for _, device := range s.Model.Devices {
		cacheBytes += device.CacheBytes
	}
	return engineFacts{
		Model: set(s.Model.ID), MaxContext: set(s.Model.ContextTokens), Images: s.TakesPictures(), Version: set(version), KV: set(string(s.Model.KV)),
		KVPlace: set(string(s.KV.Place)), KVTokens: set(s.KV.Tokens), KVHitRate: when(streamed, kvHitRate),
		ExpertSlots: set(s.Experts.Slots), ExpertCacheMiB: wholeMiB(set(cacheBytes)),
		ExpertHitRate: when(routed, hitRate), State: s.Shown(), Placement: set(s.Model.Placement), Error: errorText(cmp.Or(s.Outage, s.Err)),
	}
}

func errorText(err error) text {
	if err == nil {
		return text{}
	}
	return set(err.Error())
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
