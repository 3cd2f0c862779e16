package engine

import (
	"time"

	"shale/engine/modelfile"
)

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
	Err      error         // why the last load failed; the model before it, if it was still loaded, goes on
	Outage   error         // why Model cannot answer for now; it will again by itself
	Progress Progress      // set when State is Loading
	Model    Info          // only ID is set until the load has ended; empty when Unloaded, unless Resting
	Files    modelfile.Set // those of Model as they were at its load, while it loads or is loaded
	Resting  bool          // State is Unloaded or Failed, and the next request loads Model again
	Queued   int           // requests that wait behind the running ones
	Active   Usage         // the oldest running request, when State is Working
	Running  []Running     // oldest first
	Prompts  PromptCache
	Vision   VisionStats
	Experts  Experts
	Totals   Totals
	History  []Record // the latest requests, newest first

	restingSees bool
}

// TakesPictures reports whether Model has an image encoder. Unlike Vision.Enabled, that holds while it rests.
func (s Stats) TakesPictures() bool { return s.Vision.Enabled || s.restingSees }

// Trouble is what keeps requests from being answered, or nil. Having no model by the user's choice is no trouble.
func (s Stats) Trouble() error {
	if s.Outage == nil && s.State == Failed {
		return s.Err
	}
	return s.Outage
}

// Shown is the state for a light or a badge, in which an outage looks like any other fault.
func (s Stats) Shown() State {
	if s.Outage != nil {
		return Failed
	}
	return s.State
}

// Phase is what a running request is doing.
type Phase string

// The phases of a request.
const (
	PhaseEncoding Phase = "encoding"
	PhaseReading  Phase = "reading"
	PhaseWriting  Phase = "writing"
)

// Running is a request that holds a slot.
type Running struct {
	ID        int64
	Slot      int // from 0 to Model.Parallel-1
	Began     time.Time
	Client    string
	Phase     Phase
	MaxTokens int // the most that its reply can have
	Usage
}

// PromptCache describes the conversations that are kept outside the context. The counts are since the load.
type PromptCache struct {
	Conversations   int // in RAM or on disk
	RAMBytes        int64
	RAMBudgetBytes  int64
	DiskBytes       int64
	DiskBudgetBytes int64
	Parks           int64 // conversations copied out of the context
	Restores        int64 // and back into it
	Evictions       int64 // given up for lack of room
	Dropped         int64 // files that were damaged or foreign
}

// Totals count all requests since the engine started.
type Totals struct {
	Requests       int64
	Failures       int64
	PromptTokens   int64
	CachedTokens   int64
	ReplyTokens    int64
	ReadTime       time.Duration
	ReplyTime      time.Duration
	DraftTokens    int64
	AcceptedTokens int64
}

// Record is a finished request, without its text.
type Record struct {
	ID        int64 // counts the engine's requests from 1
	Began     time.Time
	Client    string
	Finish    Finish
	QueueTime time.Duration
	Usage
}
