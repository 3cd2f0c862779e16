package disk

import (
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Tidy removes what comes along when text is pasted: spaces, invisible marks and enclosing quotes.
func Tidy(text string) string {
	for {
		text = strings.Trim(text, " \t\r\n\u00a0\ufeff\u200b\u202a\u202c")
		before := text
		for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}, {"`", "`"}} {
			if rest, ok := strings.CutPrefix(text, quotes[0]); ok && strings.HasSuffix(rest, quotes[1]) {
				text = strings.TrimSuffix(rest, quotes[1])
			}
		}
		if text == before {
			return text
		}
	}
}

// Absolute turns a path as typed, or as dropped from a file manager, into an absolute one.
func Absolute(typed string) string {
	if u, err := url.Parse(typed); err == nil && u.Scheme == "file" && u.Path != "" {
		typed = u.Path
		if runtime.GOOS == "windows" {
			typed = strings.TrimPrefix(typed, "/")
		}
	}
	if rest, ok := strings.CutPrefix(typed, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		if home, err := os.UserHomeDir(); err == nil {
			typed = home + rest
		}
	}
	if runtime.GOOS != "windows" && !Exists(typed) {
		typed = strings.ReplaceAll(typed, `\ `, " ") // as a terminal writes it
	}
	if abs, err := filepath.Abs(typed); err == nil {
		return abs
	}
	return typed
}
