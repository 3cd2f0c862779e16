package runtime

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"shale/installer/download"
	"shale/internal/fault"
)

// version is a major and a minor number, as of glibc 2.38 or of NVIDIA's driver 570.26. The zero value is unknown.
type version struct{ major, minor int }

func parseVersion(text string) (v version) {
	if _, err := fmt.Sscanf(text, "%d.%d", &v.major, &v.minor); err != nil {
		return version{}
	}
	return v
}

// below gives an unknown version the benefit of the doubt.
func (v version) below(least version) bool {
	return v != version{} && (v.major < least.major || v.major == least.major && v.minor < least.minor)
}

func (v version) String() string { return fmt.Sprintf("%d.%02d", v.major, v.minor) }

// systemGlibc is unknown on Windows, and with another C library.
func systemGlibc() version {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "getconf", "GNU_LIBC_VERSION").Output() // "glibc 2.36"
	return parseVersion(strings.TrimPrefix(string(out), "glibc "))
}

// CUDACard is an NVIDIA card that a pack would have to drive. What is zero is unknown.
type CUDACard struct {
	Name       string
	Capability int    // such as 89 for compute capability 8.9
	Driver     string // "580.95.05"
}

// needs is what a pack asks of a PC. The zero value asks nothing.
type needs struct {
	glibc version

	// A CUDA build holds machine code for some compute capabilities. For others from the oldest on, the driver
	// compiles its kernels at their first use, which takes minutes and a driver as new as the build.
	native                  []int
	oldest                  int
	driver, compilingDriver version
}

// compiles reports whether the driver would have to compile the kernels for one of the cards.
func (n needs) compiles(cards ...CUDACard) bool {
	return n.native != nil && slices.ContainsFunc(cards, func(c CUDACard) bool { return c.Capability != 0 && !slices.Contains(n.native, c.Capability) })
}

// lack returns why the pack would not run.
func (s *Store) lack(k pack, cards []CUDACard) error {
	n := k.needs
	if n.glibc != (version{}) {
		if have := s.glibc(); have.below(n.glibc) {
			return fault.New(fault.Unsupported, "llama.cpp's %s build needs glibc %v, and this system has %v.", k.backend, n.glibc, have).
				Fix("Upgrade the system: Ubuntu 24.04 and Debian 13 are new enough. %s", ownBuildRemedy)
		}
	}
	for _, c := range cards {
		least := n.driver
		if n.compiles(c) {
			least = n.compilingDriver
		}
		if c.Capability != 0 && c.Capability < n.oldest {
			return fault.New(fault.Unsupported, "%s is too old for llama.cpp's CUDA build.", c.Name).Fix("Use the Vulkan runtime.")
		}
		if parseVersion(c.Driver).below(least) {
			return fault.New(fault.Unsupported, "With %s, llama.cpp's CUDA build needs NVIDIA's driver %v or later, and this is %s.", c.Name, least, c.Driver).
				Link("Get NVIDIA's driver", "https://www.nvidia.com/drivers").
				Fix("Update the driver from nvidia.com/drivers, and run the setup again.")
		}
	}
	return nil
}

// bestBuild picks the pack to download for a backend: the first that is known to run without being compiled, else
// the last that runs. A later build asks less of card and driver, so if none runs, the error is the last one's.
func (s *Store) bestBuild(backend string, cards []CUDACard) (pack, error) {
	err := fault.New(fault.Unsupported, "Shale has no %s pack of llama.cpp for %s.", backend, s.platform).Fix(ownBuildRemedy)
	var running []pack
	for _, k := range s.packs {
		if k.platform != s.platform || k.backend != backend || k.baseURL == "" {
			continue
		}
		if lack := s.lack(k, cards); lack != nil {
			err = lack
		} else {
			running = append(running, k)
		}
	}
	if len(running) == 0 {
		return pack{}, err
	}
	known := !slices.ContainsFunc(cards, func(c CUDACard) bool { return c.Capability == 0 })
	if i := slices.IndexFunc(running, func(k pack) bool { return !k.needs.compiles(cards...) }); i >= 0 && known {
		return running[i], nil
	}
	return running[len(running)-1], nil
}

// PackFit is how a backend's pack suits this PC, as far as that is known without downloading it.
type PackFit struct {
	Err       error // why it would not run
	Compiles  bool  // it would have to be downloaded, and then be compiled for the cards at its first use
	DiskBytes int64 // about what it would take of the Shale home
}

// FitOf judges the pack that Pack would return. It reads only the disk.
func (s *Store) FitOf(backend string, cards []CUDACard) PackFit {
	if s.suitablePack(backend, cards) != "" {
		return PackFit{}
	}
	k, err := s.bestBuild(backend, cards)
	return PackFit{Err: err, Compiles: k.needs.compiles(cards...), DiskBytes: 2 * download.TotalBytes(k.archives)}
}

// suitablePack returns a pack that is on the disk, unless another build would spare the cards a compilation.
func (s *Store) suitablePack(backend string, cards []CUDACard) string {
	best, err := s.bestBuild(backend, cards)
	betterExists := err == nil && !best.needs.compiles(cards...)
	return s.presentPack(backend, func(k pack) bool {
		return s.lack(k, cards) == nil && (!betterExists || !k.needs.compiles(cards...))
	})
}
