package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/tier"
	"shale/internal/options"
	"shale/internal/units"
)

// replay is a conversation with the engine.
type replay struct {
	bench   *bench
	start   int      // its position in the text
	length  int      // so far
	guesser *guesser // nil leaves the head's guesses alone
	plain   bool     // its replies have no drafts
}

func (r *replay) turn(ctx context.Context, promptTokens, replyTokens int) (timing, error) {
	text := r.bench.text
	prompt := text.tokens(r.start, r.length+promptTokens)
	reply := text.tokens(r.start+len(prompt), replyTokens+headDrafts)
	tokens := &engine.Replay{Prompt: prompt, Reply: reply[:replyTokens], NoDrafts: r.plain}
	if r.guesser != nil {
		tokens.Guess = func(index, depth int) llama.Token { return r.guesser.guess(reply[index], depth) }
	}
	var last, pause time.Duration
	tokens.Taken = func(at time.Duration) {
		pause = max(pause, at-last)
		last = at
	}
	result, err := r.bench.model.Generate(ctx, engine.Request{Messages: []chat.Message{{Role: chat.User, Text: "Go on."}}, Replay: tokens}, nil)
	if err == nil && result.ReplyTokens != replyTokens {
		err = fmt.Errorf("a replayed reply of %d tokens ended after %d", replyTokens, result.ReplyTokens)
	}
	r.length = len(prompt) + replyTokens
	return timing{prompt: result.PrefillTime, reply: result.ReplyTime, pause: pause, passes: replyTokens - 1 - result.AcceptedTokens}, err
}

// converse begins a conversation of which the engine knows nothing. The generated head yields that many tokens a pass.
func (b *bench) converse(round int, tokensPerPass float64) (*replay, error) {
	r := &replay{bench: b, start: b.text.start(round)}
	if b.Generated {
		r.guesser = newGuesser(tokensPerPass)
	}
	return r, b.config.Prompts.Clear()
}

// load gives the engine the model, with a longer context than it would choose only if the tests need that.
func (b *bench) load(ctx context.Context, o options.Engine) error {
	files := b.Files
	if o.Drafts == options.DraftsOff {
		files.Head = ""
	}
	b.unload()
	var err error
	b.model, err = engine.Open(ctx, b.config, files, o)
	if err != nil {
		return err
	}
	if b.model.Info().ContextTokens >= b.contextTokens() {
		return nil
	}
	b.Load.ContextTokens = max(b.contextTokens(), leastChunk)
	o.ContextTokens = b.Load.ContextTokens
	return b.load(ctx, o)
}

func (b *bench) unload() {
	if b.model != nil {
		b.model.Close()
		b.model = nil
	}
}

// measureDefaults runs the tests of Shale with its default settings.
func (b *bench) measureDefaults(ctx context.Context, round int) error {
	defer b.unload()
	if err := b.load(ctx, b.Load); err != nil {
		return err
	}
	if round == 0 {
		if err := b.survey(ctx); err != nil {
			return err
		}
	}
	if err := b.measureHead(ctx, round); err != nil {
		return err
	}
	for _, tokens := range b.PromptTokens {
		if err := b.measurePrompt(ctx, round, tokens); err != nil {
			return err
		}
	}
	if b.Agent {
		if err := b.measureAgent(ctx, round); err != nil {
			return err
		}
	}
	return b.measureDepths(ctx, round)
}

func (b *bench) measureAgent(ctx context.Context, round int) error {
	c, err := b.converse(round, b.usualAccepted())
	if err != nil {
		return err
	}
	seconds, err := timeAgent(ctx, c)
	if err == nil {
		b.report.add(agentTest, Shale, 0, seconds).Unit = inSeconds
	}
	return err
}

// usualAccepted is what the generated head yields in the tests that are not about it.
func (b *bench) usualAccepted() float64 {
	if len(b.Accepted) == 0 {
		return 1
	}
	return b.Accepted[0]
}

// headTests names the tests of the draft head, one for each of Accepted. A real head has a single one.
func (b *bench) headTests() []string {
	switch {
	case !b.hasHead || b.Tokens == 0:
		return nil
	case !b.Generated:
		return []string{"decode with the draft head"}
	}
	var tests []string
	for _, tokens := range b.Accepted {
		tests = append(tests, fmt.Sprintf("decode with a draft head that yields %v tokens a pass", tokens))
	}
	return tests
}

