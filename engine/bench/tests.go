package bench

import (
	"context"
	"fmt"
	"time"

	"shale/internal/units"
)

const (
	openingTokens = 16
	// A short prompt is timed so many times, each with a short reply, which has the cache to take back.
	shortRepeats, shortReply = 3, 16
	// afterPrompt is how many tokens after a long prompt are compared with as many more.
	afterPrompt = 128
	// An agent's task: a long prompt and its reply, and then turns of a tool's result and a reply.
	agentPrompt, agentTurns, agentTurn, agentReply = 20000, 10, 500, 200
)

// The names of tests.
const (
	decodeTest = "decode without drafts"
	agentTest  = "an agent's task"
)

func promptTest(tokens int) string { return fmt.Sprintf("prompt of %s tokens", units.Count(tokens)) }

// conversation is a contender's way through the text.
type conversation interface {
	// turn reads so many more tokens of the text as a prompt, at least one, and then writes so many.
	turn(ctx context.Context, promptTokens, replyTokens int) (timing, error)
}

// timing is how long a turn took.
type timing struct {
	prompt time.Duration // up to the reply's first token
	reply  time.Duration // from there to its last
	pause  time.Duration // the longest between two of its tokens, where that is known
	passes int           // of the reply
}

// replyRate is in tokens a second. The first token comes with the prompt, so it does not count.
func (t timing) replyRate(tokens int) float64 { return float64(tokens-1) / t.reply.Seconds() }

// warm begins a conversation with a reply that is not timed.
func (b *bench) warm(ctx context.Context, c conversation) error {
	_, err := c.turn(ctx, openingTokens, b.warmTokens())
	return err
}

// timeShortPrompts returns the tokens a second of prompts in the middle of a warm conversation.
func timeShortPrompts(ctx context.Context, c conversation, tokens int) (float64, error) {
	var took time.Duration
	for range shortRepeats {
		t, err := c.turn(ctx, tokens, shortReply)
		if err != nil {
			return 0, err
		}
		took += t.prompt
	}
	return float64(shortRepeats*tokens) / took.Seconds(), nil
}

// timeAgent returns the seconds of an agent's task in an empty conversation.
func timeAgent(ctx context.Context, c conversation) (float64, error) {
	var took time.Duration
	prompt := agentPrompt
	for range 1 + agentTurns {
		t, err := c.turn(ctx, prompt, agentReply)
		if err != nil {
			return 0, err
		}
		took += t.prompt + t.reply
		prompt = agentTurn
	}
	return took.Seconds(), nil
}
