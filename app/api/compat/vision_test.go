package compat

import (
	"regexp"
	"testing"
	"time"

	"shale/engine"
	"shale/engine/sched"
	"shale/engine/vision"
)

// seeing has encoded one picture, and is encoding two more.
func seeing() *fake {
	f := working(busyCard())
	f.stats.Running[0].Phase = sched.Encoding
	f.stats.Vision = vision.Stats{
		Enabled: true, File: "/home/someone/mmproj.gguf", MaxTokens: 300, Up: true, Device: "CPU", Threads: 8, Reading: 2, CacheImages: 1,
		Last: vision.Reading{Columns: 4, Rows: 3, Tokens: 12, Time: time.Second / 4}, Times: []time.Duration{time.Second / 4},
		Totals: vision.Totals{Images: 3, ImageTokens: 36, Failures: 2, EncodeTime: time.Second / 4},
	}
	f.finish(engine.Record{Usage: engine.Usage{Pictures: 3, PictureTokens: 36, EncodeTime: time.Second / 4}})
	return f
}

func TestVision(t *testing.T) {
	f := seeing()
	r := New(f, "")
	wantFields(t, r, "/metrics", map[string]string{
		"encoding_images": "2", "live.encoding_images": "2", "live.phase": `"reading 2 pictures"`, "live.state": `"reading"`,
		"engine.images": "true", "vision.mmproj": `"mmproj.gguf"`, "vision.last.columns": "4", "vision.encode_ms_history": "[250]",
		"requests.0.images": "3", "requests.0.image_tokens": "36", "requests.0.encode_ms": "250", "requests.1.images": "0",
	})
	wantFields(t, r, "/props", map[string]string{"modalities.vision": "true"})
	wantSamples(t, r, "strata:vision_images_total 3", "strata:vision_image_tokens_total 36", "strata:vision_encode_seconds_total 0.25",
		"strata:vision_encode_failures_total 2", "strata:vision_cache_images 1", "strata:vision_encoder_up 1", "strata:vision_encode_ms_last 250")

	f.stats.Vision.Last = vision.Reading{Tokens: 12, Cached: true}
	if got := regexp.MustCompile(`.*encode_ms_last.*`).FindString(scrape(r)); got != "" {
		t.Errorf("after a cache hit: got %s, want no sample", got)
	}
}

func TestAModelWithoutVisionHasNoneOfItsMetrics(t *testing.T) {
	r := New(working(), "")
	if got := regexp.MustCompile(`vision|encod|image_`).FindString(scrape(r) + get(r, "/metrics", "").Body.String()); got != "" {
		t.Errorf("got a name with %q", got)
	}
}
