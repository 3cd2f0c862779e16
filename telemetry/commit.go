package telemetry

import (
	"strconv"
	"strings"

	"shale/internal/units"
)

// pageFiles is what Windows says of its page files.
type pageFiles struct {
	entries   []string // the registry's PagingFiles
	sizeBytes int64    // of all of them now
	ramBytes  int64
	// disk measures the volume of a drive such as "C:", or of the system for "?:".
	disk func(drive string) (freeBytes, totalBytes int64)
}

// growthBytes is how much larger Windows would make the page files when programs ask for more.
func (p pageFiles) growthBytes() int64 {
	var mostBytes, freeBytes int64
	for _, entry := range p.entries {
		fields := strings.Fields(entry) // a path, and perhaps the first and the largest size in MiB
		if len(fields) == 0 || len(fields[0]) < len("C:") {
			continue
		}
		free, total := p.disk(fields[0][:len("C:")])
		freeBytes += free
		if mib, _ := strconv.ParseInt(fields[len(fields)-1], 10, 32); mib > 0 {
			mostBytes += mib * units.MiB
		} else { // Windows manages it
			mostBytes += min(max(3*p.ramBytes, 4*units.GiB), total/8)
		}
	}
	return max(min(mostBytes-p.sizeBytes, freeBytes), 0)
}
