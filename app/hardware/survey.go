// Package hardware finds the graphics cards, says which are usable and what is free on them, and picks a runtime pack.
// It loads drivers only in a child process, so the app holds no GPU context without a model and outlives a crash.
package hardware

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"shale/engine"
	"shale/engine/ggml"
	"shale/engine/plan"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/telemetry"
)

// Card is a graphics card, usable or not.
type Card struct {
	plan.Card
	PCI        string         `json:"pci"`                          // empty if unknown
	Driver     string         `json:"driver"`                       // empty if unknown
	Capability int            `json:"compute_capability,omitempty"` // NVIDIA's, such as 89; 0 if unknown
	Link       telemetry.Link `json:"link"`
	Usable     bool           `json:"usable"`
	Problem    string         `json:"problem,omitempty"` // why it is not usable, and the remedy

	device      string // ggml's name for it
	vulkanIndex string // the Vulkan loader's number for it; empty if unknown
}

// Survey is the PC at one time.
type Survey struct {
	OS string `json:"os"`
	// Cards are numbered by their place here: discrete ones first, then by PCI address. It is never nil.
	Cards         []Card    `json:"cards"`
	FreeRAMBytes  int64     `json:"free_ram_bytes"`
	TotalRAMBytes int64     `json:"total_ram_bytes"`
	Commit        plan.Pool `json:"commit,omitzero"` // Windows' limit on allocations
	Runtime       string    `json:"runtime"`         // the pack's folder; empty if none was asked, and then Usable means "has a driver"
	CPU           string    `json:"cpu"`             // its name, if the pack runs on it
	Backends      []string  `json:"backends"`        // the GPU backends that the pack holds
	// Problems are those of no one card, such as a library that does not load.
	Problems []string `json:"problems,omitempty"`
}

// Find surveys the PC with the pack in runtimeDir, or without any if that is "".
func Find(ctx context.Context, runtimeDir string) Survey {
	gauge := telemetry.NewGauge()
	defer gauge.Close()
	pc := read(ctx, gauge) // before the child, whose driver takes memory and may be slow to give it back
	if runtimeDir == "" {
		return pc.survey("", listing{})
	}
	found, err := list(ctx, runtimeDir)
	if err != nil {
		found.Problems = []string{err.Error()}
	}
	return pc.survey(runtimeDir, found)
}

// survey joins the cards that the OS shows with the devices that a pack offers.
func (pc readings) survey(runtimeDir string, found listing) Survey {
	s := Survey{
		OS: runtime.GOOS, Cards: []Card{}, FreeRAMBytes: pc.freeRAM, TotalRAMBytes: pc.totalRAM, Commit: pc.commit,
		Runtime: runtimeDir, CPU: found.CPU, Backends: found.Backends, Problems: append(found.Problems, pc.problems...),
	}
	var offered []plan.Card
	for _, d := range found.Devices {
		offered = append(offered, d.Card)
	}
	seen := pc.match(offered)
	for i, sensed := range pc.Cards {
		c := Card{PCI: sensed.PCI, Driver: sensed.Driver, Capability: sensed.Capability, Link: sensed.Link}
		switch d := slices.Index(seen, i); {
		case d >= 0:
			c.Card, c.Usable = pc.correct(offered[d], i), true
			c.device, c.vulkanIndex = found.Devices[d].Name, found.Devices[d].VulkanIndex
		case pc.hasNamesake(sensed, offered, seen):
			continue
		default:
			c.Card = pc.correct(plan.Card{Name: sensed.Name}, i)
			c.Problem = whyUnusable(sensed, runtimeDir, found)
			c.Usable = c.Problem == ""
		}
		s.Cards = append(s.Cards, c)
	}
	for d, i := range seen {
		if i < 0 {
			s.Cards = append(s.Cards, Card{Card: pc.correct(offered[d], i), Usable: true, device: found.Devices[d].Name, vulkanIndex: found.Devices[d].VulkanIndex})
		}
	}
	return s
}

// hasNamesake reports whether the pack offers this card, but as one of twins that no address tells apart.
func (pc readings) hasNamesake(sensed telemetry.Card, offered []plan.Card, seen []int) bool {
	alone := telemetry.Snapshot{Cards: []telemetry.Card{sensed}}
	for d, c := range offered {
		if seen[d] < 0 && alone.Find("", c.Name) == 0 {
			return true
		}
	}
	return false
}

// whyUnusable explains a card that no pack offers. Before there is a pack, a driver is all that it needs.
func whyUnusable(c telemetry.Card, runtimeDir string, found listing) string {
	driven := slices.ContainsFunc(c.Readers, func(reader string) bool { return reader != "pcie" })
	switch {
	case !driven && c.Problem != "":
		return c.Problem
	case runtimeDir == "":
		return ""
	case len(found.Problems) > 0:
		return strings.Join(found.Problems, " ")
	case len(found.Backends) == 0:
		return "The installed runtime is for the CPU only. Run `shale setup` to get one for this card."
	}
	if !slices.Contains(found.Backends, ggml.Vulkan) {
		return fmt.Sprintf("The %s runtime does not offer this card. Run `shale setup --pack vulkan`: Vulkan drives every make.", found.Backends[0])
	}
	return "No Vulkan driver offers this card. Install or update its driver; on Linux, also its Vulkan package (mesa-vulkan-drivers for AMD and Intel)."
}

