package ggml

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// goBuffer is a host buffer that no library has made.
func goBuffer(b []byte) Buffer { return Buffer{base: address(b), size: int64(len(b)), host: true} }

// A state is read back in other stretches than it was written in, and the stock may have room for only a part of it.
func TestCargoComesBackWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	memory := make([]byte, 1<<20) // large enough to be on the heap, where it stays put
	for range 300 {
		clear(memory)
		state := make([]byte, 1+random.IntN(500))
		for i := range state {
			state[i] = byte(1 + random.IntN(255))
		}
		room := memory[:len(state)]
		s := &Stock{cargo: cargo{pieceBytes: 1 + random.Int64N(100), rooms: []Buffer{goBuffer(room)}}}
		for i := range random.Int64N(8) {
			s.pieces = append(s.pieces, goBuffer(memory[1000*(i+1):][:s.cargo.pieceBytes]))
		}
		for at := 0; at < len(state); {
			stretch := min(1+random.IntN(60), len(state)-at)
			b := room[at:][:stretch] // llama.cpp writes what is no tensor itself
			if random.IntN(4) > 0 {
				b = s.hold(address(b), int64(stretch))
			}
			at += copy(b, state[at:])
		}
		var got []byte
		err := s.Unload(func() error {
			for len(got) < len(state) {
				got = append(got, s.give(address(room[len(got):]), int64(min(1+random.IntN(60), len(state)-len(got))))...)
			}
			return nil
		})
		if err != nil || !bytes.Equal(got, state) {
			t.Fatalf("got %v and %v, want %v", got, err, state)
		}
		if err := s.Unload(func() error { return nil }); (err != nil) != (s.cargo.heldBytes > 0) {
			t.Fatalf("leaving %d bytes unread gave %v", s.cargo.heldBytes, err)
		}
	}
}
