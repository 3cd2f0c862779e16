package sysfs

import (
	"encoding/binary"
	"testing"

	"shale/telemetry/internal/sensor"
)

func reply(regions ...[3]uint64) []byte {
	data := binary.LittleEndian.AppendUint64(nil, uint64(len(regions)))
	for _, classTotalUsed := range regions {
		for _, word := range classTotalUsed {
			data = binary.LittleEndian.AppendUint64(data, word)
		}
		data = append(data, make([]byte, 64)...)
	}
	return data
}

func TestRegions(t *testing.T) {
	twoTiles := reply([3]uint64{0, 900, 90}, [3]uint64{1, 16, 5}, [3]uint64{1 | 1<<16, 16, 2})
	if used, total := parseRegions(twoTiles); used != sensor.Known[int64](7) || total != sensor.Known[int64](32) {
		t.Errorf("got %v of %v, want 7 of 32", used, total)
	}
	if used, total := parseRegions(reply([3]uint64{1, 16, 0})); used.Known || total.Value != 16 {
		t.Errorf("without CAP_PERFMON: got %v of %v, want unknown of 16", used, total)
	}
	for cut := range 8 + 2*88 {
		if used, total := parseRegions(twoTiles[:cut]); used.Known || total.Known {
			t.Errorf("cut at %d, before any VRAM: got %v of %v, want unknown", cut, used, total)
		}
	}
}
