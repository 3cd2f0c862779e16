package telemetry

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/internal/units"
	"shale/telemetry/internal/native"
)

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func link(t testing.TB, target, path string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(target, path); err != nil {
		t.Fatal(err)
	}
}

// pciDir is a folder of a made-up sysfs, laid out as the kernel does it.
type pciDir struct {
	t          testing.TB
	root, path string
}

// newTree returns the PCI root of an empty machine.
func newTree(t testing.TB) pciDir {
	root := t.TempDir()
	return pciDir{t, root, filepath.Join(root, "sys/devices/pci0000:00")}
}

// set writes attributes, given as "name=value".
func (d pciDir) set(attributes ...string) pciDir {
	for _, attribute := range attributes {
		name, value, _ := strings.Cut(attribute, "=")
		write(d.t, filepath.Join(d.path, name), value+"\n")
	}
	return d
}

// link sets the "max" or "current" link from text such as "16.0 x8".
func (d pciDir) link(which, mode string) pciDir {
	rate, width, _ := strings.Cut(mode, " x")
	return d.set(which+"_link_speed="+rate+" GT/s PCIe", which+"_link_width="+width)
}

func (d pciDir) add(address, class, ids, best, now string) pciDir {
	child := pciDir{d.t, d.root, filepath.Join(d.path, "0000:"+address)}
	child.set("class="+class, "vendor=0x"+ids[:4], "device=0x"+ids[5:], "power/runtime_status=active").link("max", best).link("current", now)
	link(d.t, child.path, child.onBus())
	return child
}

func (d pciDir) onBus() string {
	return filepath.Join(d.root, "sys/bus/pci/devices", filepath.Base(d.path))
}

func (d pciDir) bridge(address, ids, best, now string) pciDir {
	return d.add(address, "0x060400", ids, best, now)
}

func (d pciDir) gpu(address, ids, driver, best, now string) pciDir {
	gpu := d.add(address, "0x030000", ids, best, now)
	if driver != "" {
		link(d.t, "../../bus/pci/drivers/"+driver, filepath.Join(gpu.path, "driver"))
		gpu.set("hwmon/hwmon3/name=" + driver)
	}
	return gpu
}

// radeon adds a card with its own switch, on three buses from bus. Its inner link is always 16 lanes at full speed.
func (d pciDir) radeon(bus int, id, best, now string) pciDir {
	at := func(n int) string { return fmt.Sprintf("%02x:00.0", bus+n) }
	inner := strings.Fields(best)[0] + " x16"
	gpu := d.bridge(at(0), "1002:1478", best, now).bridge(at(1), "1002:1479", inner, inner).gpu(at(2), "1002:"+id, "amdgpu", inner, inner)
	return gpu.memory("vram", 1, 12).memory("gtt", 0, 16).set("gpu_busy_percent=0", "revision=0xc3",
		"hwmon/hwmon3/temp1_input=47000", "hwmon/hwmon3/power1_average=9000000", "hwmon/hwmon3/power1_cap=145000000")
}

func (d pciDir) apu(id string) pciDir {
	gpu := d.bridge("00:08.1", "1022:150c", "16.0 x16", "16.0 x16").gpu("c4:00.0", "1002:"+id, "amdgpu", "16.0 x16", "16.0 x16")
	return gpu.memory("vram", 0.25, 0.5).memory("gtt", 44, 46.7).set("hwmon/hwmon3/temp1_input=55000", "hwmon/hwmon3/power1_input=28000000")
}

func (d pciDir) memory(pool string, usedGiB, totalGiB float64) pciDir {
	return d.set(fmt.Sprintf("mem_info_%s_used=%.0f", pool, usedGiB*units.GiB), fmt.Sprintf("mem_info_%s_total=%.0f", pool, totalGiB*units.GiB))
}

func (d pciDir) remove(path string) {
	if err := os.RemoveAll(path); err != nil {
		d.t.Fatal(err)
	}
}

func noLibraries(name string) (*native.Library, error) {
	return nil, fmt.Errorf("%s does not load", name)
}

func (d pciDir) sampler(load native.Loader) *sampler {
	return testSampler(d.t, Options{}, linuxReaders(load, d.root))
}
