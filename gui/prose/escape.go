package prose

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/util"
)

// backslashName is the sign of a Windows path, or of TeX outside a formula.
var backslashName = regexp.MustCompile(`\\\pL`)

// unescapeText resolves source[start:end]. Markdown drops a backslash before any punctuation, but a model seldom means
// that. So it goes only where the character would otherwise be Markdown, and never from a path.
func unescapeText(source []byte, start, end int) string {
	var out []byte
	for i := start; i < end; i++ {
		if source[i] == '\\' && i+1 < end {
			if !escapes(source, i) {
				out = append(out, '\\')
			}
			i++
		}
		out = append(out, source[i])
	}
	return string(resolveReferences(out))
}

func resolveReferences(value []byte) []byte {
	return util.ResolveNumericReferences(util.ResolveEntityNames(value))
}

// escapes reports whether the backslash at an offset keeps the next character from being Markdown.
func escapes(source []byte, at int) bool {
	const reach, spaces = 200, " \t\r\n"
	before, after := source[max(0, at-reach):at], source[at:min(len(source), at+reach)]
	before = before[bytes.LastIndexAny(before, spaces)+1:]
	if end := bytes.IndexAny(after, spaces); end >= 0 {
		after = after[:end]
	}
	switch next := source[at+1]; {
	case backslashName.Match(before), backslashName.Match(after):
		return false
	case next == '.', next == ')':
		return len(before) > 0 && len(bytes.Trim(before, "0123456789")) == 0
	case next == '-', next == '+':
		return len(before) == 0
	default:
		return strings.IndexByte("*_`~|#$<>&", next) >= 0
	}
}

// unescapeAddress resolves the address of a link, as Markdown says.
func unescapeAddress(value []byte) string {
	return string(util.UnescapePunctuations(resolveReferences(value)))
}
