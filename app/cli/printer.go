package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"shale/engine"
	"shale/engine/chat"
	"shale/internal/units"
)

// printer has a model answer in the terminal.
type printer struct {
	generate       func(context.Context, engine.Request, func(engine.Event)) (engine.Result, error) // the pool's, or a running Shale's
	model          string                                                                           // "" for the default
	stdout, stderr io.Writer
}

// answer prints a reply as it comes, and returns it, also if it broke off.
func (p printer) answer(ctx context.Context, request engine.Request) (chat.Message, error) {
	var (
		text, thoughts strings.Builder
		open           io.Writer // the stream whose last line has not ended
	)
	request.Model = p.model
	result, err := p.generate(ctx, request, func(e engine.Event) {
		if e.Text == "" {
			return
		}
		w, kept := p.stdout, &text
		if e.Kind == engine.Thinking {
			w, kept = p.stderr, &thoughts
		}
		if open != nil && open != w {
			fmt.Fprintln(open)
		}
		open = w
		fmt.Fprint(w, e.Text)
		kept.WriteString(e.Text)
	})
	if open != nil {
		fmt.Fprintln(open)
	}
	if err == nil {
		fmt.Fprintln(p.stderr, summary(result))
	}
	return chat.Message{Role: chat.Assistant, Text: text.String(), Thinking: thoughts.String()}, err
}

func summary(r engine.Result) string {
	text := fmt.Sprintf("Prompt: %s tokens at %.0f a second. Reply: %s tokens", units.Count(r.PromptTokens), r.PrefillRate(), units.Count(r.ReplyTokens))
	if rate := r.ReplyRate(); rate > 0 {
		text += fmt.Sprintf(" at %.1f a second", rate)
	}
	if r.Finish == engine.FinishLength {
		text += ", cut off by --max-tokens or the end of the context"
	}
	if r.Pictures > 0 {
		text += fmt.Sprintf(". Pictures: %s of the prompt's tokens, encoded in %.1f s", units.Count(r.PictureTokens), r.EncodeTime.Seconds())
	}
	return text + "."
}
