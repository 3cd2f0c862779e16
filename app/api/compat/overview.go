package compat

import (
	"slices"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/units"
	"shale/telemetry"
)

// Overview is the reply of /v1/status.
type Overview struct {
	Service        string `json:"service"`
	Model          text   `json:"model"`
	Loaded         bool   `json:"loaded"`
	AutoLoad       bool   `json:"auto_load"`
	Engine         text   `json:"engine"`
	Started        int64  `json:"started"`
	UptimeS        int64  `json:"uptime_s"`
	CacheMaxTokens count  `json:"cache_max_tokens"`
	Context        struct {
		Native       count `json:"native"`
		MaxPositions count `json:"max_positions"`
	} `json:"context"`
	Concurrency struct {
		Serving   int `json:"serving"`
		Requested int `json:"requested"`
	} `json:"concurrency"`
	Dialects []string `json:"dialects"`
	Vision   struct {
		Enabled   bool `json:"enabled"`
		Available bool `json:"available"`
		Error     text `json:"error"`
	} `json:"vision"`
	StructuredOutput structuredOutput `json:"structured_output"`
	ImageGeneration  bool             `json:"image_generation"`
	VRAM             VRAM             `json:"vram"`
	Activity         struct {
		Requests      int64 `json:"requests"`
		InFlight      int   `json:"in_flight"`
		LastRequestAt size  `json:"last_request_at"`
	} `json:"activity"`
	LastTimings *lastTimings `json:"last_timings"`
	Machine     machine      `json:"machine"`
}

// VRAM is what the model's cards have free, and what the expert cache has taken of them.
type VRAM struct {
	Elastic        bool  `json:"elastic"` // false, since a new reserve takes a reload
	ExpertSlots    count `json:"expert_slots"`
	ExpertCacheMiB size  `json:"expert_cache_mib"`
	FreeMiB        size  `json:"vram_free_mib"` // on the card that has least
}

func newVRAM(s engine.Stats, machine telemetry.Snapshot) VRAM {
	facts := newEngineFacts(s, "")
	v := VRAM{ExpertSlots: facts.ExpertSlots, ExpertCacheMiB: facts.ExpertCacheMiB}
	for _, g := range newHardware(machine, s).GPUs {
		free := wholeMiB(when(g.MemTotal.Known && g.MemUsed.Known, g.MemTotal.Value-g.MemUsed.Value))
		if g.Engine != nil && free.Known && (!v.FreeMiB.Known || free.Value < v.FreeMiB.Value) {
			v.FreeMiB = free
		}
	}
	return v
}

type structuredOutput struct {
	Formats             []string `json:"formats"`
	Method              string   `json:"method"`
	ConstrainedDecoding bool     `json:"constrained_decoding"`
	StreamBuffered      bool     `json:"stream_buffered"`
}

type lastTimings struct {
	*wire.Timings
	At int64 `json:"at"`
}

type machine struct {
	At  size        `json:"at"`
	GPU *machineGPU `json:"gpu"`
	RAM struct {
		UsedGiB  amount `json:"used_gib"`
		TotalGiB amount `json:"total_gib"`
	} `json:"ram"`
}

type machineGPU struct {
	Name     text   `json:"name"`
	UsedMiB  size   `json:"used_mib"`
	TotalMiB size   `json:"total_mib"`
	UtilPct  amount `json:"util_pct"`
	TempC    amount `json:"temp_c"`
	PowerW   amount `json:"power_w"`
}

// Overview describes the server, its model and the machine in short.
func (r *Reporter) Overview() Overview {
	s, machine := r.source.Stats(), r.source.Telemetry()
	tokens := set(s.Model.ContextTokens)
	o := Overview{
		Service: "shale", Model: set(s.Model.ID), Loaded: s.Loaded(), Engine: set(r.version),
		Started: r.started.Unix(), UptimeS: int64(time.Since(r.started).Seconds()), CacheMaxTokens: tokens,
		Dialects: []string{"/v1/chat/completions", "/v1/messages", "/v1/responses"}, Machine: newMachine(machine), VRAM: newVRAM(s, machine),
		AutoLoad: wakes(s), StructuredOutput: structuredOutput{[]string{"json_object", "json_schema"}, "grammar", true, false},
	}
	o.Context.Native, o.Context.MaxPositions = tokens, tokens
	o.Concurrency.Serving, o.Concurrency.Requested = slotCount(s), slotCount(s)
	o.Vision.Enabled, o.Vision.Available, o.Vision.Error = s.TakesPictures(), s.TakesPictures(), errorText(s.Vision.Err)
	o.Activity.Requests, o.Activity.InFlight = s.Totals.Requests+int64(len(s.Running)), len(s.Running)+s.Queued
	if len(s.History) > 0 {
		o.Activity.LastRequestAt = set(ended(s.History[0]))
	}
	if i := slices.IndexFunc(s.History, replied); i >= 0 {
		o.LastTimings = &lastTimings{wire.NewTimings(s.History[i].Usage), ended(s.History[i])}
	}
	return o
}

func newMachine(s telemetry.Snapshot) machine {
	m := machine{At: when(!s.Time.IsZero(), s.Time.Unix())}
	m.RAM.UsedGiB, m.RAM.TotalGiB = per(s.Host.RAMUsedBytes, units.GiB), per(s.Host.RAMTotalBytes, units.GiB)
	if len(s.Cards) > 0 {
		all := combine(s.Cards)
		m.GPU = &machineGPU{
			Name: newHardwareStatic(s).GPUName, UsedMiB: wholeMiB(all.GPUMemUsed), TotalMiB: wholeMiB(all.GPUMemTotal),
			UtilPct: all.GPUUtil, TempC: all.GPUTemp, PowerW: all.GPUPower,
		}
	}
	return m
}

// replied tells a request that has timings from one that was refused or cancelled before its first token.
func replied(r engine.Record) bool { return r.ReplyTokens > 0 }

func ended(r engine.Record) int64 { return r.Began.Add(duration(r)).Unix() }
