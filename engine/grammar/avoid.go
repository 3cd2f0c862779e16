package grammar

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// tagSet is tags that some text must not hold. Each begins with "<".
type tagSet []string

// after returns the longest end of a text that begins a tag, given that of the text before its last byte.
func (tags tagSet) after(tail string, b byte) (next string, completes bool) {
	for next = tail + string([]byte{b}); next != ""; next = next[1:] {
		if i := slices.IndexFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, next) }); i >= 0 {
			return next, tags[i] == next
		}
	}
	return "", false
}

// TextsWithout returns strings that hold none of some tags. It takes all characters past ASCII for the same.
func TextsWithout(tags ...string) Texts {
	const wide = utf8.RuneSelf
	folded := make(tagSet, len(tags))
	for i, tag := range tags {
		var bytes []byte
		for _, r := range tag {
			bytes = append(bytes, byte(min(r, wide)))
		}
		folded[i] = string(bytes)
	}
	return Scan("",
		func(tail string, b byte) (string, bool) {
			tail, completes := folded.after(tail, b)
			return tail, !completes
		},
		func(string) bool { return true })
}

// avoidance is the texts of a state that hold none of some tags. Unlike an exception it does not search ahead, so the
// state must leave another way to go on wherever it has begun one.
type avoidance struct {
	inner *state
	tags  *tagSet
	tail  string
}

func (a *automaton) avoid(v avoidance) *state {
	if v.inner == nil || v.inner == a.end {
		return v.inner
	}
	return a.intern(v, v.inner.complete, v.inner.first)
}

func (v avoidance) next(a *automaton, b byte) *state {
	tail, completes := v.tags.after(v.tail, b)
	if completes {
		return nil
	}
	return a.avoid(avoidance{a.step(v.inner, b), v.tags, tail})
}
