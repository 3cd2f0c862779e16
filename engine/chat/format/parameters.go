package format

import (
	"strings"
	"sync"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// parameters is how a spelling writes arguments in tags. A string stands as it is, and any other value as JSON.
type parameters struct {
	open, named string // around the name
	value       Tags
	labels      map[jsontree.Kind]string // if set, one of them stands before each value

	once    sync.Once
	strings grammar.Texts // those that hold no end of a value
}

var parameterNames = sync.OnceValue(func() grammar.Texts {
	return grammar.Scan(false,
		func(_ bool, b byte) (begun, ok bool) { return true, b >= ' ' && b != '<' && b != '"' },
		func(begun bool) bool { return begun })
})

// ends are what ends a value under a grammar: its closing tag, with the tag that comes next.
func (ps *parameters) ends(s *spelling) []string {
	return []string{ps.value.Close + s.gap + ps.open, ps.value.Close + s.gap + s.call.Close}
}

func (ps *parameters) tagging(s *spelling) grammar.Tagging {
	ps.once.Do(func() { ps.strings = grammar.TextsWithout(ps.ends(s)...) })
	between := ps.named
	if ps.value.Open != "" {
		between += s.gap + ps.value.Open
	}
	return grammar.Tagging{
		Open: ps.open, Between: between, Close: ps.value.Close + s.gap,
		Names: parameterNames(), Strings: ps.strings, Ends: ps.ends(s), Labels: ps.labels,
	}
}

func (ps *parameters) markup(s *spelling) *markup {
	m := &markup{
		section: s.section, call: s.call, valueClose: ps.value.Close, parameter: ps.read, after: closing{s},
		exactValue: func(r *taggedReader) callReader { return &endedValueReader{call: r, ends: ps.ends(s)} },
	}
	if m.section.Open == "" {
		m.section = m.call
	}
	return m
}

// read moves past the tags before a value. Under a grammar its name may have any length.
func (ps *parameters) read(l *lookahead, exact bool) (p parameter, found bool) {
	ahead := *l
	defer func() { l.starved = ahead.starved }()
	if !ahead.take(ps.open) {
		return p, false
	}
	window := ahead.rest
	if !exact {
		window = window[:min(len(window), MaxNameBytes+1)]
	}
	end := strings.IndexAny(window, "<\"\n")
	if end < 0 && (exact || len(window) <= MaxNameBytes) {
		ahead.starve()
	}
	p.name = window[:max(0, end)]
	ahead.rest = ahead.rest[len(p.name):]
	if p.name == "" || !ahead.take(ps.named) {
		return p, false
	}
	if ps.value.Open != "" {
		ahead.skipGap()
		if !ahead.take(ps.value.Open) {
			return p, false
		}
	}
	label := ""
	for kind, text := range ps.labels {
		if ahead.sees(text) {
			p.kinds |= kind
			label = text
		}
	}
	if ps.labels != nil && !ahead.take(label) {
		return p, false
	}
	l.rest = ahead.rest
	return p, true
}

// endedValueReader reads a value that a grammar keeps from holding any of its ends.
type endedValueReader struct {
	call *taggedReader
	ends []string
}

func (r *endedValueReader) read(p *answerParser) bool {
	at, certain := len(p.held), len(p.held)
	for _, end := range r.ends {
		if i := strings.Index(p.held, end); i >= 0 {
			at = min(at, i)
		}
		certain = min(certain, Unfinished(p.held, end))
	}
	if at < len(p.held) {
		r.call.addToValue(p, p.held[:at])
		r.call.endValue(p, p.held[at+len(r.call.valueClose):])
		return true
	}
	r.call.addToValue(p, p.held[:certain])
	p.held = p.held[certain:]
	return false
}
