package document

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"shale/internal/fault"
)

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	data, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTextAsPeopleSaveItIsItsCleanForm(t *testing.T) {
	const clean = "  café 直す مرحبا 🙂\n\tA PDF begins with %PDF-1.4\n\nend"
	windows := strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n"
	for name, data := range map[string]string{
		"clean":      clean,
		"last break": clean + "\n",
		"blank end":  clean + "\n \t\n  ",
		"BOM, CRLF":  "\ufeff" + windows,
		"CR":         strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 LE":  encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), windows),
		"UTF-16 BE":  encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), windows),
	} {
		if got, err := Read(t.Context(), "a.txt", []byte(data)); err != nil || got.Text != clean {
			t.Errorf("%s: got %q and %v, want %q", name, got.Text, err, clean)
		}
	}
}

func TestOtherFilesGetTheirCause(t *testing.T) {
	for data, want := range map[string]string{
		encoded(t, charmap.Windows1252, "one\ncafé\n"):                             "line 2 is in another encoding",
		encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "café"): "zero bytes",
		encoded(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "one"):           "zero bytes",
		"\x7fELF\x02\x01\x01\x00":                                                  "zero bytes",
		"\x00\x00\x00\x18ftypmp42":                                                 "a video",
		"PK\x03\x04\x14\x00":                                                       "office document",
		"\ufeff \r\n":                                                              "empty",
		strings.Repeat("a", MaxTextBytes+1):                                        "4 MiB of text",
	} {
		if _, err := Read(t.Context(), "a.txt", []byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", data, err, want)
		}
	}
}

func TestAFolderOrAHugeFileIsNotRead(t *testing.T) {
	dir := t.TempDir()
	huge := filepath.Join(dir, "huge")
	if err := errors.Join(os.WriteFile(huge, nil, 0o600), os.Truncate(huge, MaxBytes+1)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, huge} {
		if data, err := ReadFile(path); !errors.Is(err, fault.Invalid) || data != nil {
			t.Errorf("%s: got %d bytes and %v, want a refusal", path, len(data), err)
		}
	}
}

func TestNoTextClosesItsQuote(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		text := "a"
		for range random.IntN(12) {
			text += []string{"`", "```", "\n", "a"}[random.IntN(4)]
		}
		heading, rest, _ := strings.Cut(Quote("my\nnotes.txt", text), "\n")
		fence, rest, _ := strings.Cut(rest, "\n")
		if heading != "File: my notes.txt" || rest != text+"\n"+fence || strings.Contains(text, fence) {
			t.Fatalf("got %q, %q and %q for %q", heading, fence, rest, text)
		}
	}
}
