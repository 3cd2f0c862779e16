package policy

// Shortlist is the tokens that a draft head may guess, each in a row: the common ones, and the latest others that the
// text has had.
type Shortlist struct {
	vocabulary   int
	common, size int
	tokens       []int32 // by row
	listed       map[int32]bool
	next         int // the row of the next token to be learnt
}

// Row says that some consecutive tokens belong in as many consecutive rows.
type Row struct {
	Token, Row int32
	Count      int
}

// NewShortlist has a vocabulary's first tokens, and room to learn others.
func NewShortlist(vocabulary, common, learned int) *Shortlist {
	common = min(common, vocabulary)
	s := &Shortlist{vocabulary: vocabulary, common: common, size: min(common+learned, vocabulary), listed: map[int32]bool{}, next: common}
	for token := range int32(common) {
		s.tokens = append(s.tokens, token)
	}
	return s
}

// Size is the number of rows.
func (s *Shortlist) Size() int { return s.size }

// Common is the number of rows that never change.
func (s *Shortlist) Common() int { return s.common }

// Len is the number of rows in use.
func (s *Shortlist) Len() int { return len(s.tokens) }

// Tokens has the token of each row in use.
func (s *Shortlist) Tokens() []int32 { return s.tokens }

// Learn gives each new token the row that was learnt longest ago, and appends those changes to rows.
func (s *Shortlist) Learn(rows []Row, tokens []int32) []Row {
	for _, token := range tokens {
		if int(token) < s.common || int(token) >= s.vocabulary || s.size == s.common || s.listed[token] {
			continue
		}
		if s.next == len(s.tokens) {
			s.tokens = append(s.tokens, token)
		} else {
			delete(s.listed, s.tokens[s.next])
			s.tokens[s.next] = token
		}
		s.listed[token] = true
		rows = appendRow(rows, token, int32(s.next))
		s.next++
		if s.next == s.size {
			s.next = s.common
		}
	}
	return rows
}

// Forget leaves only the common tokens.
func (s *Shortlist) Forget() {
	clear(s.tokens[s.common:])
	clear(s.listed)
	s.tokens = s.tokens[:s.common]
	s.next = s.common
}

func appendRow(rows []Row, token, row int32) []Row {
	if n := len(rows); n > 0 {
		last := &rows[n-1]
		if last.Token+int32(last.Count) == token && last.Row+int32(last.Count) == row {
			last.Count++
			return rows
		}
	}
	return append(rows, Row{token, row, 1})
}
