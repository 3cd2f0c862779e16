package grammar

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"shale/engine/grammar/internal/regular"
)

// text is the rest of a string of a set, between two characters.
type text struct {
	set    *regular.Set
	at     regular.Place
	quoted bool // it is JSON: it has escapes, and ends in a quote
}

// quoted is a JSON string of a set.
func (a *automaton) quoted(set *regular.Set) *state {
	if set == nil {
		return nil
	}
	return a.prepend(a.literal(`"`), a.text(text{set, set.Start(), true}))
}

// bare is a string of a set as it is.
func (a *automaton) bare(set *regular.Set) *state {
	if set == nil {
		return nil
	}
	return a.text(text{set, set.Start(), false})
}

var (
	leadBytes         = span(0xC2, 0xF4)
	continuationBytes = span(0x80, 0xBF)
	escapeLetters     = bytesOf(`"\/bfnrtu`)
	hexDigits         = bytesOf("0123456789abcdefABCDEF")
)

func (a *automaton) text(t text) *state {
	if s := a.states[t]; s != nil {
		return s
	}
	a.meter.Spend(2)
	var first byteSet
	from, to := t.set.Span(t.at)
	if from <= to && from < utf8.RuneSelf {
		first = span(byte(from), byte(min(to, utf8.RuneSelf-1)))
	}
	if from <= to && to >= utf8.RuneSelf {
		first = first.or(leadBytes)
	}
	if t.quoted {
		first = first.or(bytesOf(`"\`))
	}
	return a.intern(t, !t.quoted && t.set.Ends(t.at), first)
}

func (t text) next(a *automaton, b byte) *state {
	switch {
	case t.quoted && b == '"' && t.set.Ends(t.at):
		return a.end
	case t.quoted && b == '\\' && t.allowsEscaped(0, unicode.MaxRune):
		return a.intern(escape{t}, false, escapeLetters)
	case t.quoted && (b == '"' || b == '\\' || b < ' '):
		return nil
	case b < utf8.RuneSelf:
		return t.after(a, rune(b))
	case b < 0xE0:
		return wide{t, rune(b & 0x1F), 1, 0x80}.state(a)
	case b < 0xF0:
		return wide{t, rune(b & 0x0F), 2, 0x800}.state(a)
	}
	return wide{t, rune(b & 0x07), 3, 0x10000}.state(a)
}

func (t text) after(a *automaton, r rune) *state {
	at, ok := t.set.Step(t.at, r)
	if !ok {
		return nil
	}
	t.at = at
	return a.text(t)
}

// The code points that UTF-16 uses in pairs, and that are no characters.
const firstHigh, firstLow, lastLow = 0xD800, 0xDC00, 0xDFFF

// allowsAny reports whether a character of a range may come next.
func (t text) allowsAny(first, last rune) bool {
	return t.set.AllowsAny(t.at, first, min(last, firstHigh-1)) || t.set.AllowsAny(t.at, max(first, lastLow+1), min(last, unicode.MaxRune))
}

// escapable is all characters but ASCII's letters and digits, "-", ".", "_" and the space. No writer of JSON escapes those,
// and a model that is kept from the key it wants should not spell another with escapes.
var escapable = [][2]rune{{0, 0x1F}, {'!', ','}, {'/', '/'}, {':', '@'}, {'[', '^'}, {'`', '`'}, {'{', unicode.MaxRune}}

func (t text) allowsEscaped(first, last rune) bool {
	return slices.ContainsFunc(escapable, func(span [2]rune) bool { return t.allowsAny(max(first, span[0]), min(last, span[1])) })
}

// wide is within a character of several bytes.
type wide struct {
	text
	bits    rune
	missing int  // bytes
	least   rune // the first character that needs this many
}

func (w wide) state(a *automaton) *state {
	first := w.bits << (6 * w.missing)
	last := first | (1<<(6*w.missing) - 1)
	switch {
	case !w.allowsAny(max(first, w.least), last):
		return nil
	case w.missing == 0:
		return w.after(a, first)
	}
	// Where the character makes no difference, its bits are forgotten. Else each would be a state of its own.
	if at, same := w.set.StepAll(w.at, first, last); same && first >= w.least && utf8.ValidRune(last) {
		w.at = at
		return a.prepend(a.run(continuationBytes, w.missing), a.text(w.text))
	}
	return a.intern(w, false, continuationBytes)
}

func (w wide) next(a *automaton, b byte) *state {
	w.bits = w.bits<<6 | rune(b&0x3F)
	w.missing--
	return w.state(a)
}

// escape is after a backslash.
type escape struct{ text }

func (e escape) next(a *automaton, b byte) *state {
	if b == 'u' {
		return codeUnit{text: e.text, missing: 4}.state(a)
	}
	return e.after(a, rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, b)]))
}

// codeUnit is within the digits of \u.
type codeUnit struct {
	text
	high    rune // the first half of a pair, if this is the second
	bits    rune
	missing int // digits
}

func (u codeUnit) state(a *automaton) *state {
	first := u.bits << (4 * u.missing)
	last := first | (1<<(4*u.missing) - 1)
	switch {
	case !u.possible(first, last):
		return nil
	case u.missing > 0:
		return a.intern(u, false, hexDigits)
	case u.high != 0:
		return u.after(a, utf16.DecodeRune(u.high, first))
	case utf16.IsSurrogate(first):
		return a.prepend(a.literal(`\u`), codeUnit{text: u.text, high: first, missing: 4}.state(a))
	}
	return u.after(a, first)
}

// possible reports whether a code unit of a range can begin or end a character that may come next.
func (u codeUnit) possible(first, last rune) bool {
	if u.high != 0 {
		first, last = max(first, firstLow), min(last, lastLow)
		return first <= last && u.allowsAny(utf16.DecodeRune(u.high, first), utf16.DecodeRune(u.high, last))
	}
	if u.allowsEscaped(first, last) {
		return true
	}
	first, last = max(first, firstHigh), min(last, firstLow-1)
	return first <= last && u.allowsAny(utf16.DecodeRune(first, firstLow), utf16.DecodeRune(last, lastLow))
}

func (u codeUnit) next(a *automaton, b byte) *state {
	digit, _ := strconv.ParseUint(string(b), 16, 4) // the state takes no other bytes
	u.bits = u.bits<<4 | rune(digit)
	u.missing--
	return u.state(a)
}
