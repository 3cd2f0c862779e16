package plan

import (
	"fmt"
	"strings"
	"testing"

	"shale/internal/options"
	"shale/internal/units"
)

const (
	mib = units.MiB
	gib = units.GiB
)

// flagship is Qwen3.8-Flash-Next at Q2_0, and flagshipS the same at IQ3_S.
func flagship() Footprint {
	return Estimate(Outline{Family: "qwen4exp", ExpertBytes: 33_973_862_400, OtherBytes: 3_638_853_120, TableBytes: 28_800_138_240})
}

func flagshipS() Footprint {
	return Estimate(Outline{Family: "qwen4exp", ExpertBytes: 50_292_326_400, OtherBytes: 4_514_173_440, TableBytes: 28_800_138_240})
}

func card(key, name, vendor string, totalMiB, usedMiB int64) Card {
	return Card{Key: key, Name: name, Vendor: vendor, Backend: "Vulkan", TotalBytes: totalMiB * mib, FreeBytes: (totalMiB - usedMiB) * mib}
}

func integrated(name string, ownMiB, gttMiB int64) Card {
	c := card("0000:0e:00.0", name, "AMD", ownMiB+gttMiB, 0)
	c.Unified, c.OwnBytes = true, ownMiB*mib
	return c
}

func pc(os string, freeGiB int64, cards ...Card) Machine {
	return Machine{OS: os, Cards: cards, FreeRAMBytes: freeGiB * gib, TotalRAMBytes: (freeGiB + 6) * gib}
}

func r9700() Card   { return card("0000:03:00.0", "R9700", "AMD", 32624, 100) }
func rx9070() Card  { return card("0000:07:00.0", "RX 9070 XT", "AMD", 16304, 1200) }
func rtx5070() Card { return card("0000:01:00.0", "RTX 5070", "NVIDIA", 12227, 900) }

func twoRadeons() Machine {
	return pc("windows", 86, integrated("iGPU", 2048, 47000), rx9070(), r9700())
}

// gist is what a plan decides, in a line. Of a context that the planner has chosen, it has the first size.
func gist(p Plan) string {
	strategy, _ := p.Strategy.MarshalText()
	tokens := p.Sizes()[0].Tokens
	if p.AskedContext {
		tokens = p.ContextTokens
	}
	text := fmt.Sprintf("%s, %s, experts %s, context %d", p.Verdict, strategy, p.Experts, tokens)
	for _, part := range p.Parts {
		text += fmt.Sprintf(", %s %d+%d keeps %d", part.Name, part.FirstLayer, part.Layers, part.ReserveBytes/mib)
	}
	if p.KVInRAM {
		text += ", KV in RAM"
	}
	return text
}

func words(p Plan) string {
	text := strings.Join(append(p.Notes, p.Problem, p.Remedy), " ")
	for _, r := range p.Reasons {
		text += " " + r.Text
	}
	return text
}

func withEncoder(n Footprint) Footprint {
	n.EncoderBytes = 900 * mib
	return n
}

type planCase struct {
	needs   Footprint
	machine Machine
	options options.Engine
	gist    string
	says    []string
}

func checkCases(t *testing.T, cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.options.Drafts = options.DraftsOff // they have their own tests
			p, err := Choose(c.needs, c.machine, c.options)
			if got := gist(p); got != c.gist || (err != nil) != (p.Verdict == TooLarge) {
				t.Errorf("got  %s (%v)\nwant %s", got, err, c.gist)
			}
			for _, want := range c.says {
				if !strings.Contains(words(p), want) {
					t.Errorf("%q is not among: %s", want, words(p))
				}
			}
			if breach := breach(c.needs, c.machine, c.options, p); breach != "" {
				t.Errorf("%s: %+v", breach, p)
			}
		})
	}
}

