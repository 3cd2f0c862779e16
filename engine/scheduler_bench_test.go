package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/internal/options"
	"shale/internal/units"
)

func loadStarter(b *testing.B, config Config, slots int) *Model {
	config.FreeRAM = func() (int64, error) { return 64 * units.GiB, nil }
	files := Files{ID: "starter", Runtime: enginetest.Runtime(b), Model: enginetest.Starter(b)}
	o := options.Engine{ContextTokens: 4096, Parallel: slots, CacheBytes: units.Size(numberFromEnv(b, "SHALE_TEST_CACHE_MIB")) * units.MiB}
	e, err := Open(b.Context(), config, files, o)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(e.Close)
	b.Log(e.Stats().Model.Placement)
	b.ReportMetric(0, "ns/op")
	return e
}

// BenchmarkSlots compares four replies together with the same one after the other. Run it with -benchtime 1x.
func BenchmarkSlots(b *testing.B) {
	e, tokens := loadStarter(b, Config{}, 4), cmp.Or(numberFromEnv(b, "SHALE_TEST_TOKENS"), 128)
	rate := func(together bool) float64 {
		began := time.Now()
		var written atomic.Int64
		var all sync.WaitGroup
		for _, topic := range []string{"rivers", "printing", "glass", "trade"} {
			all.Go(func() {
				got, err := e.Generate(b.Context(), greedyRequest("Write a long essay on "+topic+".", tokens), nil)
				if err != nil {
					b.Error(err)
				}
				written.Add(int64(got.ReplyTokens))
			})
			if !together {
				all.Wait()
			}
		}
		all.Wait()
		return float64(written.Load()) / time.Since(began).Seconds()
	}
	rate(true) // compiles the card's kernels
	var ratios []float64
	for range 3 {
		apart, together := rate(false), rate(true)
		b.Logf("%.1f tokens a second together, %.1f apart", together, apart)
		ratios = append(ratios, together/apart)
	}
	b.ReportMetric(slices.Sorted(slices.Values(ratios))[1], "together-ratio")
}

// BenchmarkPromptCache compares the time to read a long conversation's next turn with a cold read. Run it with
// -benchtime 1x.
func BenchmarkPromptCache(b *testing.B) {
	config := Config{Prompts: NewPrompts(b.TempDir(), 0, 0)}
	e := loadStarter(b, config, 1)
	reload := func() {
		e.Close()
		e = loadStarter(b, config, 1)
	}
	read := func(topic, question string) Result {
		r := greedyRequest(question, 1)
		r.Messages = slices.Insert(r.Messages, 0, chat.Message{Role: chat.System, Text: topic + strings.Repeat(draftEditTask, 8)})
		got, err := e.Generate(b.Context(), r, nil)
		if err != nil {
			b.Fatal(err)
		}
		b.Logf("%d of %d tokens from %q in %s", got.CachedTokens, got.PromptTokens, got.Reuse, got.PrefillTime)
		return got
	}
	read("Warm. ", "Ready?") // compiles the card's kernels
	cold := read("Orders. ", "What does it do?")
	for i, between := range []func(){func() { read("Other. ", "Ready?") }, reload} {
		between()
		got := read("Orders. ", fmt.Sprintf("What does line %d do?", i+1))
		b.ReportMetric(cold.PrefillTime.Seconds()/got.PrefillTime.Seconds(), string(got.Reuse)+"-ratio")
	}
}
