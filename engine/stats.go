package engine

import (
	"time"

	"shale/engine/modelfile"
	"shale/engine/plan"
	"shale/engine/sched"
)

// State is what a model is doing.
type State string

// The states of a model.
const (
	Unloaded State = "unloaded"
	Loading  State = "loading"
	Ready    State = "ready"
	Working  State = "working"
	Failed   State = "fault" // the last load failed and left no model; Stats.Err says why
)

// Stats is a snapshot of one model, as every front end shows it. The caller owns it.
type Stats struct {
	State   State
	Model   Info          // only ID is set until a load has ended; empty when Unloaded, unless Suspended
	Files   modelfile.Set // those of Model as they were at its load, while it loads or is loaded
	Outage  error         // why Model cannot answer for now; it will again by itself
	Queued  int           // requests that wait behind the running ones
	Active  Usage         // the oldest running request, when State is Working
	Running []Running     // oldest first
	Prompts PromptCache
	Vision  VisionStats
	Experts Experts
	KV      KVUse

	// A Model knows nothing of the rest, which the pool of models adds.

	Progress  Progress // set when State is Loading
	Suspended bool     // State is Unloaded or Failed, and the next request loads Model again
	Err       error    // why the last load failed; the model before it, if there was one, goes on
	Totals    Totals   // of all models
	History   []Record // the latest requests to any model, newest first
	Others    []Stats  // the other models that are loaded or loading, without Totals and History
}

// KVUse describes a loaded model's KV as it is now.
type KVUse struct {
	Tokens int          // that it has memory for; a context that grows has fewer than its window until they are needed
	Place  plan.KVPlace // empty on the CPU
	// Since the load: the cells of a streamed KV that attention has read for replies, and those of them that were on the card.
	Reads, Hits int64
}

// HitRate is the share of a streamed KV's reads that the card served. It is not known before the first.
func (kv KVUse) HitRate() (share float64, known bool) {
	if kv.Reads == 0 {
		return 0, false
	}
	return float64(kv.Hits) / float64(kv.Reads), true
}

// Loaded reports whether the model is ready for requests.
func (s Stats) Loaded() bool { return s.State == Ready || s.State == Working }

// All lists the model and the Others.
func (s Stats) All() []Stats { return append([]Stats{s}, s.Others...) }

// Of returns the one of All whose model has that name.
func (s Stats) Of(name string) (Stats, bool) {
	for _, m := range s.All() {
		if m.Model.ID == name {
			return m, true
		}
	}
	return Stats{State: Unloaded}, false
}

// TakesPictures reports whether Model has a picture encoder. Unlike Vision.Enabled, that holds while it is suspended.
func (s Stats) TakesPictures() bool { return s.Vision.Enabled || s.Model.TakesPictures }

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

// Running is a request that holds a slot.
type Running struct {
	ID        int64
	Slot      int // from 0 to Model.Parallel-1
	Began     time.Time
	Client    string
	Phase     sched.Phase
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

// Totals count all requests since Shale started.
type Totals struct {
	Requests       int64
	Failures       int64
	PromptTokens   int64
	CachedTokens   int64
	ReplyTokens    int64
	PrefillTime    time.Duration
	ReplyTime      time.Duration
	DraftTokens    int64
	AcceptedTokens int64
}

// Add counts a request that has ended.
func (t *Totals) Add(r Record) {
	t.Requests++
	if r.Finish == FinishFailed {
		t.Failures++
	}
	t.PromptTokens += int64(r.PrefilledTokens)
	t.CachedTokens += int64(r.CachedTokens)
	t.ReplyTokens += int64(r.ReplyTokens)
	t.DraftTokens += int64(r.DraftTokens)
	t.AcceptedTokens += int64(r.AcceptedTokens)
	t.PrefillTime += r.PrefillTime
	t.ReplyTime += r.ReplyTime
}

// Record is a finished request, without its text.
type Record struct {
	ID        int64 // counts the requests from 1
	Began     time.Time
	Client    string
	Finish    Finish
	QueueTime time.Duration
	Usage
}
