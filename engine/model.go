package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"shale/engine/chat"
	"shale/engine/draft"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/sample"
	"shale/fault"
	"shale/units"
)

// model is a loaded model. Only the holder of the engine's turn touches runner's context and tokens.
type model struct {
	info     Model
	weights  *runner.Weights
	runner   *runner.Runner
	template *chat.Template
	sampling sample.Options       // as the file recommends
	tokens   []llama.Token        // what the context holds
	drafter  *draft.Drafter       // nil without drafts
	clock    func() time.Duration // fine enough to time one pass

	// alive ends when the model is about to be freed.
	alive  context.Context
	retire context.CancelFunc
	// vocabulary is held for reading by requests that tokenise outside their turn.
	vocabulary sync.RWMutex
}

func newModel() *model {
	m := &model{}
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
	source, _ := header.String(templateKey)
	m.template, err = chat.NewTemplate(source, v)
	return err
}

// prompt is a request's conversation as tokens.
type prompt struct {
	tokens   []llama.Token
	thinking bool // it ends inside a think block
}

// mostBytesPerToken is far past any real text's mean, so a longer prompt can be refused without tokenising it.
const mostBytesPerToken = 64

// encode renders and tokenises a conversation. It returns false if the model is gone.
func (m *model) encode(r Request) (p prompt, ok bool, err error) {
	m.vocabulary.RLock()
	defer m.vocabulary.RUnlock()
	if m.alive.Err() != nil {
		return p, false, nil
	}
	text, err := m.template.Render(r.Messages, r.Effort)
	if err != nil {
		return p, true, err
	}
	bytes := 0
	for _, part := range text.Parts {
		bytes += len(part)
	}
	if bytes > mostBytesPerToken*m.info.ContextTokens {
		return p, true, m.tooLong(units.Bytes(int64(bytes)) + " of text")
	}
	v := m.weights.Vocabulary
	p.thinking = text.Thinking
	for _, part := range text.Parts {
		p.tokens = v.Encode(p.tokens, part)
	}
	// Some templates write the opener themselves.
	if opener, needed := v.Opener(); needed && (len(p.tokens) == 0 || p.tokens[0] != opener) {
		p.tokens = slices.Insert(p.tokens, 0, opener)
	}
	switch {
	case len(p.tokens) == 0:
		err = fault.New(fault.Invalid, "The model's chat template made an empty prompt of these messages.").Fix("Send a message with some text.")
	case len(p.tokens) >= m.info.ContextTokens:
		err = m.tooLong(units.Count(len(p.tokens)) + " tokens")
	}
	return p, true, err
}

func (m *model) tooLong(size string) error {
	return fault.New(fault.TooLong, "The prompt is too long: it has %s, and the context holds %s tokens with the reply.", size, units.Count(m.info.ContextTokens)).
		Fix("Shorten it, start a new chat, or load the model with a larger --context.")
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
	if m.runner != nil {
		m.runner.Close()
	}
	if m.weights != nil {
		m.weights.Close()
	}
}
