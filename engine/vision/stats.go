// Package vision turns pictures into rows of embeddings for a language model. The encoder is a vision transformer,
// built as a ggml graph from an mmproj file. docs/images.md is the manual.
package vision

import "time"

// The default caps on one picture's tokens.
const (
	CPUTokens = 300
	GPUTokens = 1024
)

// Hint is what to tell a user whose cap is below GPUTokens.
const Hint = "Pointing at things in a picture needs 1,024 tokens for it."

// Stats is a snapshot of an encoder. For a model that takes no pictures, only Why is set.
type Stats struct {
	Enabled   bool
	Why       string // why not, with the remedy; whole sentences
	File      string // the mmproj file's path
	FileBytes int64
	Projector string // "qwen3vl_merger" or "idefics3"
	MaxTokens int    // the cap on one picture

	Up          bool   // the weights are loaded: they are on demand, and freed when idle
	OnGPU       bool   // where it runs, or will
	Device      string // "CPU", or the card's name
	Threads     int    // on the CPU
	MemoryBytes int64  // weights and scratch space on the device, while Up
	Fallback    string // why it runs on the CPU although a card was chosen; a whole sentence, or empty
	Reading     int    // pictures that wait or are being encoded now

	CacheImages      int
	CacheBytes       int64
	CacheBudgetBytes int64

	Last  Reading         // Tokens is 0 before the first picture
	Times []time.Duration // of the latest encodes, oldest first
	Err   error           // why the latest encode failed; nil again after one succeeds
	Totals
}

// Reading describes one picture's way through the encoder.
type Reading struct {
	At            time.Time
	Width, Height int // of the picture as it came, in pixels
	Columns, Rows int // the grid of tokens
	Tokens        int
	Cached        bool          // it was not encoded again
	Time          time.Duration // 0 if Cached
}

// Totals count from the model's load.
type Totals struct {
	Images      int64 // cache hits included
	ImageTokens int64
	CacheHits   int64
	Failures    int64 // a card's failure counts, even if the CPU then took over
	Starts      int64
	Stops       int64
	EncodeTime  time.Duration
}
