package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shale/engine/chat"
	"shale/engine/document"
	"shale/engine/draft"
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/grammar"
	"shale/engine/modelfile"
	"shale/engine/runner"
	"shale/engine/sample"
	"shale/internal/options"
)

// model is a loaded model. Once it has a scheduler, only that one's goroutine drives the runner and the drafter.
type model struct {
	info      Info
	weights   *runner.Weights
	runner    *runner.Runner
	template  *chat.Template
	lanes     lanes
	documents document.Memo
	rules     normalizer
	sampling  sample.Options             // as the file recommends
	pieces    func() *grammar.Vocabulary // read for the first grammar
	eyes      *eyes                      // nil without vision
	drafter   *draft.Drafter             // nil without drafts
	clock     func() time.Duration       // fine enough to time one pass

	files       Files
	options     options.Engine
	noted       modelfile.Set          // the files as they were before the load
	overwritten atomic.Pointer[Outage] // set for good once one of them has been
	scheduler   *scheduler
	mapped      bool  // its experts are read from their file, and need what RAM there is for its pages
	answered    bool  // it has read a prompt
	outage      error // why it cannot answer now; the engine's lock guards it

	// alive ends when the model is about to be freed.
	alive  context.Context
	retire context.CancelFunc
	// vocabulary is held for reading by requests that tokenise.
	vocabulary sync.RWMutex
}

func newModel() *model {
	m := &model{lanes: newLanes()}
	m.pieces = sync.OnceValue(func() *grammar.Vocabulary { return orderPieces(m.weights.Vocabulary, m.rules.MoreEnds) })
	m.alive, m.retire = context.WithCancel(context.Background())
	return m
}

const templateKey = "tokenizer.chat_template"

// readHeader takes the chat template and the sampling defaults from the model's file.
func (m *model) readHeader(header *gguf.Model) (err error) {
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

func (m *model) experts() Experts {
	if m.runner.Tier == nil {
		return Experts{}
	}
	s := m.runner.Tier.Stats()
	return Experts{Slots: s.Slots, Filled: s.Filled, Hits: s.Hits, Copied: s.Copied, Computed: s.Computed, Layers: s.Layers, PerLayer: s.Experts}
}

// close frees whatever was loaded.
func (m *model) close() {
	m.retire()
	m.vocabulary.Lock()
	defer m.vocabulary.Unlock()
	m.eyes.close()
	if m.runner != nil {
		m.runner.Close()
	}
	if m.weights != nil {
		m.weights.Close()
	}
	ggml.TrimHeap()
}