// Machine is the usable cards and the RAM, for the planner.
func (s Survey) Machine() plan.Machine {
	m := plan.Machine{
		OS: s.OS, Cards: []plan.Card{}, FreeRAMBytes: s.FreeRAMBytes, TotalRAMBytes: s.TotalRAMBytes, Commit: s.Commit, PinLess: pinLess(),
	}
	for _, c := range s.Cards {
		if c.Usable {
			m.Cards = append(m.Cards, c.Card)
		}
	}
	return m
}

// Resolve turns cards as people name them into keys. A card goes by its number in Cards, its PCI address with or
// without the domain, or a part of its name that no other has. "all" is every usable card. A whole address is kept
// even if its card is gone, since settings store those, and the plan then says what has changed.
func (s Survey) Resolve(wanted []string) ([]string, error) {
	var keys []string
	for _, text := range wanted {
		text = strings.TrimSpace(text)
		cards, err := s.named(text)
		if err != nil && isAddress(text) {
			cards = []Card{{Card: plan.Card{Key: strings.ToLower(text), Name: text}}}
		} else if err != nil {
			return nil, err
		}
		for _, c := range cards {
			if slices.Contains(keys, c.Key) {
				return nil, fault.New(fault.Invalid, "%s is named twice among the cards.", c.Name).Fix("Name each card once.")
			}
			keys = append(keys, c.Key)
		}
	}
	return keys, nil
}

// ResolveOptions returns the options with their cards by their keys.
func (s Survey) ResolveOptions(o options.Engine) (_ options.Engine, err error) {
	if len(o.Cards) > 0 {
		if o.Cards, err = s.Resolve(o.Cards); err != nil {
			return o, err
		}
	}
	if o.VisionCard != "" {
		keys, err := s.Resolve([]string{o.VisionCard})
		if err != nil || len(keys) == 0 {
			return o, err
		}
		o.VisionCard = keys[0]
	}
	return o, nil
}

var wholeAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d$`)

// IsKey reports whether a card is named by its whole PCI address, which needs no Resolve.
func IsKey(card string) bool { return wholeAddress.MatchString(card) }

// Without returns the PC as it will be once a loaded model is freed.
func (s Survey) Without(m engine.Info) Survey {
	freed := m.Freed(s.Machine())
	s.FreeRAMBytes = freed.FreeRAMBytes
	s.Commit = freed.Commit
	s.Cards = slices.Clone(s.Cards)
	for _, c := range freed.Cards {
		s.Cards[slices.IndexFunc(s.Cards, func(known Card) bool { return known.Key == c.Key })].Card = c
	}
	return s
}

func (s Survey) named(text string) ([]Card, error) {
	where := func(matches func(Card) bool) []Card {
		return slices.DeleteFunc(slices.Clone(s.Cards), func(c Card) bool { return !matches(c) })
	}
	lower := strings.ToLower(text)
	if lower == "all" {
		return where(func(c Card) bool { return c.Usable }), nil
	}
	cards := where(func(c Card) bool {
		return strings.EqualFold(c.Key, text) || strings.HasSuffix(c.PCI, ":"+lower) && strings.Contains(lower, ":")
	})
	// One or two digits are a card's number; more are part of a name, such as 9070.
	if number, err := strconv.ParseUint(text, 10, 8); err == nil && len(text) <= 2 {
		cards = s.Cards[min(int(number), len(s.Cards)):min(int(number)+1, len(s.Cards))]
	} else if len(cards) == 0 && text != "" {
		cards = where(func(c Card) bool { return strings.Contains(strings.ToLower(c.Name), lower) })
	}
	switch {
	case len(cards) == 0:
		return nil, fault.New(fault.NotFound, "There is no card %q.", text).Fix("%s", s.choices())
	case len(cards) > 1:
		return nil, fault.New(fault.Invalid, "%q could mean %d cards.", text, len(cards)).Fix("%s", s.choices())
	case !cards[0].Usable:
		return nil, fault.New(fault.Runtime, "%s is not usable.", cards[0].Name).Fix("%s", cards[0].Problem)
	}
	return cards, nil
}

func (s Survey) choices() string {
	var names []string
	for i, c := range s.Cards {
		names = append(names, fmt.Sprintf("%d (%s)", i, c.Name))
	}
	if len(names) == 0 {
		return "This PC has no graphics card that Shale can find, so leave the choice out."
	}
	return "Choose by number: " + strings.Join(names, ", ") + "."
}
