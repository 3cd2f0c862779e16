package draft

import "math/bits"

// longestMatch is the length past which a match is no better a sign, so the search stops there.
const longestMatch = 32

// match is an earlier place where the text's last tokens stood.
type match struct {
	length int // 0 if even the last token is new
	next   int // the position of the token that followed there
}

// find returns the longest match, and of equals the latest. A plain scan takes microseconds, far less than a pass,
// and needs no index that would have to follow every rewind.
func find(text []int32) (best match) {
	last := len(text) - 1
	if last < 1 {
		return best
	}
	token := text[last]
	for i := last - 1; i >= best.length && best.length < longestMatch; i-- {
		if text[i] != token {
			continue
		}
		n := 1
		for n < longestMatch && n <= i && text[i-n] == text[last-n] {
			n++
		}
		if n > best.length {
			best = match{length: n, next: i + 1}
		}
	}
	return best
}

// continuation fills drafts with what followed the match. One that runs into the text's end repeats itself.
func (m match) continuation(text, drafts []int32) {
	source := text[m.next:]
	for i := range drafts {
		drafts[i] = source[i%len(source)]
	}
}

// matchClasses is the number of classes of match lengths: 1, 2, 3 to 4, 5 to 8, 9 to 16, and longer.
const matchClasses = 6

func class(length int) int { return min(bits.Len(uint(length-1)), matchClasses-1) }
