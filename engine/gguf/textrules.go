package gguf

const (
	nfcKey        = "shale.tokenizer.nfc"
	stripLeftKey  = "shale.tokenizer.strip_left"
	stripRightKey = "shale.tokenizer.strip_right"
	moreEndsKey   = "shale.tokenizer.more_end_ids"
)

// TextRules are what a tokenizer of transformers does and llama.cpp has no keys for. Shale's conversions store them.
type TextRules struct {
	NFC                   bool     // text is brought to Unicode's composed form
	StripLeft, StripRight []string // the added tokens that take the white space on that side with them
	MoreEnds              []int32  // the tokens that end a turn, past the three that llama.cpp knows
}

// SetTextRules stores those that are not zero.
func (m *Metadata) SetTextRules(r TextRules) {
	if r.NFC {
		Set(m, nfcKey, true)
	}
	if len(r.StripLeft) > 0 {
		Set(m, stripLeftKey, r.StripLeft)
	}
	if len(r.StripRight) > 0 {
		Set(m, stripRightKey, r.StripRight)
	}
	if len(r.MoreEnds) > 0 {
		Set(m, moreEndsKey, r.MoreEnds)
	}
}

// TextRules returns the zero value for a file that has none.
func (m Metadata) TextRules() (r TextRules) {
	r.NFC, _ = m.Bool(nfcKey)
	r.StripLeft, _ = m.Strings(stripLeftKey)
	r.StripRight, _ = m.Strings(stripRightKey)
	ends, _ := m.Ints(moreEndsKey)
	for _, id := range ends {
		r.MoreEnds = append(r.MoreEnds, int32(id))
	}
	return r
}
