package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/test"

	"shale/engine"
	"shale/engine/plan"
	"shale/engine/sched"
	"shale/gui/look"
	"shale/internal/units"
	"shale/telemetry"
)

// narrow is the content's width in a window of 900 pixels.
const narrow = 635

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func gib(n float64) telemetry.Reading[int64] { return telemetry.Known(int64(n * units.GiB)) }

func mode(generation, width int) telemetry.LinkMode {
	return telemetry.LinkMode{Generation: telemetry.Known(generation), Width: telemetry.Known(width)}
}

// busyFrame has the model on the first of n cards.
func busyFrame(n int) Frame {
	f := Frame{Machine: telemetry.Snapshot{Time: noon()}, Stats: engine.Stats{
		State: engine.Working,
		Model: engine.Info{Devices: []engine.Device{{
			Name: "Card A", Backend: "Vulkan", Key: "0000:01:00.0",
			WeightBytes: 4 * units.GiB, KVBytes: 2 * units.GiB, ComputeBytes: units.GiB, CacheBytes: 20 * units.GiB,
		}}},
		Experts: engine.Experts{Slots: 4000, Filled: 3000, Hits: 90, Copied: 4, Computed: 6, Layers: 48, PerLayer: 512},
		Active:  engine.Usage{ContextTokens: 262144, PromptTokens: 131072, CachedTokens: 1000, PrefilledTokens: 3000, PrefillTime: time.Second},
		History: []engine.Record{{Began: noon(), Client: "chat", Finish: engine.FinishCancelled, QueueTime: time.Second, Usage: engine.Usage{
			PromptTokens: 262000, CachedTokens: 260000, PrefilledTokens: 262000, PrefillTime: time.Second, ReplyTokens: 101, ReplyTime: 2 * time.Second,
		}}},
	}}
	f.Heat = engine.Heat{Layers: 48, PerLayer: 512, Routes: make([]uint32, 48*512), Resident: make([]bool, 48*512)}
	for i := range n {
		f.Machine.Cards = append(f.Machine.Cards, telemetry.Card{
			PCI: fmt.Sprintf("0000:0%d:00.0", i+1), Name: fmt.Sprintf("Card %c", 'A'+i),
			LoadPercent: telemetry.Known(93.0), VRAMUsedBytes: gib(30), VRAMTotalBytes: gib(32), TemperatureCelsius: telemetry.Known(61.0),
			PowerWatts: telemetry.Known(210.0), PowerLimitWatts: telemetry.Known(300.0), Link: telemetry.Link{Slot: mode(5, 8), Now: mode(5, 8)},
		})
	}
	return f
}

func newView(t *testing.T) *View {
	test.NewTempApp(t).Settings().SetTheme(look.Theme{})
	return New(func() {})
}

// show opens all the details.
func (v *View) show(f Frame, width float32) {
	v.Update(f)
	for _, tile := range v.cards.tiles {
		tile.details.SetOpen(true)
	}
	v.encoder.details.SetOpen(true)
	v.experts.details.SetOpen(true)
	v.Content.Resize(fyne.NewSize(width, v.Content.HeightFor(width)))
	v.Content.Relayout()
}

func walk(object fyne.CanvasObject, visit func(parent, child fyne.CanvasObject)) {
	if w, ok := object.(fyne.Widget); ok {
		for _, child := range test.WidgetRenderer(w).Objects() {
			if child.Visible() {
				visit(object, child)
				walk(child, visit)
			}
		}
	}
}

func textOf(object fyne.CanvasObject) string {
	var words []string
	walk(object, func(_, child fyne.CanvasObject) {
		if text, ok := child.(*canvas.Text); ok {
			words = append(words, strings.Fields(text.Text)...)
		}
	})
	return strings.Join(words, " ")
}

