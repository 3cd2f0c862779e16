package compat

import (
	"shale/internal/units"
	"shale/telemetry"
)

type (
	count  = telemetry.Reading[int]
	size   = telemetry.Reading[int64]
	amount = telemetry.Reading[float64]
	text   = telemetry.Reading[string]
)

type number interface{ int | int64 | float64 }

// when returns value if it is known, and otherwise an unknown reading.
func when[T any](known bool, value T) telemetry.Reading[T] {
	if !known {
		return telemetry.Reading[T]{}
	}
	return telemetry.Known(value)
}

// set is for the engine's fields, whose zero value means unknown.
func set[T comparable](value T) telemetry.Reading[T] {
	var zero T
	return when(value != zero, value)
}

// per converts a reading to a larger unit.
func per[T number](r telemetry.Reading[T], unit float64) amount {
	return when(r.Known, float64(r.Value)/unit)
}

// wholeMiB rounds a size in bytes.
func wholeMiB(bytes size) size { return when(bytes.Known, (bytes.Value+units.MiB/2)/units.MiB) }
