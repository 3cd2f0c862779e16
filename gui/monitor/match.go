package monitor

import (
	"strings"

	"shale/engine"
)

// devices are the cards that run the model.
func (f Frame) devices() []engine.Device {
	if !f.loaded() {
		return nil
	}
	return f.Stats.Model.Devices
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
