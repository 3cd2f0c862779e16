package hardware

import (
	"fmt"
	"slices"
	"strings"
)

// Pack is a kind of runtime pack that may suit the PC.
type Pack struct {
	Backend string `json:"backend"` // "cuda", "rocm", "sycl", "vulkan" or "cpu"
	Reason  string `json:"reason"`
}

// Packs lists the packs to try, the best first. Take the first that can be had and passes SelfTest. It goes by the
// cards' makes alone, never by their models; keys, if any, limit it to the cards that the user chose.
func (s Survey) Packs(keys ...string) []Pack {
	vendors := s.vendors(keys)
	cpu := Pack{"cpu", "The CPU runs the model if no runtime works with the graphics card."}
	switch {
	case len(vendors) == 0:
		return []Pack{
			{"vulkan", "No graphics card was found. The Vulkan runtime runs on the CPU, and takes up a card of any make later."},
			{"cpu", "The CPU runtime needs no graphics driver."},
		}
	case len(vendors) > 1:
		return []Pack{{"vulkan", fmt.Sprintf("Only Vulkan drives %s cards together.", strings.Join(vendors, " and "))}, cpu}
	}
	switch vendors[0] {
	case "NVIDIA":
		return []Pack{
			{"cuda", "CUDA is the fastest runtime on NVIDIA cards."},
			{"vulkan", "Vulkan needs only the graphics driver, and is slower than CUDA."}, cpu,
		}
	case "AMD":
		return []Pack{
			{"vulkan", "Vulkan runs on every Radeon with only the graphics driver."},
			{"rocm", "ROCm is AMD's own runtime, for a card whose Vulkan driver fails."}, cpu,
		}
	case "Intel":
		return []Pack{
			{"vulkan", "Vulkan runs on every Intel GPU with only the graphics driver."},
			{"sycl", "SYCL is Intel's own runtime, for a card whose Vulkan driver fails."}, cpu,
		}
	}
	return []Pack{{"vulkan", "Vulkan runs on cards of every make."}, cpu}
}

// vendors lists the makes of the cards that would be used. A card that the present pack does not offer counts too.
func (s Survey) vendors(keys []string) []string {
	cards := slices.Clone(s.Cards)
	narrow := func(keep func(Card) bool) {
		if slices.ContainsFunc(cards, keep) {
			cards = slices.DeleteFunc(cards, func(c Card) bool { return !keep(c) })
		}
	}
	narrow(func(c Card) bool { return slices.Contains(keys, c.Key) })
	if !slices.ContainsFunc(cards, func(c Card) bool { return slices.Contains(keys, c.Key) }) {
		narrow(func(c Card) bool { return c.Usable || c.Driver != "" })
		narrow(func(c Card) bool { return c.FencedBy == "" })
		narrow(func(c Card) bool { return !c.Unified })
	}
	var vendors []string
	for _, c := range cards {
		vendors = append(vendors, c.Vendor)
	}
	slices.Sort(vendors)
	return slices.Compact(vendors)
}
