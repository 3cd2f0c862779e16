package chat

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"shale/engine/chat/format"
	"shale/internal/fault"
)

// A seam is a private-use character that stands, while the template runs, wherever the prompt may have to be cut.
const firstSeam, lastSeam rune = 0xF0000, 0xFFFFD

// markerSet keeps the markers that a message spells from being read as markers, by the template or the tokenizer.
type markerSet struct {
	// texts maps each marker to whether the tokenizer knows it. Some have a meaning to templates even where it
	// does not.
	texts   map[string]bool
	lengths [256][]int      // by first byte, the lengths that markers have
	heads   map[string]bool // every proper prefix of a marker
	tails   map[string]bool // every proper suffix
	joined  string          // all markers, to search for a text that lies within one
	longest int
}

func newMarkerSet(v Vocabulary, f *format.Family) *markerSet {
	s := &markerSet{texts: map[string]bool{}, heads: map[string]bool{}, tails: map[string]bool{}}
	for _, text := range []string{plainPicture, f.Thinking.Open, f.Thinking.Close, f.CallOpen(), format.ResultTags().Open, format.ResultTags().Close} {
		s.texts[text] = false
	}
	for _, text := range slices.Concat(v.Markers, []string{v.BOS, v.EOS}) {
		// Some vocabularies list runs of spaces or newlines as user-defined tokens; those are ordinary text. One
		// character cannot be cut.
		if strings.TrimSpace(text) != "" && utf8.RuneCountInString(text) > 1 {
			s.texts[text] = true
		}
	}
	var joined strings.Builder
	for text := range s.texts {
		if lengths := &s.lengths[text[0]]; !slices.Contains(*lengths, len(text)) {
			*lengths = append(*lengths, len(text))
		}
		for i := 1; i < len(text); i++ {
			s.heads[text[:i]], s.tails[text[i:]] = true, true
		}
		s.longest = max(s.longest, len(text))
		joined.WriteString(text + "\xff")
	}
	s.joined = joined.String()
	return s
}

// hide puts a seam inside each marker of text, and at each end that could form one with whatever comes beside it.
// White space at the ends stays outside the seams, so that the template can still trim it.
func (s *markerSet) hide(text, seam string) string {
	core := strings.TrimSpace(text)
	if core == "" {
		return text
	}
	start := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	end := start + len(core)
	openStart, openEnd := s.openEnds(core)

	var seams []int
	if openStart {
		seams = append(seams, start)
	}
	if openEnd {
		seams = append(seams, end)
	}
	for i := range len(text) {
		if s.lengths[text[i]] != nil && s.markerAt(text, i, 0, false) {
			_, size := utf8.DecodeRuneInString(text[i:])
			seams = append(seams, i+size)
		}
	}
	slices.Sort(seams)
	return strings.Join(splitAt(text, seams), seam)
}

// openEnds reports whether a marker could run across the start of text, and across its end.
func (s *markerSet) openEnds(text string) (start, end bool) {
	if len(text) < s.longest && !s.texts[text] && strings.Contains(s.joined, text) {
		return true, true
	}
	for n := 1; n <= min(len(text), s.longest); n++ {
		start = start || s.tails[text[:n]]
		end = end || s.heads[text[len(text)-n:]]
	}
	return start, end
}

// markerAt reports whether a marker of more than n bytes begins at text[i].
func (s *markerSet) markerAt(text string, i, n int, tokensOnly bool) bool {
	for _, length := range s.lengths[text[i]] {
		if length > n && i+length <= len(text) {
			if token, ok := s.texts[text[i:i+length]]; token || (ok && !tokensOnly) {
				return true
			}
		}
	}
	return false
}

// tokenAt returns the longest token's text that text begins with, if any.
func (s *markerSet) tokenAt(text string) (token string) {
	for i := 1; i <= min(len(text), s.longest); i++ {
		if s.texts[text[:i]] {
			token = text[:i]
		}
	}
	return token
}

// cut takes the seams out of a rendered prompt, and cuts it at those that turned out to lie inside a token's text.
func (s *markerSet) cut(rendered, seam string) []string {
	text := strings.ReplaceAll(rendered, seam, "")
	var cuts []int
	at, partStart := 0, 0
	for piece := range strings.SplitSeq(rendered, seam) {
		at += len(piece)
		for i := max(partStart, at-s.longest); i < at; i++ {
			if s.markerAt(text, i, at-i, true) {
				cuts, partStart = append(cuts, at), at
				break
			}
		}
	}
	return splitAt(text, cuts)
}

func splitAt(text string, offsets []int) []string {
	parts := make([]string, 0, len(offsets)+1)
	from := 0
	for _, to := range offsets {
		parts, from = append(parts, text[from:to]), to
	}
	return append(parts, text[from:])
}

// hider guards all of a client's texts in one rendering.
type hider struct {
	markers *markerSet
	seam    string
	used    map[rune]bool // the possible seams that the texts hold
}

func (h *hider) note(text string) {
	for _, r := range text {
		if r >= firstSeam {
			h.used[r] = true
		}
	}
}

func (h *hider) text(text string) string {
	text = strings.ToValidUTF8(text, replacement)
	if strings.IndexByte(text, "\U000F0000"[0]) >= 0 {
		h.note(text)
	}
	return h.markers.hide(text, h.seam)
}

// word guards a key or string of JSON. It leaves a plain word alone, since templates compare those, unless the word
// would be a marker between brackets.
func (h *hider) word(text string) string {
	tokens := h.markers.texts
	plain := !strings.ContainsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) })
	if plain && !tokens[text] && !tokens["<"+text+">"] && !tokens["["+text+"]"] {
		return text
	}
	return h.text(text)
}

// unusedSeam picks a seam that none of the texts so far holds.
func (h *hider) unusedSeam() (string, error) {
	for r := firstSeam; r <= lastSeam; r++ {
		if !h.used[r] {
			return string(r), nil
		}
	}
	return "", fault.New(fault.Invalid, "The conversation holds every private-use character from U+F0000 to U+FFFFD.").
		Fix("Leave one of them out.")
}
