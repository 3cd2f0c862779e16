package grammar

import (
	"slices"
	"strings"
)

// Vocabulary is a model's tokens, ordered for masking. It is safe for concurrent use.
type Vocabulary struct {
	pieces  []string // by token; empty for one that writes nothing or ends the turn
	enders  []int32
	single  []int32 // the tokens of one byte
	sorted  []entry // the other tokens, by their bytes: a walk through a trie
	tails   []byte  // the entries' bytes after those shared, in their order
	longest int
}

type entry struct {
	token  int32
	shared int32 // how many bytes it has in common with the entry before
	tail   int32 // where the rest of them begin in tails
	length int32
}

// NewVocabulary reads size tokens. It copies each piece; ends says that the token ends the model's turn.
func NewVocabulary(size int, token func(id int32) (piece []byte, ends bool)) *Vocabulary {
	v := &Vocabulary{pieces: make([]string, size), sorted: make([]entry, 0, size)}
	for id := range int32(size) {
		if piece, ends := token(id); ends {
			v.enders = append(v.enders, id)
		} else if len(piece) > 0 {
			v.pieces[id], v.longest = string(piece), max(v.longest, len(piece))
			v.sorted = append(v.sorted, entry{token: id})
			if len(piece) == 1 {
				v.single = append(v.single, id)
			}
		}
	}
	slices.SortFunc(v.sorted, func(a, b entry) int { return strings.Compare(v.pieces[a.token], v.pieces[b.token]) })
	before := ""
	for i, e := range v.sorted {
		piece, shared := v.pieces[e.token], 0
		for shared < min(len(piece), len(before)) && piece[shared] == before[shared] {
			shared++
		}
		v.sorted[i] = entry{e.token, int32(shared), int32(len(v.tails)), int32(len(piece))}
		v.tails, before = append(v.tails, piece[shared:]...), piece
	}
	return v
}

// walk calls allow with each token whose bytes may follow a state.
func (v *Vocabulary) walk(a *automaton, from *state, allow func(token int32)) {
	length := len(a.written)
	path := make([]*state, v.longest+1) // the state after each byte of the entry before
	path[0] = from
	alive := int32(0) // how many of that entry's bytes were allowed
	for _, e := range v.sorted {
		if e.shared > alive {
			continue
		}
		for alive = e.shared; alive < e.length; alive++ {
			s, b := path[alive], v.tails[e.tail+alive-e.shared]
			next := s.known(b)
			if next == nil && s.first.has(b) {
				a.written = append(a.written[:length], v.pieces[e.token][:alive]...)
				next = a.advance(s, b)
			}
			if next == nil || next == blocked {
				break
			}
			path[alive+1] = next
		}
		if alive == e.length {
			allow(e.token)
		}
	}
}
