// Package lark turns the grammars that OpenAI's clients give a custom tool into the pattern of a JSON schema. That is
// possible for a regular expression, and for a grammar in Lark's syntax in which no rule holds itself.
package lark

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"shale/internal/units"
)

const (
	maxBytes = 16 * units.KiB // of a grammar and of its pattern
	literal  = `"(?:\\.|[^"\\\n])*"`
)

var (
	// word matches the words of a grammar. A name may have a priority, and one that is being defined has its colon.
	word = regexp.MustCompile(`(?m)//.*|#.*|%.*|^[ \t]*[?!]?\w+(?:\.-?\d+)?[ \t]*:|->\s*\w+|` +
		literal + `\s*\.\.\s*` + literal + `|` + literal + `i?|/(?:\\.|[^/\\\n])+/[a-z]*|~\s*\d+(?:\s*\.\.\s*\d+)?|\{[\d, ]+\}|\w+|\S`)
	name       = regexp.MustCompile(`\w+`)
	number     = regexp.MustCompile(`\d+`)
	regexPiece = regexp.MustCompile(`(?s)\\u[[:xdigit:]]{4}|\\.|\(\?[a-zA-Z-]*s|.`)
)

// common holds terminals of Lark's library.
var common = map[string]string{
	"LF": `\n`, "CR": `\r`, "NEWLINE": `(?:\r?\n)+`, "WS": `[ \t\f\r\n]+`, "WS_INLINE": `[ \t]+`,
	"DIGIT": `[0-9]`, "HEXDIGIT": `[0-9a-fA-F]`, "INT": `[0-9]+`, "SIGNED_INT": `[-+]?[0-9]+`,
	"LETTER": `[a-zA-Z]`, "LCASE_LETTER": `[a-z]`, "UCASE_LETTER": `[A-Z]`, "WORD": `[a-zA-Z]+`, "CNAME": `[a-zA-Z_][a-zA-Z0-9_]*`,
}

// Pattern returns a pattern that matches just the texts of a grammar, whose syntax is "lark" or "regex". Its errors
// continue the sentence "The grammar cannot be enforced:".
func Pattern(grammarSyntax, definition string) (pattern string, err error) {
	switch {
	case len(definition) > maxBytes:
		err = fmt.Errorf("it is larger than %s", units.Bytes(maxBytes))
	case grammarSyntax == "regex":
		pattern, err = regex(definition, "")
	case grammarSyntax == "lark":
		pattern, err = fromLark(definition)
	default:
		err = fmt.Errorf("its syntax is %.40q, not lark or regex", grammarSyntax)
	}
	if err != nil {
		return "", err
	}
	pattern = "^" + pattern + "$"
	if _, err := syntax.Parse(pattern, syntax.Perl); err != nil {
		return "", err
	}
	return pattern, nil
}

// regex spells out each dot, which in a schema's pattern would not match a carriage return.
func regex(text, flags string) (pattern string, err error) {
	if strings.Trim(flags, "is") != "" {
		return "", fmt.Errorf("it has the flags %q", flags)
	}
	inClass := false
	pattern = regexPiece.ReplaceAllStringFunc(text, func(piece string) string {
		switch {
		case strings.HasPrefix(piece, `\u`):
			return `\x{` + piece[2:] + "}"
		case piece == "[" || piece == "]":
			inClass = piece == "["
		case inClass:
		case strings.HasPrefix(piece, "(?"):
			err = errors.New("it sets the flag s within an expression")
		case piece == "." && strings.Contains(flags, "s"):
			return `[\s\S]`
		case piece == ".":
			return `[^\n]`
		}
		return piece
	})
	return "(?" + strings.Trim(flags, "s") + ":" + pattern + ")", err
}

// rules holds the words of each rule and terminal.
type rules struct {
	words map[string][]string
	open  []string // the rules that are being expanded
	spent int      // words so far
}

func fromLark(definition string) (string, error) {
	g, current := rules{words: map[string][]string{}}, ""
	for _, w := range word.FindAllString(definition, -1) {
		switch {
		case strings.HasPrefix(w, "//") || w[0] == '#' || strings.HasPrefix(w, "->"):
		case w[0] == '%':
			if err := g.directive(w); err != nil {
				return "", err
			}
		case len(w) > 1 && strings.HasSuffix(w, ":"):
			current = name.FindString(w)
			g.words[current] = []string{}
		case current == "":
			return "", fmt.Errorf("it begins with %.40q, not with a rule", w)
		default:
			g.words[current] = append(g.words[current], w)
		}
	}
	return g.expand("start")
}

func (g *rules) directive(line string) error {
	names := name.FindAllString(line, -1)
	unknown := func(terminal string) bool { return common[terminal] == "" }
	if len(names) < 3 || strings.Contains(line, "->") || names[0] != "import" || names[1] != "common" || slices.ContainsFunc(names[2:], unknown) {
		return fmt.Errorf("it has %.60q", strings.TrimSpace(line))
	}
	for _, terminal := range names[2:] {
		g.words[terminal] = []string{"/" + common[terminal] + "/"}
	}
	return nil
}

func (g *rules) expand(rule string) (string, error) {
	words, defined := g.words[rule]
	switch {
	case !defined:
		return "", fmt.Errorf("it does not define %.40q", rule)
	case slices.Contains(g.open, rule):
		return "", fmt.Errorf("its rule %.40q holds itself", rule)
	}
	g.open = append(g.open, rule)
	pattern := "(?:"
	for _, w := range words {
		part, err := g.translate(w)
		if err != nil {
			return "", err
		}
		pattern += part
		g.spent++
		if max(len(pattern), g.spent) > maxBytes {
			return "", fmt.Errorf("it unfolds to more than %s", units.Bytes(maxBytes))
		}
	}
	g.open = g.open[:len(g.open)-1]
	return pattern + ")", nil
}

func (g *rules) translate(w string) (string, error) {
	if same, is := map[string]string{"(": "(?:", ")": ")", "[": "(?:(?:", "]": ")?)", "|": "|", "?": "?", "*": "*", "+": "+"}[w]; is {
		return same, nil
	}
	switch {
	case len(w) == 1:
	case w[0] == '"':
		return quoted(w)
	case w[0] == '/':
		end := strings.LastIndexByte(w, '/')
		return regex(w[1:end], w[end+1:])
	case w[0] == '~':
		return "{" + strings.Join(number.FindAllString(w, -1), ",") + "}", nil
	case w[0] == '{':
		return strings.Replace(strings.ReplaceAll(w, " ", ""), "{,", "{0,", 1), nil
	}
	if !name.MatchString(w) {
		return "", fmt.Errorf("it has %q out of place", w)
	}
	return g.expand(w)
}

var texts = regexp.MustCompile(literal)

// quoted translates a text, or the range between two.
func quoted(w string) (string, error) {
	var parts []string
	for _, part := range texts.FindAllString(w, -1) {
		text, err := strconv.Unquote(part)
		if err != nil {
			return "", fmt.Errorf("it has the text %.40s, with an unknown escape", part)
		}
		parts = append(parts, regexp.QuoteMeta(text))
	}
	switch {
	case len(parts) == 2:
		return "[" + parts[0] + "-" + parts[1] + "]", nil
	case strings.HasSuffix(w, "i"):
		return "(?i:" + parts[0] + ")", nil
	}
	return "(?:" + parts[0] + ")", nil
}
