// Package apptest gives tests a Shale home, and the real app on a PC that they describe.
package apptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"shale/app"
	"shale/app/hardware"
	"shale/engine/plan"
	"shale/installer/settings"
	"shale/internal/units"
)

// Two PCI addresses.
const (
	FirstSlot  = "0000:03:00.0"
	SecondSlot = "0000:07:00.0"
)

// Card is a usable card with all its memory free.
func Card(slot, vendor string, gib int64) hardware.Card {
	return hardware.Card{PCI: slot, Driver: "1", Usable: true, Card: plan.Card{
		Key: slot, Name: fmt.Sprintf("%s %d GB", vendor, gib), Vendor: vendor, FreeBytes: gib * units.GiB, TotalBytes: gib * units.GiB,
	}}
}

// NewHome makes a new folder the test's Shale home, and returns the path of its settings file.
func NewHome(t testing.TB, settingsText string) (path string) {
	t.Helper()
	home := filepath.Join(t.TempDir(), "测试 é")
	path = filepath.Join(home, "settings.json")
	t.Setenv("SHALE_HOME", home)
	t.Setenv("SHALE_RUNTIME", "")
	t.Setenv("SHALE_API_KEY", "")
	if err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(path, []byte(cmp.Or(settingsText, "{}")), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// Open opens the test's home until the test ends. Its setup takes this for the PC, and passes every self-test.
func Open(t testing.TB, flags settings.Overrides, ramGiB int64, cards ...hardware.Card) *app.App {
	t.Helper()
	a, err := app.Open(app.Options{Flags: flags})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	a.Setup.FindCards = func(context.Context, string) hardware.Survey {
		return hardware.Survey{OS: "linux", Cards: cards, TotalRAMBytes: ramGiB * units.GiB, FreeRAMBytes: (ramGiB - 4) * units.GiB}
	}
	a.Drivers.FindCards = a.Setup.FindCards
	a.Setup.SelfTest = func(context.Context, string, []string) error { return nil }
	a.Setup.RAMRate = func() float64 { return 50e9 }
	a.Setup.DiskBytes = func() (int64, error) { return 500 * units.GiB, nil }
	return a
}
