package grammar

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Vocabulary is a model's tokens, ordered for masking. It is safe for concurrent use.
type Vocabulary struct {
	pieces []string // by token; empty for one that writes nothing or ends the turn
	enders []int32
	single []int32 // the tokens of one byte

	// Nearly all tokens are plain text, and within a string only their length matters.
	plain, others trie
	plainUpTo     [maxPlainLength + 1]tokenSet // by a number of characters
}

// tokenSet has a bit for each token.
type tokenSet []uint64

func newTokenSet(size int) tokenSet { return make(tokenSet, (size+63)/64) }

func (s tokenSet) add(token int32) { s[token/64] |= 1 << (token % 64) }

// NewVocabulary reads size tokens. It copies each piece; ends says that the token ends the model's turn.
func NewVocabulary(size int, token func(id int32) (piece []byte, ends bool)) *Vocabulary {
	v := &Vocabulary{pieces: make([]string, size)}
	for length := range v.plainUpTo {
		v.plainUpTo[length] = newTokenSet(size)
	}
	var plain, others []int32
	for id := range int32(size) {
		piece, ends := token(id)
		if ends {
			v.enders = append(v.enders, id)
		}
		if ends || len(piece) == 0 {
			continue
		}
		v.pieces[id] = string(piece)
		if len(piece) == 1 {
			v.single = append(v.single, id)
		}
		if !isPlain(v.pieces[id]) {
			others = append(others, id)
			continue
		}
		plain = append(plain, id)
		for _, set := range v.plainUpTo[utf8.RuneCount(piece):] {
			set.add(id)
		}
	}
	v.plain, v.others = newTrie(v.pieces, plain), newTrie(v.pieces, others)
	return v
}

// allow adds to a set the tokens whose bytes may follow a state.
func (v *Vocabulary) allow(a *automaton, from *state, allowed tokenSet) {
	if room, known := plainRoom(from); known {
		copy(allowed, v.plainUpTo[min(room, maxPlainLength)])
	} else {
		v.plain.walk(a, from, allowed)
	}
	v.others.walk(a, from, allowed)
}

// trie is tokens in the order of their bytes.
type trie struct {
	pieces  []string
	entries []entry
	tails   []byte // the entries' bytes after those shared, in their order
	longest int
}

type entry struct {
	token  int32
	shared int32 // how many bytes it has in common with the entry before
	tail   int32 // where the rest of them begin in tails
	length int32
	skip   int32 // the next entry that shares fewer bytes
}

func newTrie(pieces []string, tokens []int32) trie {
	slices.SortFunc(tokens, func(a, b int32) int { return strings.Compare(pieces[a], pieces[b]) })
	t := trie{pieces: pieces, entries: make([]entry, len(tokens))}
	before := ""
	for i, token := range tokens {
		piece, shared := pieces[token], 0
		for shared < min(len(piece), len(before)) && piece[shared] == before[shared] {
			shared++
		}
		t.entries[i] = entry{token: token, shared: int32(shared), tail: int32(len(t.tails)), length: int32(len(piece))}
		t.tails = append(t.tails, piece[shared:]...)
		t.longest = max(t.longest, len(piece))
		before = piece
	}
	for i := len(tokens) - 1; i >= 0; i-- {
		skip := int32(i + 1)
		for int(skip) < len(tokens) && t.entries[skip].shared >= t.entries[i].shared {
			skip = t.entries[skip].skip
		}
		t.entries[i].skip = skip
	}
	return t
}

func (t *trie) walk(a *automaton, from *state, allowed tokenSet) {
	length := len(a.written)
	path := make([]*state, t.longest+1) // the state after each byte of the entry before
	path[0] = from
	alive := int32(0) // how many of that entry's bytes were allowed
	for i := int32(0); int(i) < len(t.entries); {
		e := &t.entries[i]
		if e.shared > alive {
			i = e.skip
			continue
		}
		for alive = e.shared; alive < e.length; alive++ {
			s, b := path[alive], t.tails[e.tail+alive-e.shared]
			next := s.known(b)
			if next == nil && s.first.has(b) {
				a.written = append(a.written[:length], t.pieces[e.token][:alive]...)
				next = a.advance(s, b)
			}
			if next == nil || next == blocked {
				break
			}
			path[alive+1] = next
		}
		if alive == e.length {
			allowed.add(e.token)
		}
		i++
	}
	a.written = a.written[:length]
}
