package format

// jsonScanner finds the end of an object, in JSON that may have slips.
type jsonScanner struct {
	text    []byte
	depth   int
	quote   byte // that opened the string it is in
	escaped bool
	stopped bool // at its last bracket, or at a tag
}

// scan returns how much of text belongs to the object, and adds that to it.
func (s *jsonScanner) scan(text string) int {
	n := s.measure(text)
	s.text = append(s.text, text[:n]...)
	return n
}

func (s *jsonScanner) measure(text string) int {
	for i := range len(text) {
		switch b := text[i]; {
		case s.escaped:
			s.escaped = false
		case s.quote != 0 && b == s.quote:
			s.quote = 0
		case s.quote != 0:
			s.escaped = b == '\\'
		case b == '"' || b == '\'':
			s.quote = b
		case b == '<':
			s.stopped = true
			return i
		case b == '{' || b == '[':
			s.depth++
		case b == '}' || b == ']':
			s.depth--
			if s.depth == 0 {
				s.stopped = true
				return i + 1
			}
		}
	}
	return len(text)
}

// continuesJSON reports whether more members or the rest of a string follow, which shows that the brackets closed too soon.
func continuesJSON(l *lookahead) bool {
	if l.sees(`"`) {
		return true
	}
	l.skipGap()
	if !l.take(",") {
		return false
	}
	l.skipGap()
	return l.sees(`"`, "'")
}
