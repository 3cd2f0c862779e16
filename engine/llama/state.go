package llama

import (
	"encoding/binary"
	"errors"
	"fmt"

	yzma "github.com/hybridgroup/yzma/pkg/llama"
)

// The values of llama_state_seq_flags. The partial state is what Rewind cannot take back.
const wholeState, partialState = 0, 1

// NeedsSnapshots reports whether the model keeps too little to go back far without a Snapshot: it is recurrent, or attends
// through a sliding window.
func (c *Context) NeedsSnapshots() bool { return c.recurrent || c.window > 0 }

// Snapshot returns what Return needs to come back to the present length, or nil if llama.cpp fails to give it.
func (s *Sequence) Snapshot() []byte {
	return s.appendState(nil, partialState, s.context.snapshotMemory.take)
}

// ExpectSnapshot comes before a pass that a Snapshot will follow, and readies its memory meanwhile.
func (c *Context) ExpectSnapshot() { c.snapshotMemory.prepare() }

// Return goes back to a length at which the sequence, with the same tokens, gave the snapshot. If llama.cpp refuses
// that, the sequence is empty.
func (s *Sequence) Return(length int, snapshot []byte) {
	if length > s.length || !s.setState(snapshot, partialState) || !s.cut(length) {
		s.Rewind(0)
	}
}

// savedHeader begins a saved sequence. Its lags and llama.cpp's bytes follow.
type savedHeader struct{ Length, Lags uint32 }

// SavedLen is the number of tokens in what Save returned.
func SavedLen(state []byte) int {
	var header savedHeader
	_, _ = binary.Decode(state, binary.LittleEndian, &header) // Restore reports one that is cut off
	return int(header.Length)
}

// SavedBytes is about the size of what Save would return.
func (s *Sequence) SavedBytes() int64 { return int64(s.stateBytes(wholeState)) }

// Save returns the whole state of the sequence, or nil if it is empty or llama.cpp fails to give it.
func (s *Sequence) Save() []byte { return s.SaveIn(makeResident) }

// SaveIn is Save into the memory that allocate returns, unless that is nil.
func (s *Sequence) SaveIn(allocate func(bytes int) []byte) []byte {
	if s.length == 0 {
		return nil
	}
	// Append fails only for types without a fixed size.
	header, _ := binary.Append(nil, binary.LittleEndian, savedHeader{uint32(s.length), uint32(len(s.lags))})
	header, _ = binary.Append(header, binary.LittleEndian, s.lags)
	return s.appendState(header, wholeState, allocate)
}

// Restore replaces the sequence with what Save returned for the same model and KV type. llama.cpp trusts those
// bytes. After an error the sequence is empty.
func (s *Sequence) Restore(state []byte) error {
	s.Rewind(0)
	var header savedHeader
	n, err := binary.Decode(state, binary.LittleEndian, &header)
	if err != nil || int(header.Length) > s.context.Room() || header.Lags > header.Length {
		return fmt.Errorf("restoring %d tokens with room for %d: out of the context's range", header.Length, s.context.Room())
	}
	lags := make([]lag, header.Lags)
	more, err := binary.Decode(state[n:], binary.LittleEndian, lags)
	var taken bool
	reason, _ := s.context.model.lib.log.record(func() { taken = err == nil && s.setState(state[n+more:], wholeState) })
	if !taken {
		s.Rewind(0)
		return errors.New("llama.cpp refused a saved state: " + reason)
	}
	s.length, s.lags = int(header.Length), lags
	return nil
}

func (s *Sequence) stateBytes(flags uint32) int {
	return int(yzma.StateSeqGetSizeExt(s.context.handle, s.id[0], flags))
}

func (s *Sequence) appendState(header []byte, flags uint32, allocate func(bytes int) []byte) []byte {
	state := allocate(len(header) + s.stateBytes(flags))
	body := state[copy(state, header):]
	if len(body) == 0 || yzma.StateSeqGetDataExt(s.context.handle, body, s.id[0], flags) != uint64(len(body)) {
		return nil
	}
	return state
}

func (s *Sequence) setState(state []byte, flags uint32) bool {
	s.context.written = true
	return len(state) > 0 && yzma.StateSeqSetDataExt(s.context.handle, state, s.id[0], flags) == uint64(len(state))
}