func TestTheFlagshipOnSixPCs(t *testing.T) {
	checkCases(t, map[string]planCase{
		"R9700, RX 9070 XT and iGPU at 131K": {flagshipS(), twoRadeons(), options.Engine{ContextTokens: 131072},
			"fits, tier, experts ram, context 131072, R9700 0+35 keeps 2560, RX 9070 XT 35+13 keeps 2560",
			[]string{"iGPU is left out", "same share of its experts", "n-gram table (26.8 GiB) stays on disk"}},
		"the same, where Q2_0 fits whole": {flagship(), twoRadeons(), options.Engine{ContextTokens: 131072},
			"fits, whole, experts cards, context 131072, R9700 0+35 keeps 2560, RX 9070 XT 35+13 keeps 2560", nil},
		"RX 6800M with 32 GB": {flagship(), pc("linux", 29, card("0000:03:00.0", "RX 6800M", "AMD", 12272, 20), integrated("Vega", 512, 15000)), options.Engine{},
			"low_ram, tier, experts mapped, context 32768, RX 6800M 0+48 keeps 700", []string{"RAM keeps the 24.", "that no card holds"}},
		"the same on Windows": {flagship(), pc("windows", 25, card("0000:03:00.0", "RX 6800M", "AMD", 12272, 900)), options.Engine{},
			"low_ram, tier, experts disk, context 32768, RX 6800M 0+48 keeps 2560", []string{"read from disk"}},
		"890M with 96 GB": {flagship(), pc("linux", 88, integrated("890M", 512, 47000)), options.Engine{},
			"fits, whole, experts cards, context 32768, 890M 0+48 keeps 700", []string{"each expert is held once"}},
		"the same, with more experts than its GTT": {flagshipS(), pc("linux", 88, integrated("890M", 512, 47000)), options.Engine{},
			"fits, experts_on_cpu, experts mapped, context 32768, 890M 0+48 keeps 700", []string{"experts of 41 of 48 layers are on 890M"}},
		"the same, in a container of 30 GiB": {flagship(), pc("linux", 30, integrated("890M", 512, 47000)), options.Engine{},
			"low_ram, experts_on_cpu, experts disk, context 32768, 890M 0+48 keeps 700", []string{"experts of 0 of 48 layers"}},
		"Arc B70 at 262K": {flagship(), pc("windows", 56, card("0000:03:00.0", "Arc B70", "Intel", 32656, 1500)), options.Engine{ContextTokens: 262144},
			"fits, tier, experts ram, context 262144, Arc B70 0+48 keeps 700", []string{"KV is beside its weights"}},
		"RTX 5070 with 64 GB": {flagshipS(), pc("windows", 56, rtx5070()), options.Engine{},
			"fits, tier, experts ram, context 32768, RTX 5070 0+48 keeps 700", []string{"RAM holds all 46.8 GiB of experts"}},
		"no GPU":           {flagship(), pc("linux", 56), options.Engine{}, "fits, cpu, experts ram, context 32768", []string{"no graphics card is usable"}},
		"no GPU and 32 GB": {flagship(), pc("linux", 28), options.Engine{}, "low_ram, cpu, experts disk, context 32768", nil},
		"no GPU and 16 GB": {flagship(), pc("linux", 12), options.Engine{}, "too_large, cpu, experts disk, context 4096",
			[]string{"of RAM, but 12.0 GiB is free. Close other programs or choose a smaller model."}},
	})
}

