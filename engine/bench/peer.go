package bench

import (
	"context"
	"errors"
	"slices"
	"time"

	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/sample"
	"shale/internal/fault"
	"shale/internal/options"
)

// decodeChunk gives the peer's cache all the room that it can have.
const decodeChunk = 64

// peer is stock llama.cpp, on the weights that Shale has loaded, without drafts.
type peer struct {
	*bench
	budgets       []int64 // by card: what Shale holds there
	contextTokens int
	// best has the setting that won each test in the first round. Later rounds run only that, and the whole model.
	best  map[string]setting
	whole *runner.Weights // the model loaded a second time, all on the card; nil if it does not fit
}

// setting is one way to run the peer.
type setting struct {
	strategy plan.Strategy
	chunk    int
}

func (s setting) name() string {
	return map[plan.Strategy]string{plan.LlamaCache: peerCache, plan.ExpertsOnCPU: peerCPU, plan.Whole: peerWhole}[s.strategy]
}

// newPeer returns nil if Shale runs the model as llama.cpp would.
func (b *bench) newPeer(shale *runner.Runner) *peer {
	if shale.Tier == nil {
		b.report.note("This model does not use the expert tier here, so Shale runs it just as llama.cpp does. " +
			"To compare the two on a mixture-of-experts model, give --slots or a smaller --vram.")
		return nil
	}
	p := &peer{bench: b, contextTokens: max(shale.Extent().Tokens, b.shallowTokens()), best: map[string]setting{}}
	for card := range shale.Tier {
		p.budgets = append(p.budgets, shale.Memory(card).Total())
	}
	return p
}

// test measures the peer in an empty conversation.
type test struct {
	name          string
	settings      []setting // the likeliest to win first, within each strategy
	unit          string
	contextTokens int // if it needs more than the others
	run           func(context.Context, conversation, setting) (float64, error)
}

func (p *peer) tests() (tests []test) {
	both := func(chunks ...int) (settings []setting) {
		for _, strategy := range []plan.Strategy{plan.LlamaCache, plan.ExpertsOnCPU} {
			for _, chunk := range chunks {
				settings = append(settings, setting{strategy, chunk})
			}
		}
		return settings
	}
	if p.Tokens > 0 {
		tests = append(tests, test{name: decodeTest, settings: both(decodeChunk), run: p.timeDecode})
	}
	for _, tokens := range p.PromptTokens {
		settings := both(max(tokens+1, decodeChunk))
		if tokens > shortPrompt {
			settings = both(p.chunks(tokens)...)
		}
		tests = append(tests, test{name: promptTest(tokens), settings: settings, run: func(ctx context.Context, c conversation, _ setting) (float64, error) {
			return p.timePrompt(ctx, c, tokens)
		}})
	}
	if p.Agent { // without a cache its replies take three times as long
		settings := slices.DeleteFunc(both(p.chunks(agentPrompt)...), func(s setting) bool { return s.strategy != plan.LlamaCache })
		tests = append(tests, test{name: agentTest, settings: settings, unit: inSeconds, run: func(ctx context.Context, c conversation, _ setting) (float64, error) {
			return timeAgent(ctx, c)
		}})
	}
	return append(tests, p.depthTests(both)...)
}

// chunks are the distinct chunk sizes for a long prompt, the largest first.
func (p *peer) chunks(promptTokens int) (chunks []int) {
	for _, chunk := range p.Chunks {
		chunks = append(chunks, min(chunk, promptTokens))
	}
	slices.Sort(chunks)
	slices.Reverse(chunks)
	return slices.Compact(chunks)
}

func (p *peer) timeDecode(ctx context.Context, c conversation, s setting) (float64, error) {
	return p.timeDecodeAfter(ctx, c, s, openingTokens)
}

func (p *peer) timeDecodeAfter(ctx context.Context, c conversation, s setting, promptTokens int) (float64, error) {
	warm, tokens := p.warmTokens(), p.Tokens+1
	if s.strategy == plan.ExpertsOnCPU { // it has no cache to fill, and is slow and steady enough for a shorter run
		warm, tokens = 4, p.Tokens/8+2
	}
	if _, err := c.turn(ctx, promptTokens, warm); err != nil {
		return 0, err
	}
	t, err := c.turn(ctx, 1, tokens)
	return t.replyRate(tokens), err
}

func (p *peer) timePrompt(ctx context.Context, c conversation, tokens int) (float64, error) {
	if tokens > shortPrompt {
		t, err := c.turn(ctx, tokens, 1)
		return float64(tokens) / t.prompt.Seconds(), err
	}
	if err := p.warm(ctx, c); err != nil {
		return 0, err
	}
	return timeShortPrompts(ctx, c, tokens)
}

// measure gives the peer one round of every test.
func (p *peer) measure(ctx context.Context, round int) error {
	if round == 0 {
		if err := p.loadWhole(ctx); err != nil {
			return err
		}
	}
	for _, t := range p.tests() {
		if err := p.measureBest(ctx, t, round); err != nil {
			return err
		}
		if p.whole == nil {
			continue
		}
		if _, err := p.try(ctx, t, setting{plan.Whole, t.settings[0].chunk}, round); err != nil {
			return err
		}
	}
	return nil
}

