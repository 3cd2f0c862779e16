package bench

import (
	"context"
	"fmt"
	"slices"

	"shale/engine/plan"
	"shale/engine/tier"
	"shale/units"
)

// shortRepeats is how many short prompts make one measurement.
const shortRepeats = 4

// warmTokens precede each timed decode, to fill the caches and compile the kernels.
func (b *bench) warmTokens() int { return max(b.Tokens/2/wideTokens, 2) * wideTokens }

func (b *bench) decodeTokens() int { return 2 * (b.warmTokens() + b.Tokens) }

func (b *bench) contextTokens() int {
	tokens := b.decodeTokens()
	for _, n := range b.PromptTokens {
		if n <= decodeChunk {
			tokens += (1+shortRepeats)*n + b.warmTokens()
		}
	}
	return (max(tokens, slices.Max(append([]int{0}, b.PromptTokens...))) + 256) / 256 * 256
}

// measure gives a contender one round of every test.
func (b *bench) measure(ctx context.Context, c *contender) error {
	err := b.with(setting{c, decodeChunk}, func(r *reader) error {
		for _, width := range []int{1, wideTokens} {
			if err := b.decode(ctx, c, r, width); err != nil {
				return err
			}
		}
		for _, n := range b.PromptTokens {
			if n <= decodeChunk {
				if err := b.shortPrompt(ctx, c, r, n); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for _, n := range b.PromptTokens {
		for _, chunk := range b.chunks(n) {
			if err == nil {
				err = b.with(setting{c, chunk}, func(r *reader) error { return b.longPrompt(ctx, c, r, n) })
			}
		}
	}
	return err
}

// chunks are the distinct chunk sizes for a long prompt.
func (b *bench) chunks(promptTokens int) []int {
	if promptTokens <= decodeChunk {
		return nil
	}
	var chunks []int
	for _, chunk := range b.Chunks {
		if chunk = min(chunk, promptTokens); !slices.Contains(chunks, chunk) {
			chunks = append(chunks, chunk)
		}
	}
	return chunks
}

func (b *bench) with(s setting, test func(*reader) error) error {
	r, err := b.start(s)
	if r == nil {
		return err
	}
	defer r.Close()
	return test(&reader{Runner: r, text: b.text})
}

// timed returns the tokens a second of a read.
func (b *bench) timed(ctx context.Context, r *reader, tokens, width int, prompt bool) (float64, error) {
	began := b.lib.Clock()
	err := r.read(ctx, tokens, width, prompt)
	return float64(tokens) / (b.lib.Clock() - began).Seconds(), err
}

func (b *bench) decode(ctx context.Context, c *contender, r *reader, width int) error {
	if b.Tokens == 0 {
		return nil
	}
	warm, tokens := b.warmTokens(), (b.Tokens+width-1)/width*width
	if c.plan.Strategy == plan.ExpertsOnCPU {
		// It has no cache to fill, and is slow and steady enough for a shorter run.
		warm, tokens = 2*width, (tokens/width+3)/4*width
	}
	if err := r.read(ctx, warm, width, false); err != nil {
		return err
	}
	var before tier.Stats
	if r.Tier != nil {
		before = r.Tier.Stats()
	}
	rate, err := b.timed(ctx, r, tokens, width, false)
	if err != nil {
		return err
	}
	test := "decode, 1 token a pass"
	if width > 1 {
		test = fmt.Sprintf("decode, %d tokens a pass", width)
	}
	row := b.report.add(test, c.name, 0, rate)
	if r.Tier != nil {
		row.count(before, r.Tier.Stats())
	}
	return nil
}

func promptTest(tokens int) string { return fmt.Sprintf("prompt of %s tokens", units.Count(tokens)) }

// shortPrompt times prompts in the middle of a conversation, as tool results arrive, on a cache that a reply has warmed.
func (b *bench) shortPrompt(ctx context.Context, c *contender, r *reader, tokens int) error {
	if err := r.read(ctx, tokens, tokens, true); err != nil {
		return err
	}
	if c.plan.Strategy != plan.ExpertsOnCPU {
		if err := r.read(ctx, b.warmTokens(), wideTokens, false); err != nil {
			return err
		}
	}
	var seconds float64
	for range shortRepeats {
		rate, err := b.timed(ctx, r, tokens, tokens, true)
		if err != nil {
			return err
		}
		seconds += float64(tokens) / rate
	}
	b.report.add(promptTest(tokens), c.name, 0, float64(shortRepeats*tokens)/seconds)
	return nil
}

// longPrompt times a prompt into an empty context. One chunk of other tokens goes first, to compile the kernels.
func (b *bench) longPrompt(ctx context.Context, c *contender, r *reader, tokens int) error {
	r.at = tokens
	if err := r.read(ctx, r.Chunk(), r.Chunk(), true); err != nil {
		return err
	}
	r.Rewind(0)
	r.at = 0
	rate, err := b.timed(ctx, r, tokens, r.Chunk(), true)
	if err == nil {
		b.report.add(promptTest(tokens), c.name, r.Chunk(), rate)
	}
	return err
}