func TestShortMemory(t *testing.T) {
	small := func(totalMiB int64) Machine { return pc("linux", 56, card("a", "small", "NVIDIA", totalMiB, 100)) }
	dense := Estimate(Outline{OtherBytes: 16 * gib})
	checkCases(t, map[string]planCase{
		"the KV would starve the cache": {flagship(), pc("linux", 56, rtx5070()), options.Engine{ContextTokens: 262144},
			"fits, tier, experts ram, context 262144, RTX 5070 0+48 keeps 700", []string{"moves to RAM, and the card keeps"}},
		"the same in int8": {flagship(), pc("linux", 56, rtx5070()), options.Engine{ContextTokens: 262144, KV: options.KVInt8},
			"fits, tier, experts ram, context 262144, RTX 5070 0+48 keeps 700", nil},
		"the context gives way first": {flagship(), small(6144), options.Engine{},
			"fits, tier, experts ram, context 16384, small 0+48 keeps 558", []string{"begins at 16,384", "because the card is small"}},
		"no room for a cache": {flagship(), small(4096), options.Engine{},
			"fits, experts_on_cpu, experts ram, context 4096, small 0+48 keeps 372", []string{"no room left for an expert cache"}},
		"a full card": {flagship(), small(400), options.Engine{}, "fits, cpu, experts ram, context 32768", []string{"has only 300 MiB free"}},
		"a dense model": {dense, pc("linux", 24, rtx5070()), options.Engine{},
			"fits, some_layers, experts , context 8192, RTX 5070 13+19 keeps 700", []string{"19 of 32 layers fit"}},
		"a second card that is not needed": {dense, twoRadeons(), options.Engine{},
			"fits, whole, experts , context 8192, R9700 0+32 keeps 2560", []string{"RX 9070 XT is not needed"}},
	})
}

