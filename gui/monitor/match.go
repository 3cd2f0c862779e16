package monitor

import (
	"slices"
	"strings"

	"shale/engine"
)

// devices are the cards that run a model. A card that several models share has the sum of what they hold.
func (f Frame) devices() (all []engine.Device) {
	for _, m := range f.Stats.All() {
		if !m.Loaded() {
			continue
		}
		earlier := len(all)
		for _, d := range m.Model.Devices {
			i := slices.IndexFunc(all[:earlier], func(other engine.Device) bool { return other.Key == d.Key })
			if i < 0 {
				all = append(all, d)
				continue
			}
			all[i].WeightBytes += d.WeightBytes
			all[i].KVBytes += d.KVBytes
			all[i].ComputeBytes += d.ComputeBytes
			all[i].CacheBytes += d.CacheBytes
		}
	}
	return all
}

// plainName drops what drivers add in brackets, such as "(TM)" and "(RADV GFX1201)".
func plainName(name string) string {
	for {
		before, rest, _ := strings.Cut(name, "(")
		_, after, closed := strings.Cut(rest, ")")
		if !closed {
			return strings.Join(strings.Fields(name), " ")
		}
		name = before + " " + after
	}
}

// shortName leaves out the maker, so that the words that tell two products apart fit a narrow line.
func shortName(name string) string {
	name = plainName(name)
	for _, maker := range []string{"NVIDIA ", "GeForce ", "AMD ", "Intel "} {
		name = strings.TrimPrefix(name, maker)
	}
	return name
}
