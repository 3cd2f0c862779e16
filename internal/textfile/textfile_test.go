package textfile

import (
	"errors"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"é\nb": "é\nb", "\ufeffé\r\nb": "é\nb", "é\rb": "é\nb", "": "", "\xe9": "\ufffd", "\ufeff\xe9": "\ufffd",
		"\xff\xfe\xe9\x00\r\x00\n\x00b\x00": "é\nb", "\xfe\xff\x00\xe9\x00\n\x00b": "é\nb",
	} {
		if got := Decode([]byte(saved)); got != want {
			t.Errorf("Decode(%q) = %q, want %q", saved, got, want)
		}
	}
}

func TestDecodeStrict(t *testing.T) {
	for saved, want := range map[string]string{
		"\ufeffé\r\n\ufffd": "é\r\n\ufffd", "\xff\xfe\xe9\x00b\x00": "éb", "caf\xe9": "", "\ufeff\xe9b": "",
	} {
		got, err := DecodeStrict([]byte(saved))
		if (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("DecodeStrict(%q) = %q, %v; want %q", saved, got, err, want)
		}
	}
}

func TestLimit(t *testing.T) {
	if got, err := ReadAll(strings.NewReader("abc"), 3); got != "abc" || err != nil {
		t.Errorf("at the limit: got %q, %v", got, err)
	}
	if _, err := ReadAll(strings.NewReader("abcd"), 3); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: got %v, want ErrTooLarge", err)
	}
}
