package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/picture/picturetest"
	"shale/engine/synth"
)

func TestRunShowsPictures(t *testing.T) {
	useRuntime(t)
	spec, dir := synth.TinyQwen4Exp(), t.TempDir()
	spec.Pictures = true
	encoder, good, bad := filepath.Join(dir, "mmproj.gguf"), filepath.Join(dir, "a, b.png"), filepath.Join(dir, "scan.png")
	for _, err := range []error{
		synth.WriteEncoder(t.Context(), encoder, synth.TinyEncoder()),
		os.WriteFile(good, picturetest.Pattern(t, 256, 256, 1), 0o600),
		os.WriteFile(bad, []byte("%PDF-1.7"), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"run", enginetest.Generate(t, spec), "what", "--cpu", "--threads", "1", "--max-tokens", "1", "--mmproj", encoder, "--image", good, "--image"}
	if code, _, stderr := runMain("", append(args, good)...); code != 0 || !strings.Contains(stderr, "Pictures: 128 of the prompt's tokens") {
		t.Errorf("two pictures: code %d, stderr %q", code, stderr)
	}
	if code, _, stderr := runMain("", append(args, bad)...); code == 0 || !strings.HasPrefix(stderr, "scan.png is a PDF file") {
		t.Errorf("a PDF: code %d, stderr %q; want it refused before the model loads", code, stderr)
	}
}

func TestPipedTextJoinsThePrompt(t *testing.T) {
	for _, c := range []struct{ piped, words, want string }{
		{"a log\r\n", "What failed?", "a log\n\nWhat failed?"}, {"", "Why?", "Why?"}, {"\n", "Why?", "Why?"}, {"Why?\n", "-", "Why?"},
	} {
		if got, err := readPrompt(strings.Fields(c.words), strings.NewReader(c.piped)); got != c.want || err != nil {
			t.Errorf("%q into %q: got %q, %v; want %q", c.piped, c.words, got, err, c.want)
		}
	}
}
