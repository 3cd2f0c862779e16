package chat

import "strings"

// How far a parser looks ahead is bounded, so that no reply makes it slow.
const (
	maxGapBytes  = 64
	maxNameBytes = 256
	spaces       = " \t\r\n"
)

// lookahead reads on in text that may not be all there yet. A parser acts on what it found only if it is not
// starved, which is why every split of a reply gives the same result.
type lookahead struct {
	rest    string
	end     ending
	starved bool // an answer so far could change with more text
}

func (l *lookahead) starve() { l.starved = l.starved || l.end == running }

// take moves past the first of words that comes next.
func (l *lookahead) take(words ...string) bool {
	for _, word := range words {
		if rest, found := strings.CutPrefix(l.rest, word); found {
			l.rest = rest
			return true
		}
		if strings.HasPrefix(word, l.rest) {
			l.starve()
		}
	}
	return false
}

// sees reports whether one of words comes next.
func (l *lookahead) sees(words ...string) bool {
	before := l.rest
	found := l.take(words...)
	l.rest = before
	return found
}

func (l *lookahead) skipGap() {
	window := l.rest[:min(len(l.rest), maxGapBytes)]
	if l.rest = l.rest[len(window)-len(strings.TrimLeft(window, spaces)):]; l.rest == "" {
		l.starve()
	}
}

// atEnd reports whether the model ended its reply here.
func (l *lookahead) atEnd() bool {
	if l.rest == "" {
		l.starve()
	}
	return l.rest == "" && l.end == ended
}

// tag moves past a tag such as <function=name>, and returns the name.
func (l *lookahead) tag(opener string) (name string, found bool) {
	before := l.rest
	if l.take(opener) {
		window := l.rest[:min(len(l.rest), maxNameBytes+1)]
		i := strings.IndexAny(window, "<>\n")
		if i < 0 && len(window) <= maxNameBytes {
			l.starve()
		}
		if name = strings.Trim(window[:max(i, 0)], ` "'`); name != "" && window[i] == '>' {
			l.rest = l.rest[i+1:]
			return name, true
		}
	}
	l.rest = before
	return "", false
}

// quoting follows Markdown's code fences and spans, within which a call is only talked about.
type quoting struct {
	midLine   bool
	run       int // the length of the run of fence characters just read
	runOf     byte
	runLeads  bool // the run began its line
	fence     int  // the length of the open fence
	fenceOf   byte
	fenceLine bool // the fence opened in this line
	span      int  // the length of the run of backticks that opened a span in this line
}

func (q *quoting) read(c byte) {
	if c != q.runOf {
		q.closeRun()
	}
	switch c {
	case '`', '~':
		if q.run == 0 {
			q.runOf, q.runLeads = c, !q.midLine
		}
		q.run, q.midLine = q.run+1, true
	case '\n':
		q.midLine, q.span, q.fenceLine = false, 0, false
	case ' ', '\t', '\r':
	default:
		q.midLine = true
	}
}

func (q *quoting) closeRun() {
	switch {
	case q.run == 0:
	case q.fence > 0:
		if q.runOf == q.fenceOf && q.run >= q.fence && (q.runLeads || q.fenceLine) {
			q.fence = 0
		}
	case q.runLeads && q.run >= 3:
		q.fence, q.fenceOf, q.fenceLine = q.run, q.runOf, true
	case q.runOf == '`' && q.span == 0:
		q.span = q.run
	case q.runOf == '`' && q.span == q.run:
		q.span = 0
	}
	q.run, q.runOf = 0, 0
}

// quoted reports whether a tag that came next would be within code.
func (q *quoting) quoted() bool {
	q.closeRun()
	return q.fence > 0 || q.span > 0
}
