package monitor

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"shale/internal/units"
	"shale/telemetry"
)

const unknown = "unknown"

// written formats a reading, or says that it is unknown.
func written[T any](r telemetry.Reading[T], format func(T) string) string {
	if !r.Known {
		return unknown
	}
	return format(r.Value)
}

func percent(v float64) string   { return fmt.Sprintf("%.0f%%", v) }
func celsius(v float64) string   { return fmt.Sprintf("%.0f °C", v) }
func watts(v float64) string     { return fmt.Sprintf("%.0f W", v) }
func perSecond(v float64) string { return units.Bytes(int64(v)) + "/s" }
func count(n int64) string       { return units.Count(int(n)) }

// rate writes tokens a second, without the unit. The engine gives 0 for a rate that it does not know.
func rate(v float64) string {
	switch {
	case v <= 0:
		return unknown
	case v < 99.95:
		return fmt.Sprintf("%.1f", v)
	}
	return units.Count(int(math.Round(v)))
}

func seconds(d time.Duration) string {
	if d >= 100*time.Second {
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// milliseconds is for a time that may be far less than a second.
func milliseconds(d time.Duration) string {
	if d >= time.Second {
		return seconds(d)
	}
	return fmt.Sprintf("%d ms", max(1, d.Milliseconds()))
}

// dotted lists the facts that are not empty on one line.
func dotted(facts ...string) string {
	return strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), " · ")
}

func asFloat(r telemetry.Reading[int64]) reading {
	return reading{Value: float64(r.Value), Known: r.Known}
}