func TestWhatThePageSays(t *testing.T) {
	card := func(i int, change func(*telemetry.Card)) func(*Frame) {
		return func(f *Frame) { change(&f.Machine.Cards[i]) }
	}
	for _, tc := range []struct {
		name   string
		change func(*Frame)
		want   []string
	}{
		{"two cards", func(*Frame) {}, []string{
			"1 Card A Runs the model Load 93% VRAM 30.0 of 32.0 GiB Temperature 61 °C Power 210 of 300 W",
			"Model 4.0 GiB Context 2.0 GiB Work space 1.0 GiB Expert cache 20.0 GiB Other programs 3.0 GiB Details PCIe Gen5 x8 0000:01:00.0 · Vulkan",
			"2 Card B Load 93% VRAM 30.0 of 32.0 GiB Temperature 61 °C Power 210 of 300 W Details PCIe Gen5 x8 0000:02:00.0",
			"Power 420 W in all 1 Card A 210 W of 300 W 2 Card B 210 W of 300 W PCIe 1 Card A Gen5 x8 2 Card B Gen5 x8",
			"Reading the prompt: 3,000 of 131,072 tokens 1,000 from the cache", "Speed 2,000 tokens/s Reading the prompt",
			"Hit rate 90.0% On the card 90.0% Sent to the card 4.0% Run from RAM 6.0% Details 3,000 of 4,000 slots filled · 24,576 experts",
			"12:00:00 chat 1.0 s 262,000 260,000 2,000 101 50.0 Cancelled", "Layer 47",
			"CPU unknown Name: unknown Threads: unknown RAM unknown Total: unknown", "Disk reads unknown Writes: unknown Free: unknown",
		}},
		{"a streamed KV", func(f *Frame) {
			f.Stats.Model.ContextTokens = 262144
			f.Stats.KV = engine.KVUse{Tokens: 131072, Place: plan.KVStreamed, Reads: 100, Hits: 80}
		}, []string{"memory for 131,072 of its 262,144 tokens now, in RAM. The card has served 80% of its reads."}},
		{"a driver hangs", card(1, func(c *telemetry.Card) { *c = telemetry.Card{Name: c.Name, Problem: "It hangs."} }), []string{
			"Card A Runs the model Load 93%", "Power at least 210 W 1 Card A 210 W of 300 W 2 Card B unknown",
			"2 Card B It hangs. Load unknown VRAM unknown Temperature unknown Power unknown Details PCIe unknown",
		}},
		{"an idle link", card(1, func(c *telemetry.Card) { c.LoadPercent.Value, c.Link.Now = 0, mode(1, 8) }),
			[]string{"Card B Load 0%", "PCIe Gen5 x8 idle at Gen1 x8 to save power"}},
		{"a slow link under load is not idle", card(1, func(c *telemetry.Card) { c.Link.Now = mode(5, 4) }), []string{"PCIe Gen5 x8 now Gen5 x4"}},
		{"a slow slot", card(1, func(c *telemetry.Card) { c.Link.Hint = "Move it." }), []string{"PCIe 1 slow link", "300 W Move it."}},
		{"no power limit", card(1, func(c *telemetry.Card) { c.PowerLimitWatts = reading{} }), []string{"Power 210 W limit unknown"}},
		{"asleep", card(1, func(c *telemetry.Card) { c.Asleep = true }), []string{"Card B Asleep"}},
		{"VRAM unknown", card(0, func(c *telemetry.Card) { c.VRAMUsedBytes.Known = false }), []string{"20.0 GiB Other programs unknown"}},
		{"less VRAM used than held", card(0, func(c *telemetry.Card) { c.VRAMUsedBytes = gib(9) }), []string{"Other programs unknown"}},
		{"integrated", card(0, func(c *telemetry.Card) { c.Integrated, c.GTTUsedBytes, c.GTTTotalBytes = true, gib(2), gib(16) }),
			[]string{"VRAM and shared RAM 32.0 of 48.0 GiB", "Other programs 5.0 GiB Details PCIe integrated"}},
		{"the engine's card is not listed", func(f *Frame) { f.Machine.Cards = f.Machine.Cards[1:] },
			[]string{"1 Card B Load", "The model runs on Card A, which could not be matched", "20.0 GiB of expert cache"}},
		{"no card", func(f *Frame) {
			f.Machine.Cards, f.Stats = nil, engine.Stats{State: engine.Ready, Model: engine.Info{Placement: "It runs on the CPU."}}
		}, []string{"Free: unknown No graphics card was found", "expert cache. It runs on the CPU.", "Speed unknown No reply yet"}},
		{"before the first sample", func(f *Frame) { *f = Frame{} },
			[]string{"Free: unknown Looking for graphics cards…", "card. No model is loaded."}},
		{"a model on two cards", func(f *Frame) {
			first := f.Stats.Model.Devices[0]
			first.Layers = 30
			f.Stats.Model.Devices = []engine.Device{first, {Key: "0000:02:00.0", Name: "Card B", Backend: "Vulkan", FirstLayer: 30, Layers: 18, WeightBytes: 3 * units.GiB}}
		}, []string{"Card B Runs part of the model", "Vulkan · layers 0 to 29", "Vulkan · layers 30 to 47", "Model 4.0 GiB", "Model 3.0 GiB"}},
		{"a request with pictures, restored in part", func(f *Frame) {
			u := &f.Stats.History[0].Usage
			u.Pictures, u.PictureTokens, u.EncodeTime, u.Reuse, u.Miss = 2, 600, 80*time.Millisecond, sched.ReuseDisk, engine.Miss{Token: 1200, Turn: 3}
		}, []string{"Cancelled 2 pictures, 600 tokens, encoded in 80 ms · Restored from disk · First differed at token 1,200, in turn 3"}},
		{"two models on a card", func(f *Frame) {
			small := engine.Device{Key: "0000:01:00.0", WeightBytes: units.GiB}
			f.Stats.Others = []engine.Stats{{State: engine.Ready, Model: engine.Info{Devices: []engine.Device{small}}}}
		}, []string{"Model 5.0 GiB", "Other programs 2.0 GiB"}},
		{"no route yet", func(f *Frame) { f.Stats.Experts = engine.Experts{Slots: 1} }, []string{"Hit rate unknown On the card unknown"}},
		{"writing", func(f *Frame) { f.Stats.Active = f.Stats.History[0].Usage }, []string{"Writing the reply: 101 tokens", "50.0 tokens/s Writing a reply"}},
		{"ready", func(f *Frame) { f.Stats.State, f.Stats.Active = engine.Ready, engine.Usage{} }, []string{"50.0 tokens/s Last reply Prompt: 2,000/s"}},
		{"loading", func(f *Frame) {
			f.Stats = engine.Stats{State: engine.Loading, Progress: engine.Progress{Step: "Reading", DoneBytes: units.GiB, TotalBytes: 2 * units.GiB}}
		}, []string{"Reading 1.0 GiB of 2.0 GiB", "The model is still loading."}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, f := newView(t), busyFrame(2)
			v.show(busyFrame(4), narrow) // nothing of an earlier frame may stay
			tc.change(&f)
			v.show(f, narrow)
			got := textOf(v.Content)
			for _, want := range tc.want {
				if !strings.Contains(got, want) {
					t.Errorf("got %q, want it to show %q", got, want)
				}
			}
			if strings.Contains(got, "Card C") {
				t.Errorf("got %q, want it without the cards that have gone", got)
			}
		})
	}
}