func TestOptionsAreKept(t *testing.T) {
	one, both := pc("linux", 56, rtx5070()), []string{rx9070().Key, "r9700"}
	tier := "fits, tier, experts ram, context 32768, "
	checkCases(t, map[string]planCase{
		"a stored split": {flagshipS(), twoRadeons(), options.Engine{Cards: both, Split: []int{20, 28}},
			tier + "RX 9070 XT 0+20 keeps 2560, R9700 20+28 keeps 2560", []string{"divided as you asked"}},
		"its card is gone": {flagshipS(), pc("windows", 86, r9700()), options.Engine{Cards: both, Split: []int{20, 28}},
			tier + "R9700 0+48 keeps 2560", []string{"0000:07:00.0, which was chosen, is not there now"}},
		"all its cards are gone": {flagshipS(), one, options.Engine{Cards: both, Split: []int{20, 28}},
			tier + "RTX 5070 0+48 keeps 700", []string{"r9700, which was chosen"}},
		"a split in shares": {flagshipS(), twoRadeons(), options.Engine{Cards: both, Split: []int{1, 2}},
			tier + "RX 9070 XT 0+16 keeps 2560, R9700 16+32 keeps 2560", []string{"taken as shares"}},
		"a split that cannot fit": {Estimate(Outline{OtherBytes: 36 * gib}), twoRadeons(), options.Engine{Cards: both, Split: []int{30, 2}},
			"too_large, whole, experts , context 4096, RX 9070 XT 0+30 keeps 2560, R9700 30+2 keeps 2560", []string{"on RX 9070 XT", "Leave the split to Shale"}},
		"twins by name": {flagshipS(), pc("linux", 56, rtx5070(), card("0000:02:00.0", "RTX 5070", "NVIDIA", 12227, 900)),
			options.Engine{Cards: []string{"RTX 5070", "RTX 5070"}, Split: []int{24, 24}},
			tier + "RTX 5070 (0000:01:00.0) 0+24 keeps 700, RTX 5070 (0000:02:00.0) 24+24 keeps 700", nil},
		"mixed makes": {flagshipS(), pc("linux", 56, rtx5070(), rx9070()), options.Engine{},
			tier + "RX 9070 XT 0+28 keeps 700, RTX 5070 28+20 keeps 700", nil},
		"the iGPU by name": {flagship(), twoRadeons(), options.Engine{Cards: []string{"iGPU"}},
			"fits, whole, experts cards, context 32768, iGPU 0+48 keeps 2560", nil},
		"a small reserve": {flagship(), one, options.Engine{ReserveBytes: 100 * mib}, tier + "RTX 5070 0+48 keeps 100", []string{"less than the usual 700 MiB"}},
		"a reserve on a small card": {flagship(), pc("linux", 56, card("a", "small", "AMD", 7168, 0)), options.Engine{ReserveBytes: 700 * mib},
			tier + "small 0+48 keeps 700", nil},
		"headroom":          {flagship(), one, options.Engine{ReserveBytes: gib, Headroom: 1.0 / 6}, tier + "RTX 5070 0+48 keeps 2037", nil},
		"images on a card":  {withEncoder(flagship()), one, options.Engine{Vision: options.VisionGPU}, tier + "RTX 5070 0+48 keeps 1400", nil},
		"images on the CPU": {withEncoder(flagship()), one, options.Engine{Vision: options.VisionCPU}, tier + "RTX 5070 0+48 keeps 700", nil},
		"images on the iGPU": {withEncoder(flagshipS()), pc("linux", 56, rtx5070(), integrated("iGPU", 512, 9000)),
			options.Engine{Vision: options.VisionGPU, VisionCard: "iGPU"}, tier + "RTX 5070 0+48 keeps 700", []string{"runs on iGPU"}},
		"images, with room to spare": {withEncoder(flagship()), pc("linux", 56, r9700()), options.Engine{}, tier + "R9700 0+48 keeps 1400", nil},
		"images, without": {withEncoder(flagship()), pc("linux", 56, card("a", "small", "AMD", 8192, 0)), options.Engine{},
			tier + "small 0+48 keeps 700", []string{"runs on the CPU, since the model needs"}},
		"free memory overridden": {flagship(), pc("linux", 88, integrated("890M", 512, 8000)), options.Engine{FreeBytes: 60 * gib},
			"fits, whole, experts cards, context 32768, 890M 0+48 keeps 700", []string{"though its driver reports 8.3 GiB"}},
		"low RAM on": {flagship(), one, options.Engine{LowRAM: options.On}, "low_ram, tier, experts mapped, context 32768, RTX 5070 0+48 keeps 700", nil},
		"low RAM off": {flagship(), pc("linux", 29, rtx5070()), options.Engine{LowRAM: options.Off},
			"too_large, tier, experts ram, context 4096, RTX 5070 0+48 keeps 700", []string{"Allow low-RAM mode"}},
		"the KV on the card": {flagship(), one, options.Engine{ContextTokens: 200000, KVInRAM: options.Off},
			"fits, tier, experts ram, context 200000, RTX 5070 0+48 keeps 700", []string{"starves the expert cache"}},
		"a context too long": {Estimate(Outline{OtherBytes: 8 * gib}), pc("linux", 14), options.Engine{ContextTokens: 131072},
			"too_large, cpu, experts , context 131072", []string{"Lower the context to 32,768, close"}},
		"a cache, though all would fit": {flagship(), pc("linux", 56, card("a", "H100", "NVIDIA", 81000, 0)), options.Engine{CacheBytes: 5 * gib},
			tier + "H100 0+48 keeps 700", nil},
	})
}

func TestTheContextIsLoweredOnlyWhereThatHelps(t *testing.T) {
	kept := 0
	for totalMiB := int64(3000); totalMiB < 7000; totalMiB += 50 {
		machine := pc("linux", 56, card("a", "small", "AMD", totalMiB, 0))
		p, err := Choose(flagship(), machine, options.Engine{Drafts: options.DraftsOff})
		if err != nil {
			t.Fatal(err)
		}
		if p.Strategy != ExpertsOnCPU {
			continue
		}
		longer, _ := Choose(flagship(), machine, options.Engine{ContextTokens: 2 * p.ContextTokens, KVInRAM: options.Off})
		if p.ContextTokens < usualContext && longer.Strategy == p.Strategy {
			t.Errorf("%d MiB: got %s, though twice the context has the same placement", totalMiB, gist(p))
		}
		if p.ContextTokens > leastContext {
			kept++
		}
	}
	if kept == 0 {
		t.Error("every card without a cache got the least context")
	}
}