func (b *bench) measureHead(ctx context.Context, round int) error {
	for i, test := range b.headTests() {
		accepted := b.usualAccepted()
		if b.Generated {
			accepted = b.Accepted[i]
		}
		c, err := b.converse(round, accepted)
		if err != nil {
			return err
		}
		if _, err := b.measureDecode(ctx, c, test); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) measureWithoutDrafts(ctx context.Context, round int) error {
	defer b.unload()
	o := b.Load
	o.Drafts = options.DraftsOff
	o.DraftModel = ""
	if err := b.load(ctx, o); err != nil {
		return err
	}
	c, err := b.converse(round, 1)
	if err != nil {
		return err
	}
	rate, err := b.measureDecode(ctx, c, decodeTest)
	if err != nil {
		return err
	}
	for _, test := range b.headTests() {
		b.report.add(test, withoutDrafts, 0, rate)
	}
	return nil
}

// measureDecode returns the tokens a second of a reply in a new conversation.
func (b *bench) measureDecode(ctx context.Context, c *replay, test string) (float64, error) {
	if err := b.warm(ctx, c); err != nil {
		return 0, err
	}
	return b.timeDecode(ctx, c, test)
}

// timeDecode is the same for the next reply of a warm conversation.
func (b *bench) timeDecode(ctx context.Context, c *replay, test string) (float64, error) {
	before, err := b.readCounters(ctx)
	if err != nil {
		return 0, err
	}
	t, err := c.turn(ctx, 1, b.Tokens+1)
	if err != nil {
		return 0, err
	}
	after, err := b.readCounters(ctx)
	if err != nil {
		return 0, err
	}
	rate := t.replyRate(b.Tokens + 1)
	row := b.report.add(test, Shale, 0, rate)
	row.TokensPerPass = float64(b.Tokens) / float64(t.passes)
	if after.Slots > 0 {
		row.count(before, after, t.prompt+t.reply)
	}
	return rate, nil
}

// counters are a runner's totals.
type counters struct {
	tier.Stats
	guessTime time.Duration
}

func (b *bench) readCounters(ctx context.Context) (c counters, err error) {
	err = b.model.Inspect(ctx, func(r *runner.Runner) {
		c.guessTime = r.GuessTime
		if r.Tier != nil {
			c.Stats = r.Tier.Stats()
		}
	})
	return c, err
}

func (b *bench) measurePrompt(ctx context.Context, round, tokens int) error {
	c, err := b.converse(round, b.usualAccepted())
	if err != nil {
		return err
	}
	if tokens > shortPrompt {
		return b.measureLongPrompt(ctx, c, tokens)
	}
	if err := b.warm(ctx, c); err != nil {
		return err
	}
	rate, err := timeShortPrompts(ctx, c, tokens)
	if err == nil {
		b.report.add(promptTest(tokens), Shale, 0, rate)
	}
	return err
}

// measureLongPrompt also times the reply to it, on the cache that the prompt has borrowed, against the next one.
func (b *bench) measureLongPrompt(ctx context.Context, c *replay, tokens int) error {
	replyTokens := min(afterPrompt, b.Tokens) + 1
	first, err := c.turn(ctx, tokens, replyTokens)
	if err != nil {
		return err
	}
	b.report.add(promptTest(tokens), Shale, 0, float64(tokens)/first.prompt.Seconds())
	if replyTokens == 1 {
		return nil
	}
	later, err := c.turn(ctx, 1, replyTokens)
	if err != nil {
		return err
	}
	test := fmt.Sprintf("the first %d tokens after a prompt of %s", replyTokens-1, units.Count(tokens))
	b.report.add(test, Shale, 0, first.replyRate(replyTokens))
	b.report.add(test, laterReply, 0, later.replyRate(replyTokens))
	return nil
}

// survey describes the first load, and fixes the text and the peer's budget.
func (b *bench) survey(ctx context.Context) error {
	model := b.model.Info()
	b.report.Device = b.lib.CPU.Description
	b.report.Backend = b.lib.CPU.Backend
	b.report.CPU = b.lib.CPU.Description
	b.report.Notes = slices.Clone(model.Notes)
	for i, card := range model.Devices {
		if i == 0 {
			b.report.Device = card.Name
			b.report.Backend = card.Backend
		} else {
			b.report.Device += " + " + card.Name
		}
	}
	var written error
	err := b.model.Inspect(ctx, func(r *runner.Runner) {
		b.hasHead = r.HasHead()
		b.report.VRAMBytes = r.AllMemory().Total()
		b.report.Tier = describeTier(r)
		if b.Peer {
			b.peer = b.newPeer(r)
		}
		if !b.Generated {
			b.Progress("Writing a text to replay", 0, 0)
			written = b.writeText(ctx, r)
		}
	})
	if err != nil {
		return err
	}
	return written
}

func describeTier(r *runner.Runner) *TierSetup {
	if r.Tier == nil {
		return nil
	}
	s, t := r.Tier.Stats(), r.Tier[0].Tuning()
	return &TierSetup{
		Slots: s.Slots, Experts: s.Layers * s.Experts, CacheBytes: s.CacheBytes, Chunk: r.Chunk(), Threads: t.Threads,
		LinkBytesPerSecond: t.Pinned.BytesPerSecond, CPUBytesPerSecond: t.CPUBytesPerSecond,
	}
}
