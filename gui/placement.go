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

// use is what one thing takes of a card, of RAM or of the disk.
type use struct {
	name  string
	bytes int64
	color fyne.ThemeColorName
}

// The uses in plain words. A thing has the same colour wherever it goes.
func modelUse(bytes int64) use    { return use{"Model", bytes, look.Weights} }
func contextUse(bytes int64) use  { return use{"Context", bytes, look.Context} }
func workUse(bytes int64) use     { return use{"Work space", bytes, look.WorkSpace} }
func picturesUse(bytes int64) use { return use{"Pictures", bytes, look.Pictures} }

// placement is the picture of a plan: a bar for each card, for RAM, and for the disk if the model is read from there. In
// detail, it tells the model's parts apart.
func placement(p plan.Plan, cardName func(key string) string, detailed bool) *look.Box {
	model := func(parts ...use) []use {
		if detailed {
			return parts
		}
		return []use{modelUse(parts[0].bytes + parts[1].bytes)}
	}
	var rows []fyne.CanvasObject
	for _, part := range p.Parts {
		layers := ""
		if detailed {
			layers = fmt.Sprintf("layers %d–%d of %d", part.FirstLayer+1, part.FirstLayer+part.Layers, p.Layers)
		}
		uses := model(use{"Weights", part.WeightBytes, look.Weights}, use{"Expert cache", part.CacheBytes, look.ExpertsOnCard})
		uses = append(uses, contextUse(part.KVBytes), picturesUse(part.EncoderBytes), workUse(part.ComputeBytes), use{"Kept free", part.ReserveBytes, look.Line})
		rows = append(rows, room(part.Name, layers, part.BudgetBytes, uses...))
	}
	if e := p.Encoder; e.Place == options.VisionGPU && !slices.ContainsFunc(p.Parts, func(part plan.Part) bool { return part.Card == e.Card }) {
		rows = append(rows, room(cmp.Or(cardName(e.Card), e.Card), "", 0, picturesUse(e.Bytes)))
	}
	ram := p.RAM
	uses := model(use{"Weights", ram.WeightBytes, look.Weights}, use{"Experts", ram.ExpertBytes, look.ExpertsInRAM})
	uses = append(uses, contextUse(ram.KVBytes+ram.GrowthBytes), picturesUse(ram.EncoderBytes), workUse(ram.ComputeBytes), use{"Shared with the card", ram.CardBytes, look.Line})
	rows = append(rows, room("RAM", "", ram.BudgetBytes, uses...))
	if p.Disk.ExpertBytes > 0 || p.Disk.TableBytes > 0 && detailed {
		uses := model(use{"Experts", p.Disk.ExpertBytes, look.ExpertsInRAM}, use{"N-gram table", p.Disk.TableBytes, look.Weights})
		rows = append(rows, room("Disk", "read as needed", 0, uses...))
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
