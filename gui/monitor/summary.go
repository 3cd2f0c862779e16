package monitor

import (
	"cmp"
	"slices"
	"strings"

	"shale/engine"
	"shale/gui/look"
	"shale/internal/units"
	"shale/telemetry"
)

// summaryTile is a gauge with two lines of detail, on a tile of its own.
type summaryTile struct {
	*gauge
	first, second *look.Label
}

func newSummaryTile(title string) summaryTile {
	t := summaryTile{first: caption(""), second: caption("")}
	t.gauge = newGauge(title, t.first, t.second)
	t.content.Card().Pad(14, 12)
	return t
}

func (t summaryTile) detail(first, second string) {
	t.first.SetText(first)
	t.second.SetText(second)
}

// summary is the whole machine at a glance.
type summary struct {
	content               *look.Box
	speed, cpu, ram, disk summaryTile
	cards                 *look.Box // the lines for each card
	power, pcie           *linesTile
}

func newSummary() *summary {
	s := &summary{
		speed: newSummaryTile("Speed"), cpu: newSummaryTile("CPU"),
		ram: newSummaryTile("RAM"), disk: newSummaryTile("Disk reads"),
		power: newLinesTile("Power"), pcie: newLinesTile("PCIe"),
	}
	s.cards = look.Grid(gap, 280, s.power.content, s.pcie.content)
	s.content = look.Column(gap,
		look.Grid(gap, 140, s.speed.content, s.cpu.content, s.ram.content, s.disk.content),
		s.cards)
	return s
}

func (s *summary) update(f Frame) {
	s.updateSpeed(f)
	s.updateHost(f)
	look.SetVisible(s.cards, len(f.Machine.Cards) > 1) // a single card's own tile says it all
	s.power.update(f, totalPower(f.Machine.Cards), powerLine)
	s.pcie.update(f, slowLinks(f.Machine.Cards), linkLine)
}

func (s *summary) updateSpeed(f Frame) {
	usage, when := f.Stats.Active, "Writing a reply"
	if f.Stats.State != engine.Working {
		when = "No reply yet"
		if i := slices.IndexFunc(f.Stats.History, func(r engine.Record) bool { return r.ReplyTokens > 0 }); i >= 0 {
			usage, when = f.Stats.History[i].Usage, "Last reply"
		}
	}
	shown, other := usage.ReplyRate(), "Prompt: "+rate(usage.PrefillRate())
	if usage.PrefillRate() > 0 {
		other += "/s"
	}
	if f.Stats.State == engine.Working && usage.ReplyTokens == 0 {
		shown, when, other = usage.PrefillRate(), "Reading the prompt", "Reply: not begun"
	}
	unit := "tokens/s"
	if shown == 0 {
		unit = ""
	}
	s.speed.set(rate(shown), unit)
	s.speed.detail(when, other)
	s.speed.spark.set(f.speedMinute(), 0)
}

func (s *summary) updateHost(f Frame) {
	h := f.Machine.Host
	s.cpu.set(written(h.CPUPercent, percent), "")
	threads := "Threads: " + unknown
	if h.Threads.Known {
		threads = units.Counted(h.Threads.Value, "thread")
	}
	if h.Cores.Known && h.Threads.Known {
		threads = units.Counted(h.Cores.Value, "core") + ", " + threads
	}
	s.cpu.detail(cmp.Or(cpuName(h.CPUName), "Name: "+unknown), threads)
	s.cpu.spark.set(f.minute(func(m telemetry.Snapshot) reading { return m.Host.CPUPercent }), 100)

	model := "No model loaded"
	if f.loaded() {
		model = "Model: " + units.Bytes(f.Stats.Model.HostBytes)
	}
	s.ram.set(written(h.RAMUsedBytes, units.Bytes), "")
	s.ram.detail("Total: "+written(h.RAMTotalBytes, units.Bytes), model)
	s.ram.spark.set(f.minute(func(m telemetry.Snapshot) reading { return asFloat(m.Host.RAMUsedBytes) }), float64(h.RAMTotalBytes.Value))

	const quietDisk = 10 * units.MiB // a second; the scale's least top, so that a trickle does not look like a peak
	s.disk.set(written(h.DiskReadBytesPerS, perSecond), "")
	s.disk.detail("Writes: "+written(h.DiskWriteBytesPerS, perSecond), "Free: "+written(h.DiskFreeBytes, units.Bytes))
	s.disk.spark.set(f.minute(func(m telemetry.Snapshot) reading { return m.Host.DiskReadBytesPerS }), quietDisk)
}

// cpuName drops the tail that makers add: "16-Core Processor", "CPU @ 3.60GHz", "with Radeon Graphics".
func cpuName(name string) string {
	words := strings.Fields(shortName(name))
	tail := slices.IndexFunc(words, func(word string) bool {
		return strings.HasSuffix(word, "-Core") || word == "@" || word == "with" || word == "w/"
	})
	if tail > 0 {
		words = words[:tail]
	}
	return strings.TrimSuffix(strings.Join(words, " "), " CPU")
}
