package regular

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JavaScript's \s and \S, as the insides of a class. Go's hold ASCII alone.
const (
	spaces    = `\t-\r \xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}`
	notSpaces = `\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}\x{2030}-\x{205E}` +
		`\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}`
)

// token is the next escape, class or character of a pattern.
var token = regexp.MustCompile(`(?s)^(?:` + escape + `|\[(?:\\.|\[:[a-z]+:\]|[^\]\\])*\]|.)`)

// classToken is the same within a class.
var classToken = regexp.MustCompile(`(?s)^(?:` + escape + `|.)`)

const escape = `\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\[upP]\{[\w=]+\}|\\c[A-Za-z]|\\.`

// translate writes a pattern of JavaScript in Go's syntax. What Go lacks is left for its parser to refuse.
func translate(pattern string) string {
	var out strings.Builder
	for pattern != "" {
		t := token.FindString(pattern)
		pattern = pattern[len(t):]
		switch {
		case t == ".":
			out.WriteString(`[^\n\r\x{2028}\x{2029}]`)
		case t == "[^]":
			out.WriteString(`(?s:.)`)
		case t == "[]":
			out.WriteString(`[^\x00-\x{10FFFF}]`)
		case t == `\s` || t == `\S`:
			out.WriteString("[" + translateEscape(t) + "]")
		case t[0] == '[':
			out.WriteString(translateClass(t))
		default:
			out.WriteString(translateEscape(t))
		}
	}
	return out.String()
}

func translateClass(class string) string {
	var out strings.Builder
	for class != "" {
		t := classToken.FindString(class)
		class = class[len(t):]
		switch {
		case t == `\b`:
			out.WriteString(`\x08`)
		case t == "-" && len(class) > 1 && class[0] == '\\' && strings.ContainsAny(class[1:2], "dDsSwW"):
			out.WriteString(`\-`) // no range ends in a class
		case (t == `\s` || t == `\S`) && strings.HasPrefix(class, "-"):
			out.WriteString(translateEscape(t) + `\`)
		default:
			out.WriteString(translateEscape(t))
		}
	}
	return out.String()
}

func translateEscape(t string) string {
	if len(t) < 2 || t[0] != '\\' {
		return t
	}
	switch letter := t[1]; {
	case letter == 's':
		return spaces
	case letter == 'S':
		return notSpaces
	case letter >= utf8.RuneSelf:
		return t[1:]
	case len(t) == 2:
		return t
	case letter == 'c':
		return fmt.Sprintf(`\x%02X`, t[2]%32)
	case letter != 'u':
		if _, name, found := strings.Cut(t, "="); found { // \p{Script=Greek}
			return t[:3] + name
		}
		return t
	case t[2] == '{':
		return `\x` + t[2:]
	case len(t) == len(`\uD83E\uDD80`):
		high, _ := strconv.ParseUint(t[2:6], 16, 16) // the token has four digits here
		low, _ := strconv.ParseUint(t[8:], 16, 16)
		return fmt.Sprintf(`\x{%X}`, utf16.DecodeRune(rune(high), rune(low)))
	}
	return `\x{` + t[2:] + "}"
}

type lookahead struct {
	pattern  string
	negative bool
}

// cutLookaheads takes off the lookaheads that follow a pattern's opening ^, as in rules for passwords and in Zod's
// pattern for an email address. Each is then a pattern of its own.
func cutLookaheads(pattern string) (found []lookahead, rest string) {
	rest, anchored := strings.CutPrefix(pattern, "^")
	if !anchored {
		return nil, pattern
	}
	for strings.HasPrefix(rest, "(?=") || strings.HasPrefix(rest, "(?!") {
		end := 3 + indexOutsideGroups(rest[3:], ")")
		if end < 3 {
			return nil, pattern
		}
		found = append(found, lookahead{pattern: "^(?:" + rest[3:end] + ")", negative: rest[2] == '!'})
		rest = rest[end+1:]
	}
	if indexOutsideGroups(rest, "|") >= 0 || strings.IndexAny(rest, "?*+{") == 0 {
		return nil, pattern // they do not hold for all of it
	}
	return found, "^" + rest
}

func indexOutsideGroups(pattern, wanted string) int {
	depth := 0
	for at := 0; at < len(pattern); {
		t := token.FindString(pattern[at:])
		switch {
		case t == wanted && depth == 0:
			return at
		case t == "(":
			depth++
		case t == ")":
			depth--
		}
		at += len(t)
	}
	return -1
}
