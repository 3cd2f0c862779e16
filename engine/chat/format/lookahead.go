package format

import "strings"

// How far a parser looks ahead is bounded, so that no reply makes it slow.
const (
	maxGapBytes = 64
	// MaxNameBytes is the longest name of a tool.
	MaxNameBytes = 256
	// maxDoubts is how often a parser reads all the rest of a reply to decide what a tag means.
	maxDoubts = 64
)

const spaces = " \t\r\n"

// lookahead reads on in text that may not be all there yet. A parser acts on what it found only if it is not
// starved, which is why every split of a reply gives the same result.
type lookahead struct {
	rest    string
	end     Ending
	starved bool // an answer so far could change with more text
}

func (l *lookahead) starve() { l.starved = l.starved || l.end == Running }

// take moves past the first of words that comes next. An empty one, a tag that a family lacks, never does.
func (l *lookahead) take(words ...string) bool {
	for _, word := range words {
		if word == "" {
			continue
		}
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

// takePattern is take for words that may be empty, or hold a counter.
func (l *lookahead) takePattern(patterns ...string) bool {
	start := l.rest
	for _, pattern := range patterns {
		before, after, counts := strings.Cut(pattern, counter)
		found := before == "" || l.take(before)
		if found && counts {
			window := l.rest[:min(len(l.rest), maxCounterLen)]
			l.cut(len(window) - len(strings.TrimLeft(window, counterBytes)))
			found = l.take(after)
		}
		if found {
			return true
		}
		l.rest = start
	}
	return false
}

// cut moves past so many bytes, and returns them.
func (l *lookahead) cut(n int) string {
	text := l.rest[:n]
	l.rest = l.rest[n:]
	return text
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
	l.rest = l.rest[len(window)-len(strings.TrimLeft(window, spaces)):]
	if l.rest == "" {
		l.starve()
	}
}

// atEnd reports whether the model ended its reply here.
func (l *lookahead) atEnd() bool {
	if l.rest == "" {
		l.starve()
	}
	return l.rest == "" && l.end == Ended
}

// tag moves past a tag such as <function=name>, and returns the name.
func (l *lookahead) tag(opener string) (name string, found bool) {
	before := l.rest
	if l.take(opener) {
		window := l.rest[:min(len(l.rest), MaxNameBytes+1)]
		i := strings.IndexAny(window, "<>\n")
		if i < 0 && len(window) <= MaxNameBytes {
			l.starve()
		}
		name = unquoted(strings.Trim(window[:max(i, 0)], " "))
		if name != "" && window[i] == '>' {
			l.rest = l.rest[i+1:]
			return name, true
		}
	}
	l.rest = before
	return "", false
}

func unquoted(name string) string {
	if last := len(name) - 1; last > 0 && name[0] == name[last] && (name[0] == '"' || name[0] == '\'') {
		return name[1:last]
	}
	return name
}

// Unfinished returns where text begins to spell word without finishing it, or len(text).
func Unfinished(text, word string) int {
	i := max(0, len(text)-len(word)+1)
	for i < len(text) && !strings.HasPrefix(word, text[i:]) {
		i++
	}
	return i
}
