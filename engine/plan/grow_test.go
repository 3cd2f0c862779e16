package plan

import (
	"fmt"
	"strings"
	"testing"

	"shale/internal/options"
)

func stepsOf(p Plan) string {
	var steps []string
	for _, s := range p.Sizes() {
		steps = append(steps, fmt.Sprintf("%dK %s", s.Tokens/1024, s.KV))
	}
	return strings.Join(steps, ", ")
}

func TestTheContextGrowsAsFarAsMemoryAllows(t *testing.T) {
	gaming := pc("linux", 56, rtx5070())
	gptOSS := Estimate(Outline{Family: "gpt-oss-120b", ExpertBytes: 61 * gib, OtherBytes: 2 * gib})
	qwen36 := Estimate(Outline{Family: "qwen35moe", ExpertBytes: 20_053_663_008, OtherBytes: 2_800_000_000})
	smallOSS := Estimate(Outline{Family: "gpt-oss-20b", ExpertBytes: 10_152_345_600, OtherBytes: 1_957_220_960})
	starter := Estimate(Outline{Family: "granitemoe", ExpertBytes: 2_415_919_104, OtherBytes: 253_363_992})
	for name, c := range map[string]struct {
		needs   Footprint
		machine Machine
		options options.Engine
		want    string
	}{
		"by default":           {flagship(), gaming, options.Engine{}, "32K card, 64K card, 96K card, 128K card, 256K streamed"},
		"in int8":              {flagship(), gaming, options.Engine{KV: options.KVInt8}, "32K card, 64K card, 128K card, 256K streamed"},
		"with little RAM over": {flagshipS(), pc("linux", 53, rtx5070()), options.Engine{}, "32K card, 64K card, 96K card, 128K card"},
		"with none":            {flagship(), pc("linux", 24, rtx5070()), options.Engine{}, "32K card"},
		"on a large card":      {flagshipS(), pc("linux", 90, r9700()), options.Engine{}, "32K card, 64K card, 128K card, 256K card"},
		"up to what is asked":  {flagship(), gaming, options.Engine{ContextTokens: 48 * 1024}, "32K card, 48K card"},
		"a short one is fixed": {flagship(), gaming, options.Engine{ContextTokens: 8192}, "8K card"},
		"never in RAM":         {flagship(), gaming, options.Engine{KVInRAM: options.Off}, "32K card, 64K card, 96K card, 128K card"},
		"always in RAM":        {flagship(), gaming, options.Engine{KVInRAM: options.On, ContextTokens: 65536}, "32K streamed, 64K streamed"},
		"short and in RAM":     {flagship(), gaming, options.Engine{KVInRAM: options.On, ContextTokens: 8192}, "8K streamed"},
		"a cache that is set":  {flagship(), gaming, options.Engine{CacheBytes: 2 * gib}, "32K card"},
		"dense attention":      {gptOSS, pc("linux", 90, rtx5070()), options.Engine{}, "32K card, 64K card, 96K card, 128K card"},
		"dense, on a small card": {gptOSS, pc("linux", 90, card("a", "small", "NVIDIA", 8192, 0)), options.Engine{ContextTokens: 131072},
			"32K card, 64K card, 128K ram"},
		"whole on a card":         {qwen36, pc("linux", 28, r9700()), options.Engine{}, "32K card, 64K card, 128K card, 256K card"},
		"whole on a tight card":   {smallOSS, pc("linux", 28, card("a", "busy", "AMD", 16304, 2800)), options.Engine{}, "32K card, 64K card"},
		"whole, but for RAM":      {qwen36, pc("linux", 8, r9700()), options.Engine{}, "32K card, 64K card, 128K card"},
		"whole, as asked":         {qwen36, pc("linux", 28, r9700()), options.Engine{ContextTokens: 131072}, "128K card"},
		"in a quarter of a card":  {starter, pc("linux", 28, rtx5070()), options.Engine{}, "16K card, 32K card, 64K card"},
		"in a quarter of the RAM": {starter, pc("linux", 12), options.Engine{}, "16K card, 32K card"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := Choose(c.needs, c.machine, c.options)
			if got := stepsOf(p); got != c.want || err != nil {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
			if last := p.Sizes()[len(p.Sizes())-1]; last.Tokens != p.ContextTokens {
				t.Errorf("the window has %d tokens, and the last step %d", p.ContextTokens, last.Tokens)
			}
		})
	}
}

func TestAWindowCostsNothingUntilItIsUsed(t *testing.T) {
	machine := pc("linux", 56, rtx5070())
	long, _ := Choose(flagship(), machine, options.Engine{})
	short, _ := Choose(flagship(), machine, options.Engine{ContextTokens: 32768})
	if long.Parts[0] != short.Parts[0] || long.ChunkTokens != short.ChunkTokens || long.ContextTokens != 262144 {
		t.Errorf("a window of %d begins with %+v, and one of 32,768 with %+v", long.ContextTokens, long.Parts[0], short.Parts[0])
	}
	const keysAndValues, state = 262144 * 24576, 131072 * 30720
	if long.RAM.GrowthBytes < keysAndValues+state {
		t.Errorf("%d bytes of RAM are planned for growth, want the last step's KV and the state of the one before", long.RAM.GrowthBytes)
	}
}

func TestAHeadTakesNoMoreOfTheCardAsTheContextGrows(t *testing.T) {
	outline := Outline{Family: "qwen4exp", ExpertBytes: 33_973_862_400, OtherBytes: 3_638_853_120}
	growth := func(headBytes int64) int64 {
		outline.HeadBytes = headBytes
		p, _ := Choose(Estimate(outline), pc("linux", 56, r9700()), options.Engine{VRAMBytes: 20 * gib})
		if p.Head.Exists() != (headBytes > 0) || p.ContextTokens != 262144 {
			t.Fatalf("got the head %+v and the steps %s", p.Head, stepsOf(p))
		}
		return p.Steps[2].CardBytes[0] - p.Steps[0].CardBytes[0]
	}
	if with, without := growth(1746*mib), growth(0); with-without > 16*mib {
		t.Errorf("growing to 128K takes %d MiB with a head, and %d without", with/mib, without/mib)
	}
}

func TestAnotherStrategyTakesAFixedContext(t *testing.T) {
	for asked, want := range map[int]string{0: "32K card", 65536: "64K card", 262144: "256K ram"} {
		p, _ := Choose(flagship(), pc("linux", 56, rtx5070()), options.Engine{ContextTokens: asked})
		p.Strategy = LlamaCache
		if got := stepsOf(p); got != want {
			t.Errorf("asked for %d: got %s, want %s", asked, got, want)
		}
	}
}
