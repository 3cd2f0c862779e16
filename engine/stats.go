package engine

import "time"

// State is what the engine is doing.
type State string

// The engine's states.
const (
	Unloaded State = "unloaded"
	Loading  State = "loading"
	Ready    State = "ready"
	Working  State = "working"
	Failed   State = "fault" // the last load failed and left no model; Stats.Err says why
)

// Progress is how far a long step of a load has come.
type Progress struct {
	Step       string // such as "Downloading model.safetensors"
	DoneBytes  int64
	TotalBytes int64 // 0 when the step's size is unknown
}

// Stats is a snapshot of the engine. The caller owns it.
type Stats struct {
	State    State
	Err      error    // why the last load failed; the model before it, if it was still loaded, goes on
	Progress Progress // set when State is Loading
	Model    Model    // only ID is set until the load has ended; empty when Unloaded
	Queued   int      // requests that wait behind the running one
	Active   Usage    // the running request, when State is Working
	Experts  Experts
	Totals   Totals
	History  []Record // the latest requests, newest first
}

// Totals count all requests since the engine started.
type Totals struct {
	Requests     int64
	Failures     int64
	PromptTokens int64
	CachedTokens int64
	ReplyTokens  int64
	ReadTime     time.Duration
	ReplyTime    time.Duration
}

// Record is a finished request, without its text.
type Record struct {
	Began     time.Time
	Client    string
	Finish    Finish
	QueueTime time.Duration
	Usage
}
