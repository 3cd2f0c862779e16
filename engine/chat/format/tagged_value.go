package format

import "strings"

// freeValueReader reads a tagged value that no grammar holds. Nothing in it is escaped, so a closing tag may be text,
// and models also forget and double these tags.
//
// A closing tag in its usual place, with another parameter or the end of the reply after it, ends the value at once. Any
// other end is in doubt until more of the reply is there: if a closing tag is then left over, the value runs up to that.
// Where two readings remain, the call is broken, and is never reported as whole.
type freeValueReader struct {
	call  *taggedReader
	fresh bool // none of the value was read
	block bool // it begins on a line of its own, and so should its closing tag

	depth   int  // the parameters that its text has opened and not closed
	nested  bool // its text has opened a function
	strayed bool // its text has a closing tag that could have been meant
}

// verdict is what a place in a value turns out to be.
type verdict int

const (
	isText verdict = iota // up to the lookahead's place
	isEnd                 // the lookahead is past the closing tags
	isBroken
)

func (r *freeValueReader) read(p *answerParser) bool {
	if r.fresh {
		r.block = strings.HasPrefix(p.held, "\n")
	}
	for i := 0; i < len(p.held); {
		if b := p.held[i]; b != '\n' && b != '<' {
			i++
			continue
		}
		l, before := p.look(i), *r
		v := r.judge(p, &l)
		switch {
		case l.starved:
			*r = before
			r.take(p, i)
			return false
		case v == isText:
			i = max(i+1, len(p.held)-len(l.rest))
			continue
		}
		r.take(p, i)
		if v == isBroken {
			p.over = true
		} else {
			r.call.endValue(p, l.rest)
		}
		return true
	}
	r.take(p, len(p.held))
	return false
}

func (r *freeValueReader) take(p *answerParser, n int) {
	text := p.held[:n]
	p.held = p.held[n:]
	if r.fresh && n > 0 {
		text = strings.TrimPrefix(text, "\n")
		r.fresh = false
	}
	r.call.addToValue(p, text)
}

// judge looks at a newline or a "<".
func (r *freeValueReader) judge(p *answerParser, l *lookahead) verdict {
	m := r.call.markup
	ownLine := m.lines && l.take("\n")
	inPlace := ownLine || !r.block
	if l.take(m.valueClose) {
		return r.judgeCloser(p, l, ownLine, inPlace)
	}
	ahead := *l
	next, opens := m.parameter(&ahead, false)
	lacksCloser := ownLine && opens && r.depth == 0 && !r.nested && r.call.expects(next.name)
	if ownLine && !opens && ahead.take(m.call.Close) {
		ahead.skipGap()
		lacksCloser = ahead.sees(m.section.Close) || ahead.atEnd()
	}
	opens = opens && inPlace && (!r.block || ahead.sees("\n"))
	r.nested = r.nested || (inPlace && l.sees(m.call.Open))
	l.starved = l.starved || ahead.starved
	switch {
	case lacksCloser:
		return r.doubt(p, l, false)
	case opens:
		r.depth++
		l.rest = ahead.rest
	}
	return isText
}

func (r *freeValueReader) judgeCloser(p *answerParser, l *lookahead, ownLine, inPlace bool) verdict {
	afterTag := l.rest
	// A tag that is doubled. One that ends the value's own line, with another below, is part of the value.
	if r.depth == 0 && r.call.lines {
		if ownLine {
			l.skipGap()
		}
		l.take(r.call.valueClose)
	}
	next, name := r.call.whatFollows(l)
	usual := inPlace && r.depth == 0
	switch {
	case usual && (next == aParameter || next == theEnd):
		return isEnd
	case next == noTag || (p.hasty && r.depth > 0):
		r.strayed = r.strayed || (ownLine && r.depth == 0)
		if inPlace {
			r.depth = max(0, r.depth-1)
		}
	case !inPlace && next == aParameter && !r.call.expects(name):
		r.strayed = true
	default:
		return r.doubt(p, l, usual)
	}
	l.rest = afterTag
	return isText
}

// follower is what comes after a closing tag.
type follower int

const (
	noTag      follower = iota
	aParameter          // the tag of another one
	theEnd              // of the call, and then of the reply or another call
	moreText            // the end of the call, and then text
)

// whatFollows moves past white space only.
func (m *markup) whatFollows(l *lookahead) (next follower, name string) {
	l.skipGap()
	ahead := *l
	defer func() { l.starved = ahead.starved }()
	if p, found := m.parameter(&ahead, false); found {
		return aParameter, p.name
	}
	closes := ahead.take(m.call.Close)
	ahead.skipGap()
	closes = ahead.take(m.section.Close) || closes
	ahead.skipGap()
	switch {
	case !closes && !ahead.atEnd():
		return noTag, ""
	case ahead.rest == "" || ahead.sees(m.section.Open, m.call.Open):
		return theEnd, ""
	}
	return moreText, ""
}

// doubt decides whether the value ends before the lookahead's place. usual says that only the text after the call speaks
// against it.
func (r *freeValueReader) doubt(p *answerParser, l *lookahead, usual bool) verdict {
	if p.hasty {
		return isEnd
	}
	rest, bounded := l.rest, false
	if usual {
		rest, _, bounded = strings.Cut(rest, r.call.section.Open)
	}
	if !bounded {
		l.starve()
	}
	switch {
	case l.starved:
		return isText
	case !usual && !p.mayDoubt():
		return isBroken
	}
	if at := r.leftOver(rest); at >= 0 {
		r.depth = 0
		l.rest = l.rest[at:]
		return isText
	}
	if !usual && (p.end == CutOff || r.strayed || (r.nested && r.depth > 0)) {
		return isBroken
	}
	return isEnd
}

// leftOver returns where text has a closing tag that closes no parameter and could end a value, or -1.
func (r *freeValueReader) leftOver(text string) int {
	open := 0
	doubles := false // until the call ends, two closing tags in a row are those of a quoted parameter and of the value
	for at := 0; ; at++ {
		next := strings.IndexByte(text[at:], '<')
		if next < 0 {
			return -1
		}
		at += next
		ownLine := at == 0 || text[at-1] == '\n'
		l := lookahead{rest: text[at:], end: Ended}
		_, opens := r.call.parameter(&l, false)
		switch {
		case r.block && !ownLine:
		case opens:
			if !r.block || l.sees("\n") {
				open++
			}
		case l.sees(r.call.call.Close):
			doubles = r.call.lines
		case !l.take(r.call.valueClose):
		case open > 0:
			open--
			l.skipGap()
			if doubles && l.take(r.call.valueClose) {
				at = len(text) - len(l.rest) - 1
			}
		default:
			follows, _ := r.call.whatFollows(&l)
			if follows != noTag && r.call.lines {
				return len(strings.TrimSuffix(text[:at], "\n"))
			}
			if follows != noTag {
				return at
			}
		}
	}
}
