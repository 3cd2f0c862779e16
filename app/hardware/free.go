package hardware

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strings"

	"shale/engine/plan"
	"shale/telemetry"
)

// readings is what the OS says of the PC.
type readings struct {
	telemetry.Snapshot
	freeRAM, totalRAM int64
	commit            plan.Pool
	fenced            map[string]string // by address, the variable that fences a card off
	problems          []string
}

func read(ctx context.Context, gauge *telemetry.Gauge) readings {
	pc := readings{Snapshot: gauge.Read(ctx)}
	var err error
	if pc.totalRAM, pc.freeRAM, err = telemetry.Memory(); err != nil {
		pc.problems = []string{err.Error()}
	}
	pc.commit.TotalBytes, pc.commit.FreeBytes = telemetry.Commit()
	pc.fenced = fence{hidden(), func(vendor string) []string { return askDriver(ctx, vendor) }}.fenced(pc.Cards)
	return pc
}

// FreeRAM is how much RAM a model may take now.
func FreeRAM() (bytes int64, err error) {
	_, free, err := telemetry.Memory()
	return free, err
}

// pinLess reports whether the watcher, after a crash, or the user has asked for half as much pinned memory.
func pinLess() bool { return os.Getenv("SHALE_PIN_LESS") == "1" }

// Meter gives the engine live free memory. It is safe for concurrent use.
type Meter struct{ gauge *telemetry.Gauge }

// NewMeter returns a meter, which holds no driver before its first reading. The caller closes it.
func NewMeter() *Meter { return &Meter{telemetry.NewGauge()} }

// Machine takes cards as ggml reports them now, and returns them in the same order with their vendor and with the
// memory that can really be had. A card that ggml knows only by name gets its PCI address as its key.
func (m *Meter) Machine(cards []plan.Card) plan.Machine {
	pc := read(context.Background(), m.gauge)
	machine := plan.Machine{OS: runtime.GOOS, FreeRAMBytes: pc.freeRAM, TotalRAMBytes: pc.totalRAM, Commit: pc.commit, PinLess: pinLess()}
	for d, i := range pc.match(cards) {
		machine.Cards = append(machine.Cards, pc.correct(cards[d], i))
	}
	return machine
}

// Close gives the drivers' handles back.
func (m *Meter) Close() { m.gauge.Close() }

// match returns the index in Cards of each of a pack's cards, or -1.
func (pc readings) match(cards []plan.Card) []int {
	seen := slices.Repeat([]int{-1}, len(cards))
	for d, c := range cards {
		i := pc.Find(c.Key, c.Name)
		elsewhere := i >= 0 && isAddress(c.Key) && !strings.EqualFold(pc.Cards[i].PCI, c.Key)
		if !elsewhere && !slices.Contains(seen, i) {
			seen[d] = i
		}
	}
	// Drivers name a card in different ways, so one without an address may be known only as its vendor's last.
	for d, c := range cards {
		var left []int
		for i, sensed := range pc.Cards {
			if sensed.Vendor == c.GuessVendor() && sensed.Integrated == c.Unified && !slices.Contains(seen, i) {
				left = append(left, i)
			}
		}
		if seen[d] < 0 && !isAddress(c.Key) && len(left) == 1 {
			seen[d] = left[0]
		}
	}
	return seen
}

func isAddress(key string) bool { return strings.Count(key, ":") == 2 && strings.Contains(key, ".") }

// correct completes a card from the readings of Cards[i], if i is not -1. A card without a Backend has no figures of ggml's.
func (pc readings) correct(c plan.Card, i int) plan.Card {
	sensed := telemetry.Card{Vendor: c.GuessVendor()}
	if i >= 0 {
		sensed = pc.Cards[i]
		c.Key = sensed.PCI
	}
	c.Vendor, c.Unified = sensed.Vendor, c.Unified || sensed.Integrated
	c.Shared, c.FencedBy = sharedPool(sensed), pc.fenced[sensed.PCI]
	if c.Unified {
		return pc.unified(c, sensed)
	}
	offered := c.Backend != ""
	if !offered {
		c.TotalBytes, c.FreeBytes = sensed.VRAMTotalBytes.Value, sensed.VRAMTotalBytes.Value
	}
	// Past its budget, Windows moves a program's memory to RAM. Its count of the others' use lags, so the budget is all.
	budget, budgeted := left(sensed.BudgetBytes, sensed.BudgetUsedBytes)
	if budgeted {
		c.FreeBytes = min(c.FreeBytes, budget)
	}
	// Without its extension for budgets, Vulkan calls all memory free.
	if free, ok := left(sensed.VRAMTotalBytes, sensed.VRAMUsedBytes); ok && (!budgeted || !offered) {
		c.FreeBytes = min(c.FreeBytes, free)
	}
	return c
}

// unified counts what the firmware has set aside, and as much of the free RAM as the driver may take. Backends report
// only the first, or all of the host's RAM, whatever a container's limit and other programs on the GPU leave of it.
func (pc readings) unified(c plan.Card, sensed telemetry.Card) plan.Card {
	own, _ := left(sensed.VRAMTotalBytes, sensed.VRAMUsedBytes)
	budget, budgeted := left(sensed.BudgetBytes, sensed.BudgetUsedBytes)
	gtt, hasGTT := left(sensed.GTTTotalBytes, sensed.GTTUsedBytes)
	switch {
	case budgeted:
		c.FreeBytes, c.TotalBytes = budget, sensed.BudgetBytes.Value
	case hasGTT:
		c.FreeBytes, c.TotalBytes = own+gtt, sensed.VRAMTotalBytes.Value+sensed.GTTTotalBytes.Value
	case c.Backend == "": // drivers allow half of the RAM unless told otherwise
		c.FreeBytes, c.TotalBytes = own+pc.totalRAM/2, sensed.VRAMTotalBytes.Value+pc.totalRAM/2
	}
	c.FreeBytes, c.TotalBytes = min(c.FreeBytes, own+pc.freeRAM), min(c.TotalBytes, sensed.VRAMTotalBytes.Value+pc.totalRAM)
	c.OwnBytes = min(own, c.FreeBytes)
	return c
}

// sharedPool is the RAM that the driver would map for the card: by Windows' budget for this process, else by the GTT.
func sharedPool(c telemetry.Card) plan.Pool {
	if free, ok := left(c.GTTBudgetBytes, c.GTTBudgetUsedBytes); ok {
		return plan.Pool{FreeBytes: free, TotalBytes: c.GTTBudgetBytes.Value}
	}
	if free, ok := left(c.GTTTotalBytes, c.GTTUsedBytes); ok {
		return plan.Pool{FreeBytes: free, TotalBytes: c.GTTTotalBytes.Value}
	}
	return plan.Pool{}
}

func left(total, used telemetry.Reading[int64]) (bytes int64, known bool) {
	if !total.Known || !used.Known || total.Value == 0 {
		return 0, false
	}
	return max(total.Value-used.Value, 0), true
}
