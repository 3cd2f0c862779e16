package terminal

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"
)

// Input reads what someone types, a message at a time.
type Input struct {
	out io.Writer
	// A Unix terminal gets an editor, with arrow keys and history. Windows' console has its own, so lines will do.
	editor *term.Terminal
	fd     int
	lines  *bufio.Reader
}

const inputPrompt = "> "

// NewInput shows its prompt on out.
func NewInput(in io.Reader, out io.Writer) *Input {
	file, isFile := in.(*os.File)
	if !isFile || !IsTerminal(in) || !IsTerminal(out) || runtime.GOOS == "windows" {
		return &Input{out: out, lines: bufio.NewReader(in)}
	}
	keys := &pasteReader{in: bufio.NewReader(in)}
	return &Input{out: out, fd: int(file.Fd()), editor: term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, out}, inputPrompt)}
}

// Read returns the next message, or io.EOF after Ctrl+D. Once ctx has ended, the Input is of no further use.
func (i *Input) Read(ctx context.Context) (string, error) {
	read := i.readLine
	if i.editor != nil {
		before, err := term.MakeRaw(i.fd)
		if err != nil {
			return "", err
		}
		defer term.Restore(i.fd, before) //nolint:errcheck // only a terminal that is gone refuses
		if width, height, err := term.GetSize(i.fd); err == nil && width > 0 {
			_ = i.editor.SetSize(width, height) // it only repaints
		}
		i.editor.SetBracketedPasteMode(true)
		defer i.editor.SetBracketedPasteMode(false)
		read = i.edit
	}
	type typed struct {
		text string
		err  error
	}
	done := make(chan typed, 1)
	go func() { // a read of the terminal cannot be cancelled; the process ends instead
		text, err := read()
		done <- typed{text, err}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case got := <-done:
		return got.text, got.err
	}
}

func (i *Input) readLine() (string, error) {
	if _, err := io.WriteString(i.out, inputPrompt); err != nil {
		return "", err
	}
	line, err := i.lines.ReadString('\n')
	if line != "" {
		err = nil // the next call reports it
	}
	return strings.TrimRight(line, "\r\n"), err
}

func (i *Input) edit() (string, error) {
	line, err := i.editor.ReadLine()
	if errors.Is(err, term.ErrPasteIndicator) {
		err = nil
	}
	return strings.ReplaceAll(line, pastedBreak, "\n"), err
}

// What a terminal sends around pasted text, and what the editor shows for a line break in that.
const (
	pasteStart  = "\x1b[200~"
	pasteEnd    = "\x1b[201~"
	pastedBreak = "␤"
)

// pasteReader keeps the line breaks of pasted text from sending the message.
type pasteReader struct {
	in      *bufio.Reader
	recent  string // as many of the last bytes as pasteStart has
	pasting bool
	pending string
}

func (r *pasteReader) Read(p []byte) (int, error) {
	for r.pending == "" {
		b, err := r.in.ReadByte()
		if err != nil {
			return 0, err
		}
		r.pending = string([]byte{b})
		r.recent = r.recent[max(0, len(r.recent)+1-len(pasteStart)):] + r.pending
		switch {
		case r.recent == pasteStart || r.recent == pasteEnd:
			r.pasting = r.recent == pasteStart
		case r.pasting && strings.HasSuffix(r.recent, "\r\n"):
			r.pending = ""
		case r.pasting && (b == '\r' || b == '\n'):
			r.pending = pastedBreak
		}
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}