// measureBest searches in the first round: each strategy takes ever shorter chunks for as long as that gains.
func (p *peer) measureBest(ctx context.Context, t test, round int) error {
	if best, known := p.best[t.name]; known {
		_, err := p.try(ctx, t, best, round)
		return err
	}
	var bestSpeed float64
	speeds := map[plan.Strategy]float64{}
	done := map[plan.Strategy]bool{}
	for _, s := range t.settings {
		if done[s.strategy] {
			continue
		}
		speed, err := p.try(ctx, t, s, round)
		if err != nil {
			return err
		}
		done[s.strategy] = speed < speeds[s.strategy]
		speeds[s.strategy] = speed
		if speed > bestSpeed {
			bestSpeed = speed
			p.best[t.name] = s
		}
	}
	return nil
}

// try runs a test, and returns a figure that is larger for a better result. It is 0 if the setting does not fit.
func (p *peer) try(ctx context.Context, t test, s setting, round int) (float64, error) {
	r, err := p.start(ctx, s, max(p.contextTokens, t.contextTokens))
	if r == nil {
		return 0, err
	}
	defer r.Close()
	c := &peerConversation{
		runner: r, text: p.text, clock: p.lib.Clock, start: p.text.start(round),
		sampler: sample.New(sample.Defaults(p.header.Architecture(), true, sample.Options{}), sample.Options{}),
	}
	// A new context's first pass sets up what Shale's warm-up does.
	if err := r.Read(p.text.tokens(0, 2), 1); err != nil {
		return 0, err
	}
	r.Clear()
	value, err := t.run(ctx, c, s)
	if err != nil {
		return 0, err
	}
	chunk := s.chunk
	if chunk <= shortPrompt+1 {
		chunk = 0
	}
	row := p.report.add(t.name, s.name(), chunk, value)
	if t.unit != inSeconds {
		return value, nil
	}
	row.Unit = inSeconds
	return 1 / value, nil
}

// start creates a runner within the budget: a larger chunk's compute buffer comes out of the cache. It returns nil if
// the setting does not fit.
func (p *peer) start(ctx context.Context, s setting, contextTokens int) (*runner.Runner, error) {
	weights := p.weights
	if s.strategy == plan.Whole {
		weights = p.whole
	}
	stock := plan.Plan{Strategy: s.strategy, Layers: p.plan.Layers, ContextTokens: contextTokens, ChunkTokens: s.chunk, Int8KV: p.plan.Int8KV, KVInRAM: p.plan.KVInRAM}
	for i, part := range p.plan.Parts {
		stock.Parts = append(stock.Parts, plan.Part{Card: part.Card, BudgetBytes: p.budgets[i]})
	}
	r, err := weights.Start(ctx, stock, runner.Options{Threads: p.Load.Threads})
	switch {
	case errors.Is(err, fault.TooLarge) || errors.Is(err, fault.Unsupported):
		return nil, nil
	case err != nil:
		return nil, err
	case s.strategy != plan.Whole && r.AllMemory().Total() > p.report.VRAMBytes+p.report.VRAMBytes/50:
		r.Close()
		return nil, nil
	}
	return r, nil
}

// loadWhole loads the model once more, all on the card, which is the limit for any placement. It is not held to the
// budget, but it must fit beside the others, and under --vram.
func (p *peer) loadWhole(ctx context.Context) (err error) {
	cards := slices.Clone(p.weights.Cards)
	for i := range cards {
		cards[i].FreeBytes -= 2 * p.report.VRAMBytes
	}
	machine := p.Machine(nil)
	machine.Cards = runner.Facts(cards)
	whole, err := plan.Choose(plan.Measure(p.header), machine, options.Engine{ContextTokens: p.contextTokens, VRAMBytes: p.Load.VRAMBytes, Drafts: options.DraftsOff})
	if err != nil || whole.Strategy != plan.Whole {
		return nil //nolint:nilerr // not fitting is an answer
	}
	p.whole, err = runner.Load(ctx, p.lib, p.header, whole, cards, nil)
	return err
}

func (p *peer) close() {
	if p.whole != nil {
		p.whole.Close()
	}
}

// peerConversation drives llama.cpp as a plain server does.
type peerConversation struct {
	runner  *runner.Runner
	sampler *sample.Sampler
	text    text
	clock   func() time.Duration
	start   int
	length  int // of the conversation. The runner has read all but the last token of a reply
}

func (c *peerConversation) turn(ctx context.Context, promptTokens, replyTokens int) (t timing, err error) {
	began := c.clock()
	c.length += promptTokens
	for c.runner.Len() < c.length && err == nil {
		err = c.read(ctx, min(c.runner.Chunk(), c.length-c.runner.Len()))
	}
	t.prompt = c.clock() - began
	c.length++
	for ; t.passes < replyTokens-1 && err == nil; t.passes++ {
		err = c.read(ctx, 1)
		c.length++
	}
	t.reply = c.clock() - began - t.prompt
	return t, err
}

// read runs a pass, and samples after it if that reaches the conversation's end.
func (c *peerConversation) read(ctx context.Context, count int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	tokens := c.text.tokens(c.start+c.runner.Len(), count)
	if c.runner.Len()+count < c.length {
		return c.runner.Read(tokens, 0)
	}
	if err := c.runner.Read(tokens, 1); err != nil {
		return err
	}
	logits, err := c.runner.Logits(0)
	if err == nil {
		_, err = c.sampler.Pick(logits)
	}
	return err
}
