package terminal

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"golang.org/x/term"
)

func TestAPasteIsOneMessageWhateverItsLinesAndLength(t *testing.T) {
	long := strings.Repeat("é", 5000)
	keys := "see: " + pasteStart + "a\rb\r\n\tc\n" + long + pasteEnd + "?\r" + pasteStart + "x\ry" + pasteEnd + "\r"
	in := Input{editor: term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&pasteReader{in: bufio.NewReader(strings.NewReader(keys))}, io.Discard}, inputPrompt)}
	for _, want := range []string{"see: a\nb\n\tc\n" + long + "?", "x\ny"} {
		if got, err := in.edit(); got != want || err != nil {
			t.Errorf("got %d bytes, %.30q, and %v; want %d, %.30q", len(got), got, err, len(want), want)
		}
	}
}
