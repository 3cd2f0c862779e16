// Package sensor is what package telemetry and its readers agree on.
package sensor

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// Driver is an open source of readings, such as a vendor's library. Scan is called by one goroutine at a time, but
// possibly while devices are being read. Close is called last, after every device's Close.
type Driver interface {
	// Scan lists the cards that are present. A device holds nothing before its first Read, so the caller may drop it.
	Scan() ([]Device, error)
	Close()
}

// Device is one card as one driver sees it. Different devices are read at the same time, each by one goroutine.
type Device interface {
	Identity() Identity
	// Read fails only when the card is gone; it is then closed and looked for again. A missing value is just unknown.
	Read() (Sample, error)
	Close()
}

// Identity is what does not change about a card.
type Identity struct {
	PCI        string
	Name       string // empty if the reader has none
	Vendor     uint16
	Driver     string // its version, or its name; empty if the reader has neither
	Integrated Reading[bool]
	Capability int // as in telemetry.Card
}

// PCI vendor ids.
const (
	NVIDIA = 0x10de
	AMD    = 0x1002
	Intel  = 0x8086
)

// VendorName returns a vendor's name, or "" for any but the three above.
func VendorName(id uint16) string {
	switch id {
	case NVIDIA:
		return "NVIDIA"
	case AMD:
		return "AMD"
	case Intel:
		return "Intel"
	}
	return ""
}

// Sample is what one reader knows of a card at one time. The fields mean what telemetry.Card's do.
type Sample struct {
	Asleep                             bool
	LoadPercent                        Reading[float64]
	VRAMUsedBytes, VRAMTotalBytes      Reading[int64]
	GTTUsedBytes, GTTTotalBytes        Reading[int64]
	BudgetUsedBytes, BudgetBytes       Reading[int64]
	GTTBudgetUsedBytes, GTTBudgetBytes Reading[int64]
	TemperatureCelsius                 Reading[float64]
	PowerWatts, PowerLimitWatts        Reading[float64]
	ReceiveBytesPerS, SendBytesPerS    Reading[float64]
	Slot, Now, Card                    Mode
	// Path is the slowest link between the slot and the CPU, where there are bridges between them.
	Path Mode
}

// Address writes a PCI address in the form that keys a card.
func Address(domain, bus, device, function uint32) string {
	return fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, device, function)
}

// CString returns the text in a C character array.
func CString(chars []byte) string {
	text, _, _ := bytes.Cut(chars, []byte{0})
	return string(bytes.ToValidUTF8(bytes.TrimSpace(text), []byte("?")))
}

// WideString returns the text in a Windows character array.
func WideString(chars []uint16) string {
	if end := slices.Index(chars, 0); end >= 0 {
		chars = chars[:end]
	}
	return strings.TrimSpace(string(utf16.Decode(chars)))
}

// Wide returns text as Windows takes it.
func Wide(text string) *uint16 { return &utf16.Encode([]rune(text + "\x00"))[0] }
