package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shale/internal/units"
)

func atDepth(test string, depth int) string {
	return fmt.Sprintf("%s, at a depth of %s", test, units.Count(depth))
}

func depthPromptTest(depth int) string {
	return fmt.Sprintf("prompt, on average up to a depth of %s", units.Count(depth))
}

// depthTokens is how far the timed replies at one depth go past it.
func (o Options) depthTokens() int { return o.warmTokens() + max(len(o.Accepted), 1)*(o.Tokens+2) }

// descend takes one conversation to each depth in turn, and there calls measure with the prompts' tokens a second so far.
func (b *bench) descend(ctx context.Context, round int, measure func(c *replay, depth int, promptRate float64) error) error {
	c, err := b.converse(round, b.usualAccepted())
	if err != nil {
		return err
	}
	var tokens int
	var took time.Duration
	for _, depth := range slices.Compact(slices.Sorted(slices.Values(b.Depths))) {
		more := max(depth-c.length, 1)
		t, err := c.turn(ctx, more, b.warmTokens())
		if err != nil {
			return err
		}
		tokens += more
		took += t.prompt
		if err := measure(c, depth, float64(tokens)/took.Seconds()); err != nil {
			return err
		}
	}
	return nil
}

// measureDepths times the prompt, and the draft head, with the default settings.
func (b *bench) measureDepths(ctx context.Context, round int) error {
	return b.descend(ctx, round, func(c *replay, depth int, promptRate float64) error {
		b.report.add(depthPromptTest(depth), Shale, 0, promptRate)
		for i, test := range b.headTests() {
			if b.Generated {
				c.guesser = newGuesser(b.Accepted[i])
			}
			if _, err := b.timeDecode(ctx, c, atDepth(test, depth)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) measureDepthsWithoutDrafts(ctx context.Context, round int) error {
	return b.descend(ctx, round, func(c *replay, depth int, _ float64) error {
		_, err := b.timeDecode(ctx, c, atDepth(decodeTest, depth))
		return err
	})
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
		tests = append(tests, prompt)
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
