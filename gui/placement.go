package gui

import (
	"cmp"
	"fmt"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine/plan"
	"shale/gui/look"
	"shale/internal/options"
	"shale/internal/units"
)

// The colours of what a plan places. A thing has the same one wherever it goes.
const (
	weightColor  = look.Weights
	expertColor  = look.ExpertsOnCard
	kvColor      = look.Context
	computeColor = look.WorkSpace
	encoderColor = look.Pictures
	tableColor   = look.Weights
	reserveColor = look.Line
)

// use is what one thing takes of a card, of RAM or of the disk.
type use struct {
	name  string
	bytes int64
	color fyne.ThemeColorName
}

// placement is the picture of a plan: a bar for each card, for RAM, and for the disk if the model is read from there.
func placement(p plan.Plan, cardName func(key string) string) *look.Box {
	var rows []fyne.CanvasObject
	weights := "Dense weights"
	if p.Experts == "" || p.Experts == plan.OnCards || p.Strategy == plan.SomeLayers {
		weights = "Weights"
	}
	for _, part := range p.Parts {
		layers := fmt.Sprintf("layers %d–%d", part.FirstLayer+1, part.FirstLayer+part.Layers)
		if part.Layers == p.Layers {
			layers = fmt.Sprintf("all %d layers", p.Layers)
		}
		rows = append(rows, room(part.Name, layers, part.BudgetBytes,
			use{weights, part.WeightBytes, weightColor}, use{"Expert cache", part.CacheBytes, expertColor},
			use{"Context", part.KVBytes, kvColor}, use{"Image encoder", part.EncoderBytes, encoderColor},
			use{"Work space", part.ComputeBytes, computeColor}, use{"Kept free", part.ReserveBytes, reserveColor}))
	}
	if e := p.Encoder; e.Place == options.VisionGPU && !slices.ContainsFunc(p.Parts, func(part plan.Part) bool { return part.Card == e.Card }) {
		rows = append(rows, room(cmp.Or(cardName(e.Card), e.Card), "", 0, use{"Image encoder", e.Bytes, encoderColor}))
	}
	rows = append(rows, room("RAM", "", p.RAM.BudgetBytes,
		use{"Weights", p.RAM.WeightBytes, weightColor}, use{"Experts", p.RAM.ExpertBytes, look.ExpertsInRAM},
		use{"Context", p.RAM.KVBytes, kvColor}, use{"Image encoder", p.RAM.EncoderBytes, encoderColor},
		use{"Work space", p.RAM.ComputeBytes, computeColor}, use{"Shared with the card", p.RAM.CardBytes, reserveColor}))
	if p.Disk != (plan.Disk{}) {
		rows = append(rows, room("Disk", "read as needed", 0,
			use{"Experts", p.Disk.ExpertBytes, look.ExpertsInRAM}, use{"N-gram table", p.Disk.TableBytes, tableColor}))
	}
	return listCard(rows...)
}

// room shows the uses of one place. A place with no budget is drawn full.
func room(name, about string, budget int64, uses ...use) *look.Box {
	var (
		blocks []look.Block
		legend []fyne.CanvasObject
		total  int64
	)
	for _, u := range uses {
		if u.bytes > 0 {
			total += u.bytes
			blocks = append(blocks, look.Block{Size: u.bytes, Color: u.color})
			legend = append(legend, look.Row(5, look.Row(0).Pad(4, 4).Paint(u.color, "", 2),
				look.NewLabel(u.name, look.Small()), look.NewLabel(units.Bytes(u.bytes), look.Style{Size: look.SizeSmall})))
		}
	}
	sum := look.NewLabel(units.Bytes(total), look.Small())
	if budget > 0 {
		sum.SetText(units.Bytes(total) + " of " + units.Bytes(budget) + " available")
	}
	if budget > 0 && total > budget {
		sum.SetColor(theme.ColorNameError)
	}
	title := look.Row(8, look.NewLabel(name, look.Strong(13)), look.Grow(look.NewLabel(about, look.Small())), sum)
	return look.Column(6, title, look.NewBar(budget, blocks...), look.Wrap(14, 2, legend...)).Pad(16, 10)
}
