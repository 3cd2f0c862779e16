package grammar

import (
	"slices"
	"strings"
)

// Unbounded is the most repeats where there is no limit.
const Unbounded = -1

type ruleKind uint8

const (
	choice ruleKind = iota
	sequence
	repeat
	literal
	class
)

// Rule is a set of byte strings, built from smaller ones. Rules may refer to each other in circles.
type Rule struct {
	kind        ruleKind
	parts       []*Rule
	text        string   // of a literal
	bytes       *byteSet // of a class
	least, most int      // of a repeat
}

type byteSet [256]bool

// Literal is one text.
func Literal(text string) *Rule {
	if text == "" {
		return Sequence()
	}
	return &Rule{kind: literal, text: text}
}

// Sequence is its parts, one after another.
func Sequence(parts ...*Rule) *Rule { return &Rule{kind: sequence, parts: parts} }

// Choice is any one of its parts. Without parts, nothing matches it.
func Choice(parts ...*Rule) *Rule { return &Rule{kind: choice, parts: parts} }

// Repeat is from least to most of part in a row. The part must not match the empty text.
func Repeat(part *Rule, least, most int) *Rule {
	if most != Unbounded && most < least {
		return Choice()
	}
	return &Rule{kind: repeat, parts: []*Rule{part}, least: least, most: most}
}

// Optional is part, or nothing.
func Optional(part *Rule) *Rule { return Choice(part, Sequence()) }

// span is one byte from first to last, but none of except.
func span(first, last byte, except string) *Rule {
	var set byteSet
	for b := int(first); b <= int(last); b++ {
		set[b] = strings.IndexByte(except, byte(b)) < 0
	}
	return &Rule{kind: class, bytes: &set}
}

// Avoiding is any text, valid UTF-8 or not, that holds none of words.
func Avoiding(words ...string) *Rule {
	// There is a rule for each start of a word that the text so far may end in.
	rules, letters := map[string]*Rule{"": Choice()}, strings.Join(words, "")
	for _, word := range words {
		for i := range len(word) {
			rules[word[:i]] = Choice()
		}
	}
	other := Sequence(span(0, 0xFF, letters), rules[""])
	for start, rule := range rules {
		rule.parts = []*Rule{Sequence(), other}
		for i := range len(letters) {
			text := start + letters[i:i+1]
			completes := slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(text, word) })
			if completes || strings.IndexByte(letters, letters[i]) < i {
				continue
			}
			for rules[text] == nil {
				text = text[1:]
			}
			rule.parts = append(rule.parts, Sequence(Literal(letters[i:i+1]), rules[text]))
		}
	}
	return rules[""]
}

// Grammar is a set of texts in which every start can be finished. It is read-only, and so safe for concurrent use.
type Grammar struct{ root *Rule }

// New makes a grammar of root, and takes over its rules. It reports false if no text matches.
func New(root *Rule) (*Grammar, bool) { return &Grammar{root}, prune(root) }

// prune cuts off every way that no finite text can complete, and reports whether one is left.
func prune(root *Rule) bool {
	rules, users := []*Rule{root}, map[*Rule][]*Rule{root: nil}
	missing := map[*Rule]int{} // how many more of its parts must prove possible
	var possible []*Rule
	for i := 0; i < len(rules); i++ {
		r := rules[i]
		for _, part := range r.parts {
			if _, seen := users[part]; !seen {
				rules = append(rules, part)
			}
			users[part] = append(users[part], r)
		}
		if missing[r] = r.needs(); missing[r] == 0 {
			possible = append(possible, r)
		}
	}
	for i := 0; i < len(possible); i++ {
		for _, user := range users[possible[i]] {
			if missing[user]--; missing[user] == 0 {
				possible = append(possible, user)
			}
		}
	}
	impossible := func(r *Rule) bool { return missing[r] > 0 }
	for _, r := range possible {
		if r.kind == choice {
			r.parts = slices.DeleteFunc(r.parts, impossible)
		} else if r.kind == repeat && impossible(r.parts[0]) {
			r.most = 0
		}
	}
	return !impossible(root)
}

func (r *Rule) needs() int {
	switch {
	case r.kind == sequence:
		return len(r.parts)
	case r.kind == choice, r.kind == repeat && r.least > 0, r.kind == class && *r.bytes == byteSet{}:
		return 1
	}
	return 0
}
