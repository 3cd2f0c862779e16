package format

import (
	"strings"

	"shale/engine/grammar"
)

// maxRun is the longest run of backticks that is told from a longer one.
const maxRun = 16

// markdown follows code fences and spans, within which a tag is only talked about.
type markdown struct {
	midLine  bool  // the line holds more than its indent and the marks of lists and quotes
	run      uint8 // the length of the run of fence characters just read
	runOf    byte
	runLeads bool // the run began its line

	fence     uint8 // the length of the open fence
	fenceOf   byte
	fenceLine bool // the fence opened in this line

	span       uint8 // the length of the run of backticks that opened a span
	spanSpaced bool  // it holds a space
	longSpans  bool  // a span does not end with its line
}

func (m *markdown) read(b byte) {
	if b != m.runOf {
		m.closeRun(b == '\n' || b == '\r')
	}
	switch {
	case b == '`' || b == '~':
		if m.run == 0 {
			m.runOf = b
			m.runLeads = !m.midLine
		}
		m.run = min(m.run+1, maxRun)
		m.midLine = true
	case b == '\n':
		m.endLine()
	case b == ' ':
		m.spanSpaced = m.span > 0
	case strings.IndexByte("\t\r>-*+.)0123456789", b) < 0:
		m.midLine = true
	}
}

func (m *markdown) endLine() {
	if m.span >= 3 && !m.spanSpaced && m.fence == 0 { // models open fences at the end of a sentence
		m.fence, m.fenceOf = m.span, '`'
		m.span = 0
	}
	if !m.longSpans {
		m.span, m.spanSpaced = 0, false
	}
	m.midLine, m.fenceLine = false, false
}

func (m *markdown) closeRun(endsLine bool) {
	switch {
	case m.run == 0:
	case m.fence > 0:
		if m.runOf == m.fenceOf && m.run >= m.fence && (m.runLeads || m.fenceLine || endsLine) {
			m.fence, m.fenceOf, m.fenceLine = 0, 0, false
		}
	case m.runLeads && m.run >= 3:
		m.fence, m.fenceOf, m.fenceLine = m.run, m.runOf, true
	case m.runOf == '`' && m.span == 0:
		m.span = m.run
	case m.runOf == '`' && m.span == m.run:
		m.span, m.spanSpaced = 0, false
	}
	m.run, m.runOf, m.runLeads = 0, 0, false
}

// settled returns the state in which a tag that came next would be.
func (m markdown) settled() markdown {
	m.closeRun(true)
	return m
}

// quoted reports whether a tag that came next would be within code.
func (m markdown) quoted() bool {
	m = m.settled()
	return m.fence > 0 || m.span > 0
}

// After implements grammar.Scanner.
func (m markdown) After(b byte) grammar.Scanner {
	m.read(b)
	return m
}

// Counts implements grammar.Scanner.
func (m markdown) Counts() bool { return !m.quoted() }
