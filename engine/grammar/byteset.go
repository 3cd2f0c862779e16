package grammar

// byteSet has a bit for each byte.
type byteSet [4]uint64

var allBytes = span(0, 0xFF)

func span(first, last byte) (s byteSet) {
	for word := first / 64; word <= last/64 && first <= last; word++ {
		s[word] = ^uint64(0)
		if word == first/64 {
			s[word] <<= first % 64
		}
		if word == last/64 {
			s[word] &= ^uint64(0) >> (63 - last%64)
		}
	}
	return s
}

func bytesOf(letters string) (s byteSet) {
	for i := range len(letters) {
		s[letters[i]/64] |= 1 << (letters[i] % 64)
	}
	return s
}

func (s *byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

func (s *byteSet) meets(other byteSet) bool {
	return s[0]&other[0]|s[1]&other[1]|s[2]&other[2]|s[3]&other[3] != 0
}

func (s byteSet) or(other byteSet) byteSet {
	return byteSet{s[0] | other[0], s[1] | other[1], s[2] | other[2], s[3] | other[3]}
}
