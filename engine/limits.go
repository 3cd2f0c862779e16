package engine

import (
	"context"
	"strings"

	"golang.org/x/sync/semaphore"

	"shale/engine/picture"
	"shale/internal/fault"
	"shale/internal/units"
)

// Limits on the work of making one prompt. They are checked before it is rendered, or a picture is decoded.
const (
	// mostBytesPerToken is far past any real text's mean, so a longer conversation cannot fit.
	mostBytesPerToken = 64
	// leastTextLimit lets a text be counted even if it is many times as long as a small context.
	leastTextLimit = units.MiB
	// mostPixels takes 120 screenshots of a 4K screen.
	mostPixels = 1_000_000_000
	// partBytes is what a message, a call or a value of JSON counts beside its text. Each is at least one token.
	partBytes = 32
)

// A request past either of these is large.
const (
	largeTextBytes = 256 * units.KiB
	largePixels    = 32_000_000
)

// promptLimiter bounds how many prompts are made at once. Large ones count apart, so that no small one waits for them.
type promptLimiter struct{ small, large *semaphore.Weighted }

func newPromptLimiter() promptLimiter {
	return promptLimiter{small: semaphore.NewWeighted(2), large: semaphore.NewWeighted(1)}
}

func (m *Model) textLimit() int { return max(leastTextLimit, mostBytesPerToken*m.info.ContextTokens) }

// admitPrompt refuses a request that is past the limits, or waits until its prompt may be made.
func (m *Model) admitPrompt(ctx context.Context, r Request) (leave func(), err error) {
	size := textBytes(r)
	if size > m.textLimit() {
		return nil, m.tooLongToCount(m.info.ContextTokens)
	}
	var pixels int64
	if m.encoder != nil {
		pixels = pixelsOf(r)
	}
	if pixels > mostPixels {
		return nil, fault.New(fault.TooLong, "The conversation's pictures have %s megapixels, and the limit is %s.",
			units.Count(int(pixels/1e6)), units.Count(int(mostPixels/1e6))).Fix("Scale them down, or start a new chat.")
	}
	places := m.limiter.small
	if size > largeTextBytes || pixels > largePixels {
		places = m.limiter.large
	}
	if err := places.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() { places.Release(1) }, nil
}

func (m *Model) tooLongToCount(moreThanTokens int) error {
	return &TooLongError{PromptTokens: moreThanTokens, MoreThan: true, ContextTokens: m.info.ContextTokens}
}

// textBytes is the size of all that becomes a request's prompt.
func textBytes(r Request) int {
	if r.Completion != nil {
		return r.Completion.textBytes()
	}
	size := jsonBytes(string(r.TemplateArguments))
	for _, m := range r.Messages {
		size += partBytes*(1+len(m.Pictures)) + len(m.Text) + len(m.Thinking) + len(m.CallID)
		for _, c := range m.Calls {
			size += partBytes + len(c.ID) + len(c.Name) + jsonBytes(c.Arguments)
		}
	}
	for _, t := range r.Tools {
		size += partBytes + len(t.Name) + len(t.Description) + jsonBytes(string(t.Parameters))
	}
	return size
}

// jsonBytes counts the values too, since each takes far more memory than its text once it is parsed.
func jsonBytes(text string) int {
	values := strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{")
	return len(text) + partBytes*values
}

func pixelsOf(r Request) (pixels int64) {
	for _, m := range r.Messages {
		for _, p := range m.Pictures {
			pixels += int64(picture.Pixels(p.Data))
		}
	}
	return pixels
}
