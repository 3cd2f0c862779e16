package gui

import (
	"errors"
	"strconv"
	"sync"

	"shale/engine"
	"shale/engine/chat"
	"shale/gui/chats"
	"shale/internal/units"
)

// What a text and a picture are taken for while no model can count them.
const (
	guessedTokenBytes    = 4
	guessedPictureTokens = 800
)

// tokenCount is the size of a part of a prompt.
type tokenCount struct {
	tokens  int
	guessed bool
	pending bool // the model is about to count it
}

func guessedCount(textBytes, pictures int) tokenCount {
	tokens := (textBytes+guessedTokenBytes-1)/guessedTokenBytes + pictures*guessedPictureTokens
	return tokenCount{tokens: tokens, guessed: tokens > 0}
}

func (a tokenCount) plus(b tokenCount) tokenCount {
	return tokenCount{a.tokens + b.tokens, a.guessed || b.guessed, a.pending || b.pending}
}

func (a tokenCount) String() string {
	if a.guessed {
		return "about " + units.Counted(a.tokens, "token")
	}
	return units.Counted(a.tokens, "token")
}

// counter has the loaded model count the parts of a prompt, one at a time. Each frame asks it for what it shows, and
// gets a guess until the count is there. The parts are counted apart, so a key costs no more than the typed text.
type counter struct {
	page *chatPage
	// These belong to Fyne's goroutine.
	model string // empty while the chat's model is not loaded
	blind bool

	mu       sync.Mutex // guards the rest
	known    map[string]countedPart
	counting bool
	era      int // counts the calls of forget
}

// countedPart is the latest count of a part, which may have changed since.
type countedPart struct {
	version string
	tokenCount
}

// use names the model that counts.
func (c *counter) use(model string, blind bool) {
	if model != c.model || blind != c.blind {
		c.model, c.blind = model, blind
		c.forget()
	}
}

func (c *counter) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = map[string]countedPart{}
	c.era++
}

// part returns the tokens of a part, or else the guess. It calls count on a worker, unless that version is known.
func (c *counter) part(name, version string, guess tokenCount, count func() (int, error)) tokenCount {
	if c.model == "" {
		return guess
	}
	c.mu.Lock()
	known, ok := c.known[name]
	ok = ok && known.version == version
	start, era := !ok && !c.counting, c.era
	c.counting = c.counting || start
	c.mu.Unlock()
	if ok {
		return known.tokenCount
	}
	if start {
		guessed := countedPart{version, guess}
		c.page.window.work(func() { c.run(name, era, guessed, count) })
	}
	guess.pending = true
	return guess
}

// run keeps the guess where the count fails. The request that would fail in the same way says why.
func (c *counter) run(name string, era int, part countedPart, count func() (int, error)) {
	tokens, err := count()
	if long, ok := errors.AsType[*engine.TooLongError](err); ok {
		part.tokens = max(part.tokens, long.PromptTokens)
	} else if err == nil {
		part.tokenCount = tokenCount{tokens: tokens}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counting = false
	if era == c.era {
		c.known[name] = part
	}
}

func (c *counter) prompt(model string, messages []chat.Message) (int, error) {
	w := c.page.window
	return w.backend.Count(w.ctx, engine.Request{Model: model, Messages: messages})
}

// placeholder is a message of one token, since templates may refuse an empty one.
var placeholder = chats.Message{Prompt: "a"}

// message counts what a message holds, without what the template puts around it.
func (c *counter) message(name, version string, m chats.Message, guess tokenCount) tokenCount {
	model, blind := c.model, c.blind
	return c.part(name, version, guess, func() (int, error) {
		composed, err := c.page.store.Compose(m, blind)
		if err != nil {
			return 0, err
		}
		whole, err := c.prompt(model, []chat.Message{composed})
		if err != nil {
			return 0, err
		}
		frame, err := c.prompt(model, []chat.Message{{Role: chat.User, Text: placeholder.Prompt}})
		return whole - frame + 1, err
	})
}

func (c *counter) file(f chats.File) tokenCount {
	guess := guessedCount(f.Bytes, len(f.Scans))
	if f.IsScan() && c.blind {
		return guess
	}
	return c.message("file "+f.Key(), "", chats.Message{Files: []chats.File{f}}, guess)
}

func (c *counter) unsent(m chats.Message) (sum tokenCount) {
	if m.Prompt != "" {
		sum = c.message("typed", m.Prompt, chats.Message{Prompt: m.Prompt}, guessedCount(len(m.Prompt), 0))
	}
	for _, picture := range m.Pictures {
		sum = sum.plus(c.message("picture "+picture.SHA256, "", chats.Message{Pictures: []chats.Picture{picture}}, guessedCount(0, 1)))
	}
	for _, file := range m.Files {
		sum = sum.plus(c.file(file))
	}
	return sum
}

// history counts all of the next prompt but its last message's own text.
func (c *counter) history(of *conversation) tokenCount {
	turns, model, blind := of.nextTurn(), c.model, c.blind
	var version string
	guess := read(of, func(now *chats.Chat) (sum tokenCount) {
		version = of.id + " " + strconv.Itoa(of.revision) + " " + strconv.Itoa(turns)
		sum = guessedCount(len(now.System), 0)
		for _, t := range now.Turns[min(now.LeftOut, turns):turns] {
			sum = sum.plus(guessedCount(len(t.Prompt)+len(t.Reply.Answer), len(t.Pictures)))
			for _, f := range t.Files {
				sum = sum.plus(guessedCount(f.Bytes, len(f.Scans)))
			}
		}
		return sum
	})
	return c.part("history", version, guess, func() (int, error) {
		now := of.snapshot()
		messages, err := c.page.store.Prompt(now, min(turns, len(now.Turns)), placeholder, blind)
		if err != nil {
			return 0, err
		}
		tokens, err := c.prompt(model, messages)
		return tokens - 1, err
	})
}
