// Package units writes quantities the way every Shale message and view shows them.
package units

import (
	"fmt"
	"strconv"
)

// Binary multiples of a byte.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

// Bytes writes a size in binary units: "512 B", "700 MiB", "5.1 GiB".
func Bytes(n int64) string {
	switch {
	case n >= GiB-MiB/2:
		return fmt.Sprintf("%.1f GiB", float64(n)/GiB)
	case n >= MiB-KiB/2:
		return fmt.Sprintf("%.0f MiB", float64(n)/MiB)
	case n >= KiB:
		return fmt.Sprintf("%.0f KiB", float64(n)/KiB)
	}
	return fmt.Sprintf("%d B", n)
}

// Count writes a whole number with thousands separators: "262,144".
func Count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
