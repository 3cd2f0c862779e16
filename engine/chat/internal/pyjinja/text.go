package pyjinja

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"shale/engine/jsontree"
)

var (
	letters      = regexp.MustCompile(`\pL+`)
	titleWord    = regexp.MustCompile(`[^-\s({\[<]+`)
	htmlEscaper  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;")
	lineEnd      = regexp.MustCompile(`\r\n|[\n\r\v\f\x1c-\x1e\x{85}\x{2028}\x{2029}]`)
	percentField = regexp.MustCompile(`%[-+0 ]*\d*(?:\.\d+)?.`)
	braceField   = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)
)

func textBuiltins() map[string]builtin {
	converts := func(convert func(string) string) builtin {
		return builtin{"", func(c call) value { return jinja.NewString(convert(c.text(0))) }}
	}
	table := map[string]builtin{
		"|string":     converts(func(s string) string { return s }),
		"|upper":      converts(upper),
		"|lower":      converts(lower),
		"|capitalize": converts(capitalize),
		"|title":      converts(func(s string) string { return titleWord.ReplaceAllStringFunc(s, capitalize) }),
		".title":      converts(func(s string) string { return letters.ReplaceAllStringFunc(s, capitalize) }),
		"|escape":     converts(htmlEscaper.Replace),
		"|trim":       strip(strings.TrimFunc),
		".lstrip":     strip(strings.TrimLeftFunc),
		".rstrip":     strip(strings.TrimRightFunc),
		".startswith": affix(strings.HasPrefix),
		".endswith":   affix(strings.HasSuffix),
		".find":       find(strings.Index),
		".rfind":      find(strings.LastIndex),
		".count":      {"sub", func(c call) value { return jinja.NewInt(int64(strings.Count(c.arg(0).AsString(), c.text(1)))) }},
		"|replace": {"old new count", func(c call) value {
			return jinja.NewString(strings.Replace(c.text(0), c.text(1), c.text(2), c.integer(3, -1)))
		}},
		".split":      {"sep maxsplit", func(c call) value { return textList(split(c.text(0), separator(c), c.integer(2, -1))) }},
		".rsplit":     {"sep maxsplit", splitFromEnd},
		".splitlines": {"", func(c call) value { return textList(lines(c.text(0))) }},
		".join":       {"iterable", func(c call) value { return c.apply("|join", c.arg(1), c.arg(0)) }},
		"|indent":     {"width first blank", indent},
		"|format":     {variadic, formatPercents},
		".format":     {variadic, formatBraces},
		"|tojson":     {"ensure_ascii indent separators sort_keys", toJSON},
		"|from_json":  {"", fromJSON},
		"|safe":       {"", func(c call) value { return c.arg(0) }},
	}
	for name, same := range map[string]string{
		".upper": "|upper", ".lower": "|lower", ".capitalize": "|capitalize", ".strip": "|trim", ".replace": "|replace",
		"|e": "|escape", "|fromjson": "|from_json",
	} {
		table[name] = table[same]
	}
	return table
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || (r >= 0x1C && r <= 0x1F) }

func upper(s string) string { return cases.Upper(language.Und).String(s) }

func lower(s string) string { return cases.Lower(language.Und).String(s) }

func capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return upper(s[:size]) + lower(s[size:])
}

func strip(trim func(string, func(rune) bool) string) builtin {
	return builtin{"chars", func(c call) value {
		if !c.has(1) {
			return jinja.NewString(trim(c.text(0), isSpace))
		}
		return jinja.NewString(trim(c.text(0), func(r rune) bool { return strings.ContainsRune(c.text(1), r) }))
	}}
}

func affix(has func(text, part string) bool) builtin {
	return builtin{"affix", func(c call) value {
		if !c.arg(1).IsList() {
			return jinja.NewBool(has(c.text(0), c.text(1)))
		}
		return jinja.NewBool(slices.ContainsFunc(items(c.arg(1)), func(part value) bool { return has(c.text(0), str(part)) }))
	}}
}

func find(index func(text, part string) int) builtin {
	return builtin{"sub", func(c call) value {
		at := index(c.text(0), c.text(1))
		if at > 0 {
			at = utf8.RuneCountInString(c.text(0)[:at])
		}
		return jinja.NewInt(int64(at))
	}}
}

// split cuts at most so many times, or everywhere for a negative count. Without a separator it cuts at white space.
func split(text, separator string, most int) (parts []string) {
	if separator != "" {
		if most >= 0 {
			most++
		}
		return strings.SplitN(text, separator, most)
	}
	for {
		text = strings.TrimLeftFunc(text, isSpace)
		end := strings.IndexFunc(text, isSpace)
		switch {
		case text == "":
			return parts
		case end < 0 || len(parts) == most:
			return append(parts, text)
		}
		parts = append(parts, text[:end])
		text = text[end:]
	}
}

func reversed(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

func splitFromEnd(c call) value {
	parts := split(reversed(c.text(0)), reversed(separator(c)), c.integer(2, -1))
	slices.Reverse(parts)
	return mapped(parts, func(part string) value { return jinja.NewString(reversed(part)) })
}

func separator(c call) string {
	if c.has(1) {
		return c.text(1)
	}
	return ""
}

func lines(text string) []string {
	parts := lineEnd.Split(text, -1)
	if last := len(parts) - 1; parts[last] == "" {
		return parts[:last]
	}
	return parts
}

func indent(c call) value {
	prefix := indentation(c.apply("|default", c.arg(1), jinja.NewInt(4)))
	parts := lines(c.text(0) + "\n")
	for i, line := range parts {
		if (i == 0 && c.flag(2)) || (i > 0 && (line != "" || c.flag(3))) {
			parts[i] = prefix + line
		}
	}
	return jinja.NewString(strings.Join(parts, "\n"))
}

func formatPercents(c call) value {
	used := 0
	text := percentField.ReplaceAllStringFunc(c.text(0), func(field string) string {
		if field == "%%" {
			return "%"
		}
		used++
		switch v := c.arg(used); field[len(field)-1] {
		case 's':
			return fmt.Sprintf(field, str(v))
		case 'd', 'x', 'c':
			return fmt.Sprintf(field, int64(operand(v)))
		case 'f':
			return fmt.Sprintf(field, operand(v))
		}
		fail("it formats with %q, which Shale lacks", field)
		return ""
	})
	if used != len(c.args)-1 {
		fail("it gives %.40q %d values", c.text(0), len(c.args)-1)
	}
	return jinja.NewString(text)
}

func formatBraces(c call) value {
	used := 0
	return jinja.NewString(braceField.ReplaceAllStringFunc(c.text(0), func(field string) string {
		if field == "{{" || field == "}}" {
			return field[:1]
		}
		name := field[1 : len(field)-1]
		if name == "" {
			name = strconv.Itoa(used)
			used++
		}
		v, given := c.named[name]
		if place, err := strconv.Atoi(name); err == nil && place+1 < len(c.args) {
			v, given = c.args[place+1], true
		}
		if !given {
			fail("it formats with %q, which Shale cannot fill", field)
		}
		return str(v)
	}))
}

func fromJSON(c call) value {
	v, err := jsontree.Parse(c.text(0))
	if err != nil {
		fail("it reads %.40q as JSON: %w", c.text(0), err)
	}
	return toJinja(v)
}
