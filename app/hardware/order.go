package hardware

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"shale/engine/ggml"
	"shale/engine/runner"
	"shale/telemetry/compute"
)

// PinFor makes the card with that key ggml's first Vulkan device, which is the only one that it pins memory for. If
// there is no such card, it takes the first usable one. It has an effect only before this process opens the runtime.
// Keys, and the numbers that users see, stay as they are.
func (s Survey) PinFor(key string) {
	cards := slices.DeleteFunc(slices.Clone(s.Cards), func(c Card) bool { return !c.Usable || c.Backend != ggml.Vulkan })
	if len(cards) < 2 || slices.ContainsFunc(cards, func(c Card) bool { return c.vulkanIndex == "" }) {
		return
	}
	first := max(slices.IndexFunc(cards, func(c Card) bool { return c.Key == key }), 0)
	order := []string{cards[first].vulkanIndex}
	for _, c := range slices.Delete(cards, first, first+1) {
		order = append(order, c.vulkanIndex)
	}
	setVariable(ggml.VulkanDevices, strings.Join(order, ","))
}

// MayHaveSeveralCards reports, without a child process, whether PinFor could have a choice. Where the OS shows no
// card, as in some containers, the runtime may still have any number.
func (m *Meter) MayHaveSeveralCards(ctx context.Context) bool {
	return len(m.gauge.Read(ctx).Cards) != 1 || strings.Contains(os.Getenv(vulkanDevices), ",")
}

// vulkanIndices finds the number by which ggml.VulkanDevices would name each of the runtime's cards, or "".
func vulkanIndices(cards []runner.Card) []string {
	indices := make([]string, len(cards))
	var offered []string
	for i, c := range cards {
		if index, named := c.Device.VulkanIndex(); named {
			indices[i] = strconv.Itoa(index)
		} else if c.Backend == ggml.Vulkan {
			offered = append(offered, c.Name)
		}
	}
	if len(offered) < 2 || len(offered) < len(cards) {
		return indices
	}
	all, err := compute.Vulkan()
	if err != nil {
		slog.Warn("the Vulkan devices cannot be listed", "error", err)
	}
	return findInOrder(offered, all)
}

// findInOrder gives the place in all of each offered name. ggml keeps the loader's order, but skips software devices
// and a card's second driver. Twins of which it has skipped one cannot be told apart.
func findInOrder(offered, all []string) []string {
	count := func(names []string, name string) int {
		return len(slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other != name }))
	}
	indices := make([]string, len(offered))
	next := 0
	for i, name := range offered {
		skipped := slices.Index(all[next:], name)
		if twins := count(offered, name); skipped < 0 || twins > 1 && twins != count(all, name) {
			return make([]string, len(offered))
		}
		indices[i] = strconv.Itoa(next + skipped)
		next += skipped + 1
	}
	return indices
}
