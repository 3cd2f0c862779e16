package units

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Size is an amount of bytes. Flags, dialogs and the file write it alike: "700MiB", "7.5 GB". Like the makers of cards,
// it takes a GB to be a GiB.
type Size int64

// Type names the value in a flag's help.
func (*Size) Type() string { return "size" }

// String is exact, and empty for 0.
func (s Size) String() string {
	switch {
	case s == 0:
		return ""
	case s%GiB == 0:
		return strconv.FormatInt(int64(s/GiB), 10) + "GiB"
	case s%MiB == 0:
		return strconv.FormatInt(int64(s/MiB), 10) + "MiB"
	case s%KiB == 0:
		return strconv.FormatInt(int64(s/KiB), 10) + "KiB"
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

// Set reads a size with its unit. Nothing, and "auto", are 0.
func (s *Size) Set(text string) error {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s")
	if text == "" || text == "auto" {
		*s = 0
		return nil
	}
	number := strings.TrimRight(text, "kmgtib \u00a0")
	var unit float64
	switch strings.TrimSpace(text[len(number):]) {
	case "b":
		unit = 1
	case "k", "kb", "kib":
		unit = KiB
	case "m", "mb", "mib":
		unit = MiB
	case "g", "gb", "gib":
		unit = GiB
	case "t", "tb", "tib":
		unit = 1024 * GiB
	}
	value, err := strconv.ParseFloat(number, 64)
	if bytes := math.Round(value * unit); err == nil && bytes >= 1 && bytes < 1<<50 {
		*s = Size(bytes)
		return nil
	}
	if err == nil && value == 0 {
		return errors.New("write a size above zero, such as 1MiB, or auto to leave it to Shale")
	}
	return errors.New("write a size with its unit, such as 12GiB, 7.5GB or 800MiB")
}

// MarshalText is String.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is Set.
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// Budget is a Size that can also be Off.
type Budget int64

// Off is the budget that allows nothing.
const Off Budget = -1

// Type names the value in a flag's help.
func (*Budget) Type() string { return "size" }

func (b Budget) String() string {
	if b < 0 {
		return "off"
	}
	return Size(b).String()
}

// Set reads a size, or "off".
func (b *Budget) Set(text string) error {
	if text = strings.ToLower(strings.TrimSpace(text)); text == "off" || text == "0" {
		*b = Off
		return nil
	}
	if (*Size)(b).Set(text) != nil {
		return errors.New("write off, or a size with its unit, such as 4GiB")
	}
	return nil
}

// MarshalText is String.
func (b Budget) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText is Set.
func (b *Budget) UnmarshalText(text []byte) error { return b.Set(string(text)) }

// Fraction is a share below 1: "1/6", "0.17" or "17%".
type Fraction float64

// Type names the value in a flag's help.
func (*Fraction) Type() string { return "fraction" }

// String is exact, and empty for 0.
func (f Fraction) String() string {
	if f == 0 {
		return ""
	}
	decimal := strconv.FormatFloat(float64(f), 'f', -1, 64)
	for below := 3.0; len(decimal) > 6 && below < 100; below++ {
		if above := math.Round(float64(f) * below); above/below == float64(f) {
			return strconv.Itoa(int(above)) + "/" + strconv.Itoa(int(below))
		}
	}
	return decimal
}

// Set reads a fraction. A decimal comma will do.
func (f *Fraction) Set(text string) error {
	if text = strings.TrimSpace(text); text == "" || strings.EqualFold(text, "auto") {
		*f = 0
		return nil
	}
	top, bottom, divided := strings.Cut(strings.NewReplacer(",", ".", "%", "/100").Replace(text), "/")
	if !divided {
		bottom = "1"
	}
	above, err1 := strconv.ParseFloat(strings.TrimSpace(top), 64)
	below, err2 := strconv.ParseFloat(strings.TrimSpace(bottom), 64)
	if share := above / below; err1 == nil && err2 == nil && below > 0 && share >= 0 && share < 1 {
		*f = Fraction(share)
		return nil
	}
	return errors.New("write a share below 1, such as 1/6, 0.17 or 17%")
}

// MarshalText is String.
func (f Fraction) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText is Set.
func (f *Fraction) UnmarshalText(text []byte) error { return f.Set(string(text)) }
