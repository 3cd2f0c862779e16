package compat

import (
	"path/filepath"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// visionFacts describes the image encoder. Its counts run from the model's load.
type visionFacts struct {
	EncoderUp        bool         `json:"encoder_up"`
	Device           text         `json:"device"`
	Threads          count        `json:"threads"`
	MemoryBytes      int64        `json:"memory_bytes"`
	Fallback         text         `json:"fallback"`
	Error            text         `json:"error"`
	MMProj           text         `json:"mmproj"`
	Projector        text         `json:"projector"`
	MaxTokens        int          `json:"max_tokens"`
	Images           int64        `json:"images"`
	ImageTokens      int64        `json:"image_tokens"`
	EncodeSeconds    float64      `json:"encode_seconds"`
	EncodeFailures   int64        `json:"encode_failures"`
	Starts           int64        `json:"starts"`
	Stops            int64        `json:"stops"`
	CacheHits        int64        `json:"cache_hits"`
	CacheImages      int          `json:"cache_images"`
	CacheBytes       int64        `json:"cache_bytes"`
	CacheBudgetBytes int64        `json:"cache_budget_bytes"`
	EncodeMSLast     amount       `json:"encode_ms_last"`
	EncodeMSHistory  []float64    `json:"encode_ms_history"`
	Last             *lastPicture `json:"last"`
}

type lastPicture struct {
	Time    float64 `json:"time"`
	Width   int     `json:"width"`
	Height  int     `json:"height"`
	Columns int     `json:"columns"`
	Rows    int     `json:"rows"`
	Tokens  int     `json:"tokens"`
	Cached  bool    `json:"cached"`
}

// newVision returns nil for a model that takes no pictures.
func newVision(v engine.VisionStats) *visionFacts {
	if !v.Enabled {
		return nil
	}
	_, file := filepath.Split(v.File) // the user's folders are not for API clients
	facts := &visionFacts{
		EncoderUp: v.Up, Device: set(v.Device), Threads: when(!v.OnGPU, v.Threads), MemoryBytes: v.MemoryBytes,
		Fallback: set(v.Fallback), Error: errorText(v.Err), MMProj: set(file), Projector: set(v.Projector), MaxTokens: v.MaxTokens,
		Images: v.Images, ImageTokens: v.ImageTokens, EncodeSeconds: v.EncodeTime.Seconds(), EncodeFailures: v.Failures,
		Starts: v.Starts, Stops: v.Stops,
		CacheHits: v.CacheHits, CacheImages: v.CacheImages, CacheBytes: v.CacheBytes, CacheBudgetBytes: v.CacheBudgetBytes,
		EncodeMSHistory: each(v.Times, wire.Milliseconds),
	}
	if l := v.Last; l.Tokens > 0 {
		facts.EncodeMSLast = when(!l.Cached, wire.Milliseconds(l.Time))
		facts.Last = &lastPicture{unixSeconds(l.At), l.Width, l.Height, l.Columns, l.Rows, l.Tokens, l.Cached}
	}
	return facts
}

func (s *samples) addVision(v *visionFacts) {
	if v == nil {
		return
	}
	s.add("strata:vision_images_total", "Pictures in requests, cached ones included.", exactly(v.Images))
	s.add("strata:vision_image_tokens_total", "Tokens of those pictures.", exactly(v.ImageTokens))
	s.add("strata:vision_encode_seconds_total", "Time spent encoding pictures.", exactly(v.EncodeSeconds))
	s.add("strata:vision_encode_failures_total", "Encodes that failed.", exactly(v.EncodeFailures))
	s.add("strata:vision_cache_images", "Encoded pictures in the cache.", exactly(v.CacheImages))
	s.add("strata:vision_encoder_up", "1 while the encoder's weights are loaded.", flag(v.EncoderUp))
	s.add("strata:vision_encode_ms_last", "Milliseconds that the last picture took, unless it was cached.", v.EncodeMSLast)
}
