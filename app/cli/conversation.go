package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"shale/app/terminal"
	"shale/engine"
	"shale/engine/chat"
	"shale/internal/fault"
)

const conversationHelp = `In a conversation, Enter sends a message and Ctrl+C stops a reply.

    """          starts and ends a message of several lines
    /think LEVEL sets the thinking: off, on, low, medium, high or max
    /clear       starts a new conversation
    /bye         ends it, as Ctrl+D does`

const blockMark = `"""`

// conversation is `shale run` without a prompt.
type conversation struct {
	printer
	input    *terminal.Input
	request  engine.Request // with the messages so far
	pictures []chat.Picture // for the next message
}

// converse answers messages until the input ends. The request has only the system prompt, if any.
func converse(ctx context.Context, p printer, in io.Reader, request engine.Request, pictures []chat.Picture) error {
	c := conversation{printer: p, input: terminal.NewInput(in, p.stderr), request: request, pictures: pictures}
	c.request.Transient = false // each turn continues the one before
	signal.Reset(os.Interrupt)  // from here on it ends a reply, and not the command
	fmt.Fprintln(c.stderr, "Type a message, or /help. Ctrl+D ends the conversation.")
	for {
		text, err := c.read(ctx)
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(c.stderr)
			return nil
		}
		if err != nil {
			return err
		}
		switch word, rest, _ := strings.Cut(strings.TrimSpace(text), " "); word {
		case "":
		case "/bye", "/exit", "/quit":
			return nil
		case "/help", "/?":
			fmt.Fprintln(c.stderr, conversationHelp)
		case "/clear":
			c.request.Messages = slices.Clip(request.Messages)
			fmt.Fprintln(c.stderr, "This is a new conversation.")
		case "/think":
			if err := (*thinking)(&c.request.Effort).Set(rest); err != nil {
				terminal.Report(c.stderr, err)
			}
		default:
			c.turn(ctx, text)
		}
	}
}

// read joins the lines between two blockMarks.
func (c *conversation) read(ctx context.Context) (string, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	text, err := c.input.Read(ctx)
	text, isBlock := strings.CutPrefix(text, blockMark)
	for isBlock && err == nil {
		if whole, ended := strings.CutSuffix(text, blockMark); ended {
			return strings.Trim(whole, "\n"), nil
		}
		var line string
		line, err = c.input.Read(ctx)
		text += "\n" + line
	}
	return text, err
}

// turn leaves the conversation as it was if the message gets no answer.
func (c *conversation) turn(ctx context.Context, text string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	request := c.request
	request.Messages = append(slices.Clip(request.Messages), chat.Message{Role: chat.User, Text: text, Pictures: c.pictures})
	reply, err := c.answer(ctx, request)
	if reply.Text != "" {
		c.request.Messages = slices.Concat(request.Messages, []chat.Message{reply})
		c.pictures = nil
	}
	switch {
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(c.stderr, "Stopped.")
	case errors.Is(err, fault.TooLong):
		cause, _ := fault.Explain(err)
		fmt.Fprintln(c.stderr, cause, "/clear starts a new conversation.")
	case err != nil:
		terminal.Report(c.stderr, err)
	}
	fmt.Fprintln(c.stderr)
}

// thinking is an effort as --think and /think take it.
type thinking chat.Effort

var thinkingLevels = []string{"off", "on", "low", "medium", "high", "max"}

func (t *thinking) Type() string   { return "level" }
func (t *thinking) String() string { return "" }

func (t *thinking) Set(word string) error {
	effort, known := chat.ParseEffort(word)
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "", "on", "true":
		effort, known = chat.EffortHigh, true
	case "false":
		effort, known = chat.EffortOff, true
	}
	if !known {
		return fault.New(fault.Invalid, "%.40q is no level of thinking.", word).Fix("Use one of %s.", strings.Join(thinkingLevels, ", "))
	}
	*t = thinking(effort)
	return nil
}
