package sensor

import "fmt"

// Mode is a PCIe generation and a number of lanes.
type Mode struct {
	Generation Reading[int] `json:"generation"`
	Width      Reading[int] `json:"width"`
}

// NewMode leaves unknown what no link can have: drivers say "unknown" with 0, -1 or 255.
func NewMode(generation, width int) Mode {
	return Mode{If(generation, generation >= 1 && generation <= 7), If(width, width >= 1 && width <= 32)}
}

// String writes the mode as "Gen5 x8", the known half alone, or "unknown".
func (m Mode) String() string {
	switch {
	case m.Generation.Known && m.Width.Known:
		return fmt.Sprintf("Gen%d x%d", m.Generation.Value, m.Width.Value)
	case m.Generation.Known:
		return fmt.Sprintf("Gen%d", m.Generation.Value)
	case m.Width.Known:
		return fmt.Sprintf("x%d", m.Width.Value)
	}
	return "unknown"
}

// Complete reports whether both halves of m are known.
func Complete(m Mode) bool { return m.Generation.Known && m.Width.Known }

// Fill returns a, with its unknown halves taken from b.
func Fill(a, b Mode) Mode { return Mode{a.Generation.Or(b.Generation), a.Width.Or(b.Width)} }

// Lower returns what two ends of a link can agree on. A half is unknown if either end's is.
func Lower(a, b Mode) Mode {
	return NewMode(min(a.Generation.Value, b.Generation.Value), min(a.Width.Value, b.Width.Value))
}

// Higher returns the better of each half.
func Higher(a, b Mode) Mode {
	return NewMode(max(a.Generation.Value, b.Generation.Value), max(a.Width.Value, b.Width.Value))
}

// Slower reports whether a is known to carry less than b. Each generation doubles a lane's rate.
func Slower(a, b Mode) bool {
	return Complete(a) && Complete(b) && a.Width.Value<<a.Generation.Value < b.Width.Value<<b.Generation.Value
}
