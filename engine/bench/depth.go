package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"shale/engine"
	"shale/engine/runner"
	"shale/internal/units"
)

func atDepth(test string, depth int) string {
	return fmt.Sprintf("%s, at a depth of %s", test, units.Count(depth))
}

func depthPromptTest(depth int) string {
	return fmt.Sprintf("prompt, on average up to a depth of %s", units.Count(depth))
}

const (
	// shortWindowTokens is the window with which the depths are compared.
	shortWindowTokens = 32768
	// growthMargin is how far a reply that crosses a step begins before the room that a prompt leaves it, and goes on past the step.
	growthMargin = 32
)

// depthTokens is how far the timed replies at one depth go past it.
func (o Options) depthTokens() int { return o.warmTokens() + (len(o.Accepted)+2)*(o.Tokens+2) }

func (o Options) sortedDepths() []int { return slices.Compact(slices.Sorted(slices.Values(o.Depths))) }

// descent is a conversation on its way down, with the sums of its prompts but a short first one.
type descent struct {
	*replay
	tokens int
	took   time.Duration
}

// turnAt reads a prompt that ends at a depth, or else has one token.
func (d *descent) turnAt(ctx context.Context, depth, replyTokens int) (timing, error) {
	more := max(depth-d.length, 1)
	t, err := d.turn(ctx, more, replyTokens)
	if depth > shortPrompt {
		d.tokens += more
		d.took += t.prompt
	}
	return t, err
}

// measureDepths takes one conversation to each depth in turn, with the default settings.
func (b *bench) measureDepths(ctx context.Context, round int) error {
	c, err := b.converse(round, b.usualAccepted())
	if err != nil {
		return err
	}
	d := &descent{replay: c}
	for _, depth := range b.sortedDepths() {
		if err := b.crossSteps(ctx, d, depth); err != nil {
			return err
		}
		if _, err := d.turnAt(ctx, depth, b.warmTokens()); err != nil {
			return err
		}
		if depth > shortPrompt {
			b.report.add(depthPromptTest(depth), Shale, 0, float64(d.tokens)/d.took.Seconds())
		}
		err := b.eachDecode(c, func(test string) error {
			_, err := b.timeDecode(ctx, c, atDepth(test, depth))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// crossSteps has the tier's context grow in the middle of a reply at each step short of a depth, and times the pause.
func (b *bench) crossSteps(ctx context.Context, d *descent, depth int) error {
	for b.Tokens > 0 {
		var size, replyRoom int
		err := b.model.Inspect(ctx, func(r *runner.Runner) {
			if r.Tier != nil && r.Extent().Tokens < r.Size() {
				size, replyRoom = r.Extent().Tokens, r.ReplyRoom()
			}
		})
		if err != nil || size <= d.length || size+growthMargin >= depth {
			return err
		}
		start := max(size-replyRoom-growthMargin, d.length)
		t, err := d.turnAt(ctx, start, size+growthMargin-start)
		if err != nil {
			return err
		}
		test := fmt.Sprintf("the longest pause of a reply that passes %s tokens", units.Count(size))
		b.report.add(test, Shale, 0, t.pause.Seconds()).Unit = inSeconds
	}
	return nil
}

// eachDecode readies a conversation for each test of decoding in turn, and calls measure with its name.
func (b *bench) eachDecode(c *replay, measure func(test string) error) error {
	if b.Tokens == 0 {
		return nil
	}
	usual := c.guesser
	defer func() { c.guesser, c.plain = usual, false }()
	for i, test := range b.headTests() {
		if b.Generated {
			c.guesser = newGuesser(b.Accepted[i])
		}
		if err := measure(test); err != nil {
			return err
		}
	}
	c.plain = true
	return measure(decodeTest)
}

// measureShortWindow gives each depth's tests the speed in an empty context that cannot grow.
func (b *bench) measureShortWindow(ctx context.Context, round int) (err error) {
	defer b.unload()
	o := b.Load
	o.ContextTokens = min(cmp.Or(o.ContextTokens, shortWindowTokens), shortWindowTokens)
	if b.model, err = engine.Open(ctx, b.config, b.Files, o); err != nil {
		return err
	}
	c, err := b.converse(round, b.usualAccepted())
	if err != nil {
		return err
	}
	if err := b.warm(ctx, c); err != nil {
		return err
	}
	err = b.eachDecode(c, func(test string) error {
		t, err := c.turn(ctx, 1, b.Tokens+1)
		if err != nil {
			return err
		}
		for _, depth := range b.sortedDepths() {
			b.report.add(atDepth(test, depth), shortWindow, 0, t.replyRate(b.Tokens+1))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.measureShortWindowPrompt(ctx, round)
}

// measureShortWindowPrompt reads half a window, or up to the first depth that has a prompt's test if that is less.
func (b *bench) measureShortWindowPrompt(ctx context.Context, round int) error {
	depths := slices.DeleteFunc(b.sortedDepths(), func(depth int) bool { return depth <= shortPrompt })
	if len(depths) == 0 {
		return nil
	}
	c, err := b.converse(round, b.usualAccepted())
	if err != nil {
		return err
	}
	tokens := min(depths[0], shortWindowTokens/2)
	t, err := c.turn(ctx, tokens, 1)
	if err != nil {
		return err
	}
	for _, depth := range depths {
		b.report.add(depthPromptTest(depth), shortWindow, 0, float64(tokens)/t.prompt.Seconds())
	}
	return nil
}

// depthTests give the peer a context that is just long enough for each depth.
func (p *peer) depthTests(settings func(chunks ...int) []setting) (tests []test) {
	for _, depth := range p.Depths {
		// A long context's compute buffer may leave room only for chunks that are shorter than those asked for.
		chunks := slices.Compact(append(p.chunks(depth), min(depth, leastChunk*4), min(depth, leastChunk)))
		prompt := test{name: depthPromptTest(depth), settings: settings(chunks...), contextTokens: depth + p.depthTokens() + 1}
		prompt.run = func(ctx context.Context, c conversation, _ setting) (float64, error) {
			t, err := c.turn(ctx, depth, 1)
			return float64(depth) / t.prompt.Seconds(), err
		}
		if depth > shortPrompt {
			tests = append(tests, prompt)
		}
		if p.Tokens == 0 {
			continue
		}
		decode := prompt
		decode.name = atDepth(decodeTest, depth)
		decode.run = func(ctx context.Context, c conversation, s setting) (float64, error) {
			return p.timeDecodeAfter(ctx, c, s, depth)
		}
		tests = append(tests, decode)
	}
	return tests
}
