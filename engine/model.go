package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shale/engine/chat"
	"shale/engine/document"
	"shale/engine/embed"
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/grammar"
	"shale/engine/modelfile"
	"shale/engine/prefix"
	"shale/engine/runner"
	"shale/engine/sample"
	"shale/engine/sched"
)

// Model is a loaded model. Its methods are safe for concurrent use. Only its scheduler's goroutine drives the runner.
type Model struct {
	config    Config
	info      Info                 // as it was at the load
	shown     atomic.Pointer[Info] // with the caches' present sizes
	files     modelfile.Set        // as they were before the load
	stallTime time.Duration

	weights *runner.Weights
	runner  *runner.Runner
	sched   *sched.Scheduler
	cache   *prefix.Cache
	resizer *resizer

	template  *chat.Template
	limiter   promptLimiter
	documents document.Memo
	rules     normalizer
	sampling  sample.Options             // as the file recommends
	pieces    func() *grammar.Vocabulary // read for the first grammar
	encoder   *encoder                   // nil without vision
	embedder  *embed.Embedder            // nil unless it is an embedding model, which has no template

	// alive ends when the model is about to be freed.
	alive  context.Context
	retire context.CancelFunc
	// vocabulary is held for reading by requests that tokenise, so that it is not freed under them.
	vocabulary sync.RWMutex
	changed    chan struct{}

	mu      sync.Mutex // guards the fields below, and what replies show of themselves; never held over a call that can wait
	replies []*Reply   // those that wait or run
	running []*Reply   // oldest first
	outage  error      // why it cannot answer now
	lost    error      // why it never will again
}

func newModel(config Config, files modelfile.Set) *Model {
	m := &Model{config: config, files: files, limiter: newPromptLimiter(), changed: make(chan struct{}, 1)}
	m.pieces = sync.OnceValue(func() *grammar.Vocabulary { return orderPieces(m.weights.Vocabulary, m.rules.MoreEnds) })
	m.alive, m.retire = context.WithCancel(context.Background())
	return m
}

const templateKey = "tokenizer.chat_template"

// readHeader takes the chat template and the sampling defaults from the model's file.
func (m *Model) readHeader(header *gguf.Model) (err error) {
	float := func(key string) *float64 {
		if v, ok := header.Float("general.sampling." + key); ok {
			return &v
		}
		return nil
	}
	m.sampling = sample.Options{Temperature: float("temp"), TopP: float("top_p"), MinP: float("min_p"), RepeatPenalty: float("penalty_repeat")}
	if k, ok := header.Int("general.sampling.top_k"); ok {
		m.sampling.TopK = new(int(max(k, 0)))
	}
	if m.sampling.Validate() != nil {
		m.sampling = sample.Options{}
	}
	var v chat.Vocabulary
	v.BOS, v.EOS, v.Markers = m.weights.Vocabulary.Markers()
	if m.rules, err = newNormalizer(header.TextRules(), v.Markers); err != nil {
		return fmt.Errorf("reading the tokenizer's markers: %w", err)
	}
	source, _ := header.String(templateKey)
	m.template, err = chat.NewTemplate(source, v)
	return err
}

// Info describes the model and where it is.
func (m *Model) Info() Info {
	info := *m.shown.Load()
	info.Notes = slices.Clone(info.Notes)
	info.Devices = slices.Clone(info.Devices)
	return info
}

// Stats returns a snapshot. It waits for neither the model nor the disk, also after Close.
func (m *Model) Stats() Stats {
	s := Stats{State: Ready, Model: m.Info(), Files: m.files, Experts: m.experts(), KV: m.kvUse(), Vision: m.encoder.stats(), Prompts: m.promptStats()}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.Outage = m.outage
	if s.Outage == nil && m.sched.Late() {
		s.Outage = errLate(m.stallTime)
	}
	s.Queued = len(m.replies) - len(m.running)
	for _, r := range m.running {
		s.Running = append(s.Running, r.status)
	}
	if len(s.Running) > 0 {
		s.State = Working
		s.Active = s.Running[0].Usage
	}
	return s
}

func (m *Model) experts() Experts {
	if m.runner.Tier == nil {
		return Experts{}
	}
	s := m.runner.Tier.Stats()
	return Experts{Slots: s.Slots, Filled: s.Filled, Hits: s.Hits, Copied: s.Copied, Computed: s.Computed, Layers: s.Layers, PerLayer: s.Experts}
}

func (m *Model) kvUse() KVUse {
	extent := m.runner.Extent()
	kv := KVUse{Tokens: extent.Tokens}
	if len(m.info.Devices) > 0 {
		kv.Place = extent.KV
	}
	if m.runner.Tier != nil {
		s := m.runner.Tier.Stats()
		kv.Reads = s.KVReads
		kv.Hits = s.KVHits
	}
	return kv
}

func (m *Model) promptStats() PromptCache {
	c, budget := m.cache.Stats(), m.cache.Budget()
	return PromptCache{
		Conversations: c.Conversations, RAMBytes: c.RAMBytes, RAMBudgetBytes: budget.RAMBytes, DiskBytes: c.DiskBytes,
		DiskBudgetBytes: budget.DiskBytes, Parks: c.Parks, Restores: c.Restores, Evictions: c.Evictions, Dropped: c.Dropped,
	}
}

// Heat returns the expert tier's map, or the zero Heat if the model does not use the tier.
func (m *Model) Heat() Heat {
	if m.runner.Tier == nil {
		return Heat{}
	}
	x := m.experts()
	routes, resident := m.runner.Tier.Heat()
	return Heat{Layers: x.Layers, PerLayer: x.PerLayer, Routes: routes, Resident: resident}
}

// Inspect calls f with the model's runner, between two passes.
func (m *Model) Inspect(ctx context.Context, f func(*runner.Runner)) error {
	return m.sched.Do(ctx, func() { f(m.runner) })
}

// Close ends the model's requests and frees its memory. It returns when the prompt cache is on the disk, or at once if
// the model has stalled. It may be called more than once.
func (m *Model) Close() {
	m.retire()
	select {
	case <-m.sched.Done():
	case <-m.sched.Stalled():
	}
	debug.FreeOSMemory()
}

// free gives back whatever was loaded.
func (m *Model) free() {
	m.retire()
	m.vocabulary.Lock()
	defer m.vocabulary.Unlock()
	m.encoder.close()
	if m.runner != nil {
		m.runner.Close()
	}
	if m.weights != nil {
		m.weights.Close()
	}
	ggml.TrimHeap()
}
