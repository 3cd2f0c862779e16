package ggml

import (
	"slices"

	"shale/internal/units"
)

// stockPieceBytes takes a driver under a tenth of a second to pin.
const stockPieceBytes = 256 * units.MiB

// Stock is the host memory for moving from one context to the next. Pinning takes a third of a second a gigabyte, so it is
// taken and given back a piece at a time, between passes.
type Stock struct {
	lib       *Library
	kind      uintptr // the buffer type of new pieces
	pinnedFor uintptr // the device for which every piece is pinned, or 0

	wantedKV     []int64 // sizes that it still lacks
	wantedPieces int
	kv           []Buffer // zeroed, for the next context's streamed keys and values
	pieces       []Buffer // for the state on its way; see Proxy.Carry
	spare        []Buffer // the last context's inputs and outputs
	cargo        cargo
}

// NewStock returns an empty stock, which wants memory for streamed keys and values of those sizes, and for that much
// state. The caller closes it.
func (d Device) NewStock(kvBytes []int64, stateBytes int64, pinned bool) *Stock {
	s := &Stock{lib: d.lib, kind: d.lib.fn.cpuBuft.call(), wantedKV: kvBytes}
	s.wantedPieces = int((stateBytes + stockPieceBytes - 1) / stockPieceBytes)
	s.cargo.pieceBytes = stateBytes/int64(max(s.wantedPieces, 1)) + 1
	if pinned {
		s.kind = d.lib.fn.devHost.call(d.ptr)
		s.pinnedFor = d.ptr
	}
	return s
}

// Lacks is how many calls of Add would complete the stock.
func (s *Stock) Lacks() int { return len(s.wantedKV) + s.wantedPieces }

// Carries reports whether the stock has its room for the state.
func (s *Stock) Carries() bool { return len(s.pieces) > 0 && s.wantedPieces == 0 }

// Add takes one piece that the stock lacks. If there is no memory for it, the move does without.
func (s *Stock) Add() {
	list, bytes := &s.pieces, s.cargo.pieceBytes
	switch {
	case len(s.wantedKV) > 0:
		list, bytes = &s.kv, s.wantedKV[0]
		s.wantedKV = s.wantedKV[1:]
	case s.wantedPieces > 0:
		s.wantedPieces--
	default:
		return
	}
	b := s.lib.allocate(s.kind, bytes, true)
	if b.ptr == 0 {
		return
	}
	if s.lib.fn.bufferType.call(b.ptr) != s.kind { // a backend that cannot pin returns ordinary memory
		s.pinnedFor = 0
	}
	zero(b.Bytes())
	*list = append(*list, b)
}

// Bytes is the memory that the stock holds.
func (s *Stock) Bytes() (bytes int64) {
	for _, b := range slices.Concat(s.kv, s.pieces, s.spare) {
		bytes += b.size
	}
	return bytes
}

// Drop gives one piece back, and reports whether there was any. The stock serves no move after that.
func (s *Stock) Drop() bool {
	s.cargo.close()
	for _, list := range []*[]Buffer{&s.kv, &s.pieces, &s.spare} {
		if len(*list) > 0 {
			(*list)[0].Close()
			*list = (*list)[1:]
			return true
		}
	}
	return false
}

// Close gives all back. It does nothing to a nil Stock.
func (s *Stock) Close() {
	for more := s != nil; more; {
		more = s.Drop()
	}
}

// takeFitting removes the smallest buffer of at least that size from a list. It returns the zero Buffer if there is none.
func takeFitting(list *[]Buffer, bytes int64) Buffer {
	best := -1
	for i, b := range *list {
		if b.size >= bytes && (best < 0 || b.size < (*list)[best].size) {
			best = i
		}
	}
	if best < 0 {
		return Buffer{}
	}
	b := (*list)[best]
	*list = slices.Delete(*list, best, best+1)
	return b
}
