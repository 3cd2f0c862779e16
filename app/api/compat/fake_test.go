package compat

import (
	"net/http"
	"net/http/httptest"
	"time"

	"shale/engine"
	"shale/engine/sched"
	"shale/internal/units"
	"shale/telemetry"
)

// fake is a Source whose fields a test may change between requests.
type fake struct {
	stats   engine.Stats
	samples []telemetry.Snapshot
}

func (f *fake) Stats() engine.Stats { return f.stats }

func (f *fake) TelemetryHistory() []telemetry.Snapshot { return f.samples }

func (f *fake) Telemetry() telemetry.Snapshot {
	if len(f.samples) == 0 {
		return telemetry.Snapshot{}
	}
	return f.samples[len(f.samples)-1]
}

// finish ends a request as the engine does, keeping the latest 50.
func (f *fake) finish(r engine.Record) {
	r.ID = f.stats.Totals.Requests + 1
	f.stats.History = append([]engine.Record{r}, f.stats.History[:min(len(f.stats.History), 49)]...)
	f.stats.Totals.Add(r)
}

func link(generation, width int) telemetry.LinkMode {
	return telemetry.LinkMode{Generation: telemetry.Known(generation), Width: telemetry.Known(width)}
}

// idleCard has no power limit or traffic, and a link that saves power.
func idleCard() telemetry.Card {
	return telemetry.Card{
		PCI: "0000:03:00.0", Name: "RX 9070 XT", LoadPercent: exactly(0), TemperatureCelsius: exactly(52), PowerWatts: exactly(14),
		VRAMUsedBytes: telemetry.Known[int64](units.GiB), VRAMTotalBytes: telemetry.Known[int64](16 * units.GiB),
		Link: telemetry.Link{Slot: link(5, 8), Now: link(1, 8)},
	}
}

// busyCard has every reading.
func busyCard() telemetry.Card {
	return telemetry.Card{
		PCI: "0000:07:00.0", Name: "R9700", LoadPercent: exactly(96), TemperatureCelsius: exactly(71),
		PowerWatts: exactly(287), PowerLimitWatts: exactly(300),
		VRAMUsedBytes: telemetry.Known[int64](29 * units.GiB), VRAMTotalBytes: telemetry.Known[int64](32 * units.GiB),
		GTTUsedBytes: telemetry.Known[int64](2048), GTTTotalBytes: telemetry.Known[int64](4096),
		Link: telemetry.Link{
			Slot: link(5, 4), Now: link(4, 2), Hint: "Slow slot.",
			ReceiveBytesPerS: exactly(3 * units.MiB), SendBytesPerS: exactly(units.MiB / 2),
		},
	}
}

func sample(cards ...telemetry.Card) telemetry.Snapshot {
	return telemetry.Snapshot{Time: time.Unix(1000, 0), Cards: cards, Host: telemetry.Host{
		CPUName: "Ryzen", Cores: telemetry.Known(8), Threads: telemetry.Known(16), Sockets: telemetry.Known(1), CPUPercent: exactly(12.5),
		RAMUsedBytes: telemetry.Known[int64](40 * units.GiB), RAMTotalBytes: telemetry.Known[int64](64 * units.GiB),
		DiskReadBytesPerS: exactly(7 * units.MiB), DiskWriteBytesPerS: exactly(0),
	}}
}

// answered waited 0.25 s, read 20 new tokens in 0.5 s and wrote 5 in 2 s.
func answered() engine.Record {
	return engine.Record{Began: time.Unix(900, 0), Finish: engine.FinishStop, QueueTime: time.Second / 4, Usage: engine.Usage{
		PromptTokens: 30, CachedTokens: 10, PrefilledTokens: 30, ReplyTokens: 5, DraftTokens: 3, AcceptedTokens: 2,
		PrefillTime: time.Second / 2, ReplyTime: 2 * time.Second,
	}}
}

// working has answered one request, and is writing another on the busy card.
func working(cards ...telemetry.Card) *fake {
	f := &fake{samples: []telemetry.Snapshot{{}, sample(cards...)}, stats: engine.Stats{
		State: engine.Working, Queued: 2,
		Model: engine.Info{
			ID: "tiny", Path: "/home/someone/tiny.gguf", ContextTokens: 1000, KV: "f16", Placement: "On the card.",
			Devices: []engine.Device{{
				Name: "R9700", Key: "0000:07:00.0", WeightBytes: 11, KVBytes: 22, ComputeBytes: 33, CacheBytes: 5 * units.MiB, Layers: 4,
			}},
		},
		Experts: engine.Experts{Slots: 64, Hits: 6, Copied: 1, Computed: 1},
		Running: []engine.Running{{ID: 2, Client: "openai", Phase: sched.Decode, MaxTokens: 100, Usage: engine.Usage{
			PromptTokens: 209, CachedTokens: 9, PrefilledTokens: 209, ReplyTokens: 41, PrefillTime: time.Second, ReplyTime: 4 * time.Second,
		}}},
	}}
	f.finish(answered())
	return f
}

func get(r *Reporter, target, accept string) *httptest.ResponseRecorder {
	request, w := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header.Set("Accept", accept)
	r.Routes()[request.URL.Path](w, request)
	return w
}
