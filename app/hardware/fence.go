package hardware

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"shale/telemetry"
	"shale/telemetry/compute"
)

// fence is the variables with which a user keeps cards from compute programs, as they were when Shale started.
type fence struct {
	variables map[string]string
	// ask returns the addresses of the cards that a vendor's driver shows under them, or none if it cannot say.
	ask func(vendor string) []string
}

// fenced maps the address of each card that is fenced off to the variable that does it.
func (f fence) fenced(cards []telemetry.Card) map[string]string {
	byVendor := map[string][]string{}
	for _, c := range cards { // discrete ones first, which is Intel's order
		byVendor[c.Vendor] = append(byVendor[c.Vendor], c.PCI)
	}
	slices.Sort(byVendor["AMD"])
	fenced := map[string]string{}
	for vendor, all := range byVendor {
		names := f.variablesOf(vendor, len(byVendor["NVIDIA"]) > 0)
		if len(names) == 0 {
			continue
		}
		visible := f.visible(vendor, names, all)
		for _, address := range all {
			if !slices.Contains(visible, address) {
				fenced[address] = strings.Join(names, " or ")
			}
		}
	}
	return fenced
}

// variablesOf lists the variables that a vendor's runtime would obey, in the order in which it applies them.
func (f fence) variablesOf(vendor string, besideNVIDIA bool) (names []string) {
	addFirstSet := func(candidates ...string) {
		if i := slices.IndexFunc(candidates, func(name string) bool { return f.variables[name] != "" }); i >= 0 {
			names = append(names, candidates[i])
		}
	}
	switch vendor {
	case "NVIDIA":
		if _, set := f.variables[cudaDevices]; set { // an empty one hides all
			names = append(names, cudaDevices)
		}
	case "AMD":
		addFirstSet("ROCR_VISIBLE_DEVICES")
		if besideNVIDIA {
			addFirstSet("HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
		} else { // HIP obeys NVIDIA's variable too
			addFirstSet("HIP_VISIBLE_DEVICES", cudaDevices, "GPU_DEVICE_ORDINAL")
		}
	case "Intel":
		addFirstSet("ZE_AFFINITY_MASK")
		addFirstSet(syclSelector)
	}
	return names
}

const (
	cudaDevices  = "CUDA_VISIBLE_DEVICES"
	syclSelector = "ONEAPI_DEVICE_SELECTOR"
)

// visible asks the driver first, since only it knows its numbering and the cards' UUIDs. Without an answer, the
// numbers count the cards in the order given.
func (f fence) visible(vendor string, names, cards []string) []string {
	shown := f.ask(vendor)
	if slices.ContainsFunc(cards, func(address string) bool { return slices.Contains(shown, address) }) {
		return shown
	}
	for _, name := range names {
		if name == syclSelector {
			cards = selected(f.variables[name], cards)
		} else {
			cards = listed(f.variables[name], cards)
		}
	}
	return cards
}

// listed returns the cards of a list such as "1,0", which ends at its first bad entry. A UUID may mean any card.
func listed(list string, cards []string) (visible []string) {
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.Trim(entry, ` "`)
		if strings.HasPrefix(entry, "GPU-") || strings.HasPrefix(entry, "MIG-") {
			return cards
		}
		card, _, _ := strings.Cut(entry, ".") // Intel's "0.1" is a part of card 0
		number, err := strconv.Atoi(card)
		if err != nil || number < 0 || number >= len(cards) {
			break
		}
		visible = append(visible, cards[number])
	}
	return visible
}

// selected returns the cards of a SYCL selector such as "level_zero:0,1" or "*:gpu;!level_zero:0".
func selected(selector string, cards []string) []string {
	var taken, dropped []string
	onlyDrops := true
	for term := range strings.SplitSeq(strings.ToLower(strings.Trim(selector, ` "`)), ";") {
		term, drops := strings.CutPrefix(term, "!")
		backend, devices, _ := strings.Cut(term, ":")
		meant := listed(devices, cards)
		if strings.HasPrefix(devices, "*") || strings.Contains(devices, "gpu") {
			meant = cards
		}
		onlyDrops = onlyDrops && drops
		switch {
		case drops && (backend == "level_zero" || backend == "*"):
			dropped = append(dropped, meant...)
		case !drops && (backend == "level_zero" || backend == "*" || backend == "opencl"):
			taken = append(taken, meant...)
		}
	}
	if onlyDrops {
		taken = slices.Clone(cards)
	}
	return slices.DeleteFunc(taken, func(address string) bool { return slices.Contains(dropped, address) })
}

// driverAnswers keeps each answer by vendor and variables. It cannot change while the process runs, and takes a child.
var driverAnswers sync.Map

func askDriver(ctx context.Context, vendor string) (shown []string) {
	if vendor != "NVIDIA" && vendor != "AMD" {
		return nil
	}
	key := vendor + os.Getenv(hiddenVariables)
	if known, ok := driverAnswers.Load(key); ok {
		return known.([]string)
	}
	err := ask(ctx, job{Vendor: vendor}, listPatience, func(m message) bool {
		shown = m.Shown
		return true
	})
	if err != nil {
		slog.Debug("the driver does not say which cards are visible", "vendor", vendor, "error", err)
	}
	if ctx.Err() == nil {
		driverAnswers.Store(key, shown)
	}
	return shown
}

// shownByDriver is the child's side of askDriver.
func shownByDriver(vendor string) ([]string, error) {
	for name, value := range hidden() {
		if value == "" && name == cudaDevices {
			value = "-1" // an empty variable cannot be set on Windows
		}
		setVariable(name, value)
	}
	if vendor == "AMD" {
		return compute.HIP()
	}
	return compute.CUDA()
}
