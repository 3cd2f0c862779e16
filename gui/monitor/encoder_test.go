package monitor

import (
	"strings"
	"testing"
	"time"

	"shale/engine/vision"
	"shale/internal/fault"
	"shale/internal/units"
)

func usedEncoder() vision.Stats {
	return vision.Stats{
		Enabled: true, File: "/models/mmproj-F16.gguf", FileBytes: units.GiB, Projector: "idefics3", MaxTokens: 300,
		Up: true, Device: "CPU", Threads: 8, MemoryBytes: 2 * units.GiB, CacheImages: 2, CacheBytes: 3 * units.MiB, CacheBudgetBytes: 256 * units.MiB,
		Last:   vision.Reading{Width: 720, Height: 360, Columns: 24, Rows: 12, Tokens: 288, Time: 400 * time.Millisecond},
		Times:  []time.Duration{2 * time.Second, 400 * time.Millisecond},
		Totals: vision.Totals{Images: 3, ImageTokens: 1200, CacheHits: 1, EncodeTime: 2400 * time.Millisecond},
	}
}

func TestEncoderCard(t *testing.T) {
	v := newView(t)
	for _, tc := range []struct {
		name         string
		change       func(*vision.Stats)
		want, absent string
	}{
		{"after an encode", func(*vision.Stats) {}, "Pictures Ready CPU · 8 threads · 2.0 GiB Details Last picture 400 ms 288 tokens · 24 × 12 grid 720 × 360 pixels " +
			"Time for a picture 1.2 s mean of 2 Cache 2 pictures 3 MiB of 256 MiB Since the load 3 pictures 1,200 tokens · 2.4 s of work 1 cache hit · 0 failed " +
			"mmproj-F16.gguf · 1.0 GiB · idefics3 At most 300 tokens a picture. Pointing", "/models"},
		{"at work", func(s *vision.Stats) { s.Reading = 3 }, "Pictures Reading 3 pictures", "Reading the prompt:"},
		{"after a hit", func(s *vision.Stats) { s.Last.Cached, s.Last.Time = true, 0 }, "Last picture Cache hit 288 tokens", "Reading 3"},
		{"after a failure", func(s *vision.Stats) { s.Err = fault.New(fault.Runtime, "It broke.").Fix("Mend it.") }, "Failed CPU · 8 threads · 2.0 GiB It broke. Mend it.", "Ready"},
		{"fallen back", func(s *vision.Stats) { s.Fallback = "The card is full." }, "The card is full.", "It broke."},
		{"idle on a card", func(s *vision.Stats) {
			*s = vision.Stats{Enabled: true, OnGPU: true, Device: "Card A", Threads: 8, MaxTokens: vision.GPUTokens}
		}, "Starts with the next picture Card A Details Last picture None yet", "Pointing"},
		{"no vision", func(s *vision.Stats) { *s = vision.Stats{Why: "No."} }, "Expert cache", "Pictures"},
	} {
		f := busyFrame(1)
		f.Stats.Vision = usedEncoder()
		tc.change(&f.Stats.Vision)
		v.show(f, narrow)
		if got := textOf(v.Content); !strings.Contains(got, tc.want) || strings.Contains(got, tc.absent) {
			t.Errorf("%s: got %q, want %q without %q", tc.name, got, tc.want, tc.absent)
		}
	}
}
