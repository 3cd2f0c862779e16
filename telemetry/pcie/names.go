package pcie

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"shale/telemetry/internal/sensor"
)

// model is what sysfs knows in place of a card's name.
type model struct {
	vendor, device uint16
	revision       uint8
}

// name looks the model up in the lists that the system may have, and otherwise writes its ids.
func (m model) name(root string) string {
	list := func(path string) string {
		data, _ := os.ReadFile(filepath.Join(root, "usr/share", path))
		return string(data)
	}
	if m.vendor == sensor.AMD {
		if name := m.inAMDList(list("libdrm/amdgpu.ids")); name != "" {
			return name
		}
	}
	name := cmp.Or(m.inPCIList(cmp.Or(list("hwdata/pci.ids"), list("misc/pci.ids"))), fmt.Sprintf("GPU %04x:%04x", m.vendor, m.device))
	return strings.TrimSpace(sensor.VendorName(m.vendor) + " " + name)
}

// inAMDList reads lines of "device, revision, name". The revision tells apart cards with one chip.
func (m model) inAMDList(list string) string {
	device, revision := fmt.Sprintf("%04X", m.device), fmt.Sprintf("%02X", m.revision)
	for line := range strings.Lines(list) {
		if f := strings.SplitN(line, ",", 3); len(f) == 3 && strings.EqualFold(f[0], device) && strings.EqualFold(strings.TrimSpace(f[1]), revision) {
			return strings.TrimSpace(f[2])
		}
	}
	return ""
}

// inPCIList reads vendors' lines, each followed by its devices' lines, indented by a tab: "Chip [Product]".
func (m model) inPCIList(list string) string {
	_, devices, _ := strings.Cut("\n"+list, fmt.Sprintf("\n%04x  ", m.vendor))
	_, devices, _ = strings.Cut(devices, "\n")
	prefix := fmt.Sprintf("\t%04x  ", m.device)
	for line := range strings.Lines(devices) {
		if name, found := strings.CutPrefix(line, prefix); found {
			if _, product, bracketed := strings.Cut(name, "["); bracketed {
				name, _, _ = strings.Cut(product, "]")
			}
			return strings.TrimSpace(name)
		}
		if line[0] != '\t' && line[0] != '#' {
			break
		}
	}
	return ""
}
