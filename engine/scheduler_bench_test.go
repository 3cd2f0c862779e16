package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/internal/options"
	"shale/internal/units"
)

func loadStarter(b *testing.B, config Config, slots int) *Engine {
	config.FreeRAM = func() (int64, error) { return 64 * units.GiB, nil }
	e, files := New(config), Files{ID: "starter", Runtime: enginetest.Runtime(b), Model: enginetest.Starter(b)}
	b.Cleanup(e.Close)
	o := options.Engine{ContextTokens: 4096, Parallel: slots, CacheBytes: units.Size(numberFromEnv(b, "SHALE_TEST_CACHE_MIB")) * units.MiB}
	fetch := func(context.Context, func(Progress)) (Files, error) { return files, nil }
	if err := e.Load(b.Context(), Source{ID: files.ID, Fetch: fetch}, o); err != nil {
		b.Fatal(err)
	}
	b.Log(e.Stats().Model.Placement)
	b.ReportMetric(0, "ns/op")
	return e
}

// BenchmarkSlots compares four replies together with the same one after the other. Run it with -benchtime 1x.
func BenchmarkSlots(b *testing.B) {
	e, tokens := loadStarter(b, Config{}, 4), cmp.Or(numberFromEnv(b, "SHALE_TEST_TOKENS"), 128)
	rate := func(together bool) float64 {
		began, before := time.Now(), e.Stats().Totals.ReplyTokens
		var all sync.WaitGroup
		for _, topic := range []string{"rivers", "printing", "glass", "trade"} {
			all.Go(func() {
				if _, err := e.Generate(b.Context(), greedyRequest("Write a long essay on "+topic+".", tokens), nil); err != nil {
					b.Error(err)
				}
			})
			if !together {
				all.Wait()
			}
		}
		all.Wait()
		return float64(e.Stats().Totals.ReplyTokens-before) / time.Since(began).Seconds()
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
	e := loadStarter(b, Config{PromptDir: b.TempDir()}, 1)
	read := func(topic, question string) Result {
		r := greedyRequest(question, 1)
		r.Messages = slices.Insert(r.Messages, 0, chat.Message{Role: chat.System, Text: topic + strings.Repeat(draftEditTask, 8)})
		got, err := e.Generate(b.Context(), r, nil)
		if err != nil {
			b.Fatal(err)
		}
		b.Logf("%d of %d tokens from %q in %s", got.CachedTokens, got.PromptTokens, got.Reuse, got.ReadTime)
		return got
	}
	read("Warm. ", "Ready?") // compiles the card's kernels
	cold := read("Orders. ", "What does it do?")
	for i, between := range []func(){func() { read("Other. ", "Ready?") }, func() { _ = e.Rest() }} {
		between()
		got := read("Orders. ", fmt.Sprintf("What does line %d do?", i+1))
		b.ReportMetric(cold.ReadTime.Seconds()/got.ReadTime.Seconds(), string(got.Reuse)+"-ratio")
	}
}
