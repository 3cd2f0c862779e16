package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"shale/internal/options"
	"shale/internal/units"
)

// breach names the first rule that a plan breaks. It counts from the machine, not from the plan's own budgets.
func breach(n Footprint, m Machine, w options.Engine, p Plan) string {
	if p.Verdict == TooLarge {
		if p.Problem == "" || p.Remedy == "" {
			return "too large, but it does not say why or what to do"
		}
		if strings.Contains(p.Problem, "of RAM") && !strings.Contains(p.Problem, "needs "+units.Bytes(p.RAM.UsedBytes())) {
			return "the problem and the plan disagree"
		}
		return ""
	}
	ram, weights, next := p.RAM.UsedBytes()-p.RAM.CardBytes, p.RAM.WeightBytes+p.RAM.ExpertBytes+p.Disk.ExpertBytes, -1
	last := Step{CardBytes: make([]int64, len(p.Parts))}
	if len(p.Steps) > 0 {
		last = p.Steps[len(p.Steps)-1]
	}
	for i, part := range p.Parts {
		c, _ := m.find(part.Card, nil)
		free := c.FreeBytes
		if w.FreeBytes > 0 {
			free = int64(w.FreeBytes)
		} else if c.Unified {
			ram += max(part.UsedBytes()-c.OwnBytes, 0)
		}
		if w.VRAMBytes > 0 {
			free = min(free, int64(w.VRAMBytes)-contextBytes(c))
		}
		switch {
		case part.UsedBytes()+part.ReserveBytes > free:
			return part.Name + " is overfull"
		case p.Strategy == Whole && part.WeightBytes+part.EncoderBytes+last.CardBytes[i]+part.ReserveBytes > free:
			return part.Name + " is overfull once the context has grown"
		case part.ReserveBytes < int64(w.ReserveBytes) || part.CacheBytes < 0:
			return "a reserve or a cache is too small"
		case part.Layers < 1 || next >= 0 && part.FirstLayer != next:
			return "the layers are not contiguous"
		case p.Strategy == Tier && part.CacheBytes < n.LayerExpertBytes:
			return "a cache cannot hold a layer"
		}
		if next, weights = part.FirstLayer+part.Layers, weights+part.WeightBytes; p.Mapped() {
			weights += part.CacheBytes
		}
	}
	want := n.DenseBytes + n.ExpertBytes + n.InputBytes + p.Head.cardBytes(p.Strategy) + p.Head.hostBytes(p.Strategy)
	switch {
	case ram > m.FreeRAMBytes:
		return "the RAM is overfull"
	case next >= 0 && (next != n.Layers || (p.Parts[0].FirstLayer > 0) != (p.Strategy == SomeLayers)):
		return "the parts do not cover the layers"
	case weights != want && w.CacheBytes == 0:
		return fmt.Sprintf("%d of %d bytes of weights have a place", weights, want)
	case w.ContextTokens > 0 && p.ContextTokens != w.ContextTokens, w.KVInRAM == options.Off && p.KVInRAM, w.CPUOnly && len(p.Parts) > 0:
		return "a wish is lost"
	case slices.ContainsFunc(p.Steps, func(s Step) bool {
		return p.Strategy == Tier && slices.Min(s.CacheBytes) < n.LayerExpertBytes && w.CacheBytes == 0 || s.RAMBytes > p.RAM.workBytes()+p.RAM.GrowthBytes ||
			w.KVInRAM == options.Off && s.KV != KVOnCard || s.BaseChunkTokens > s.ChunkTokens
	}):
		return "a step of the context does not fit"
	case p.Why("placement") == "" || p.Why("context") == "" || (p.Why("reserve") == "") != (len(p.Parts) == 0):
		return "a reason is missing"
	}
	return ""
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func randomCase(r *rand.Rand) (Footprint, Machine, options.Engine) {
	n := Estimate(Outline{
		Family: oneOf(r, "qwen4exp", "qwen4exp", "qwen35moe", "granitemoe", ""), OtherBytes: 1 + r.Int64N(8*gib),
		ExpertBytes: oneOf(r, 0, 48+r.Int64N(4*gib), 48+r.Int64N(80*gib), 48+r.Int64N(80*gib)), HeadBytes: oneOf(r, 0, 1746*int64(mib)),
	})
	m := pc(oneOf(r, "linux", "windows"), 1+r.Int64N(oneOf[int64](r, 32, 128)))
	w := options.Engine{
		ContextTokens: oneOf(r, 0, 256+r.IntN(262144)), KV: oneOf(r, options.KVInt8, ""), Parallel: oneOf(r, 0, 1, 4), Drafts: oneOf(r, "", options.DraftsOff),
		CPUOnly: r.IntN(20) == 0, ReserveBytes: oneOf(r, 0, 0, units.Size(r.Int64N(4*gib))), Headroom: oneOf(r, 0, 0, 0, units.Fraction(r.Float64())),
		FreeBytes: oneOf(r, 0, 0, 0, 0, units.Size(r.Int64N(40*gib))), VRAMBytes: oneOf(r, 0, 0, 0, units.Size(r.Int64N(16*gib))),
		LowRAM: oneOf(r, "", "auto", options.On, options.Off), KVInRAM: oneOf(r, "", "auto", options.On, options.Off),
		Vision: oneOf(r, "", options.VisionOff, options.VisionCPU, options.VisionGPU), VisionCard: oneOf(r, "", "", "1", "gone"),
	}
	n.EncoderBytes = oneOf[int64](r, 0, 900*mib)
	wished, split := r.IntN(3) == 0, r.IntN(2) == 0
	for i := range oneOf(r, 0, 1, 1, 1, 1, 2, 2, 2, 3) {
		total := 512 + r.Int64N(oneOf[int64](r, 8000, 48000))
		c := card(fmt.Sprint(i), fmt.Sprint("card ", i), oneOf(r, "AMD", "NVIDIA"), total, r.Int64N(total/2))
		if c.Unified = r.IntN(4) == 0; c.Unified {
			c.OwnBytes = r.Int64N(c.FreeBytes / 4)
		}
		if m.Cards = append(m.Cards, c); wished {
			w.Cards = append(w.Cards, oneOf(r, c.Key, c.Key, c.Name, "gone"))
		}
		if wished && split {
			w.Split = append(w.Split, r.IntN(40))
		}
	}
	return n, m, w
}

func TestNoPlanExceedsItsBudgets(t *testing.T) {
	r, seen := rand.New(rand.NewPCG(4, 4)), map[string]int{}
	for i := range 1500 {
		n, m, w := randomCase(r)
		p, _ := Choose(n, m, w)
		if breach := breach(n, m, w, p); breach != "" {
			t.Fatalf("case %d: %s\n%+v\n%+v\n%+v", i, breach, m, w, p)
		}
		strategy, _ := p.Strategy.MarshalText()
		for _, kind := range []string{string(p.Verdict), string(strategy), string(p.Experts), fmt.Sprint(len(p.Parts), " cards")} {
			seen[kind]++
		}
		if len(p.Steps) > 1 {
			seen["growing "+string(strategy)]++
		}
	}
	for _, kind := range []string{
		"fits", "low_ram", "too_large", "cpu", "whole", "tier", "some_layers", "experts_on_cpu", "mapped", "disk", "2 cards", "3 cards",
		"growing cpu", "growing whole", "growing tier",
	} {
		if seen[kind] < 10 {
			t.Errorf("only %d plans were of the kind %q, so the cases miss it", seen[kind], kind)
		}
	}
}

func TestAPlanSurvivesJSON(t *testing.T) {
	want, _ := Choose(withEncoder(flagshipS()), twoRadeons(), options.Engine{})
	text, err := json.Marshal(want)
	var got Plan
	if err != nil || json.Unmarshal(text, &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v from %s (%v), want %+v", got, text, err, want)
	}
}