func TestNothingLeavesItsBox(t *testing.T) {
	v := newView(t)
	for _, cards := range []int{0, 1, 2, 4} {
		for _, width := range []float32{narrow, 816, 1193, 1400} {
			f := busyFrame(cards)
			f.Stats.Vision = usedEncoder()
			f.ModelName, f.StateText = strings.Repeat("long-model-", 20), "Working"
			for i := range f.Machine.Cards {
				f.Machine.Cards[i].Name = strings.Repeat("Long Name ", 20)
			}
			v.show(f, width)
			walk(v.Content, func(parent, child fyne.CanvasObject) {
				if end, room := child.Position().Add(child.Size()), parent.Size(); end.X > room.Width+0.5 || end.Y > room.Height+0.5 {
					t.Errorf("%d cards at %v: got %q ending at %v, want it within %v", cards, width, textOf(child), end, room)
				}
			})
			// Only names may be cut short: the model's, and each card's on its tile and its two lines.
			if got, want := strings.Count(textOf(v.Content), "…"), 1+3*cards; got > want {
				t.Errorf("%d cards at %v: got %d texts cut short, want %d at most: %q", cards, width, got, want, textOf(v.Content))
			}
		}
	}
}

func TestAllGraphsHaveOneHeight(t *testing.T) {
	v, f := newView(t), busyFrame(2) // only one card runs the model, so their tiles differ
	f.Stats.Vision = usedEncoder()
	v.show(f, 1400)
	graphs := 0
	walk(v.Content, func(_, child fyne.CanvasObject) {
		if _, ok := child.(*sparkline); ok {
			graphs++
			if got := child.Size().Height; got != sparklineHeight {
				t.Errorf("got a graph of %v pixels, want %v", got, sparklineHeight)
			}
		}
	})
	if graphs != 13 {
		t.Errorf("got %d graphs, want four of the PC, four of each card and one of the pictures", graphs)
	}
}

func TestCPUName(t *testing.T) {
	for name, want := range map[string]string{
		"AMD Ryzen 9 9950X 16-Core Processor":      "Ryzen 9 9950X",
		"Intel(R) Core(TM) i7-9700K CPU @ 3.60GHz": "Core i7-9700K",
		"AMD Ryzen AI 9 HX 370 w/ Radeon 890M":     "Ryzen AI 9 HX 370",
		"odd) (name":                               "odd) (name",
	} {
		if got := cpuName(name); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
