package ggml

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"

	"shale/internal/units"
)

func TestALongWriteIsSharedOutAndLandsWhole(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	const offset = 7
	state := make([]byte, 50*units.MiB+1)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(state) // it never fails
	card := make([]byte, offset+len(state))
	var calls atomic.Int32
	write := uintptr(callback(func(_, _, data, offset, bytes uintptr) uintptr {
		calls.Add(1)
		copy(card[offset:], unsafe.Slice(at[byte](data), bytes))
		return 0
	}))
	sharedCopies{}.replace(&write)
	function(write).call(0, 0, address(state), offset, uintptr(len(state)))
	if whole := bytes.Equal(card[offset:], state); !whole || calls.Load() != 3 {
		t.Errorf("whole = %t after %d writes, want true after 3", whole, calls.Load())
	}
}
