package sysfs

import (
	"encoding/binary"

	"shale/telemetry/internal/sensor"
)

// parseRegions sums the VRAM in a struct drm_xe_query_mem_regions.
func parseRegions(reply []byte) (used, total sensor.Reading[int64]) {
	const headerBytes, regionBytes, vramClass = 8, 88, 1
	if len(reply) < headerBytes {
		return used, total
	}
	count, regions := binary.LittleEndian.Uint32(reply), reply[headerBytes:]
	for ; count > 0 && len(regions) >= regionBytes; count, regions = count-1, regions[regionBytes:] {
		if binary.LittleEndian.Uint16(regions) == vramClass {
			total.Value += int64(binary.LittleEndian.Uint64(regions[8:]))
			used.Value += int64(binary.LittleEndian.Uint64(regions[16:]))
		}
	}
	// Older kernels show nothing as used to a user without CAP_PERFMON.
	return sensor.If(used.Value, used.Value > 0), sensor.If(total.Value, total.Value > 0)
}
