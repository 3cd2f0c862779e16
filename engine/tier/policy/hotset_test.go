package policy_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"shale/engine/tier/policy"
)

func backwards(count int, part func(int)) {
	for i := range count {
		part(count - 1 - i)
	}
}

// A model of the card follows only what Place says to copy. Every token must then see its cells' present contents, with
// its mask's values, and nothing else.
func TestAHotSetShowsExactlyTheSelectedCells(t *testing.T) {
	const hidden = 0xfc00
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		slots := 4 * (1 + random.IntN(16))
		cells := slots + 4*random.IntN(32)
		hot, selection := policy.NewHotSet(slots, cells), policy.Selection{Each: backwards}
		type content struct{ cell, version int }
		card, versions := make([]content, slots), make([]int, cells)
		for range 50 {
			rewritten := random.IntN(cells)
			versions[rewritten]++
			hot.Drop(int32(rewritten))

			rows := 1 + random.IntN(4)
			var mask []byte
			for range rows * cells {
				mask = binary.LittleEndian.AppendUint16(mask, hidden)
			}
			for range random.IntN(slots + 1) {
				binary.LittleEndian.PutUint16(mask[2*random.IntN(rows*cells):], uint16(random.IntN(3)))
			}
			selection.Read(mask, cells)
			first, misses := hot.Place(selection.Cells)
			for i, cell := range misses {
				card[first+i] = content{int(cell), versions[cell]}
			}
			hotMask := make([]byte, 2*rows*slots)
			selection.Write(hotMask, hot)

			for i := range rows * slots {
				value, c := binary.LittleEndian.Uint16(hotMask[2*i:]), card[i%slots]
				if value == hidden {
					continue
				}
				original := mask[2*(i/slots*cells+c.cell):]
				if binary.LittleEndian.Uint16(original) != value || c.version != versions[c.cell] {
					t.Fatalf("slot %d shows %+v, which is stale, shown twice or not selected", i%slots, c)
				}
				binary.LittleEndian.PutUint16(original, hidden)
			}
			selection.Read(mask, cells)
			if len(selection.Cells) > 0 {
				t.Fatalf("the cells %v are selected, and not shown", selection.Cells)
			}
		}
	}
}

func TestASteadySelectionStaysOnTheCard(t *testing.T) {
	hot, copied := policy.NewHotSet(64, 1000), 0
	const passes, steady = 900, 8
	for pass := range int32(passes) {
		_, misses := hot.Place([]int32{0, 1, 2, 3, 4, 5, 6, 7, steady + pass})
		copied += len(misses)
	}
	if most := passes * 6 / 5; copied < passes || copied > most {
		t.Errorf("%d passes with one new cell each copied %d cells, want at most %d", passes, copied, most)
	}
}
