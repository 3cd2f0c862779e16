package plan

import (
	"cmp"
	"slices"
	"strings"

	"shale/internal/units"
)

const (
	// usualReserveBytes is the usual VRAM left free for the desktop, and for the scratch memory that drivers take as they go.
	usualReserveBytes = 700 * units.MiB
	// windowsAMDReserveBytes is larger because AMD's driver there moves buffers to RAM well before the card is full.
	windowsAMDReserveBytes = 2560 * units.MiB
	// encoderReserveBytes is for the picture encoder's compute buffer, which exists only while it reads a picture.
	encoderReserveBytes = 700 * units.MiB
	leastReserveBytes   = 256 * units.MiB
)

// find returns the card that a key or a name stands for. Of twins, it takes the first that is not taken.
func (m Machine) find(wanted string, taken []Card) (Card, bool) {
	for _, c := range m.Cards {
		if strings.EqualFold(c.Key, wanted) && !slices.Contains(taken, c) {
			return c, true
		}
	}
	for _, c := range m.Cards {
		if strings.HasPrefix(strings.ToLower(c.Name)+" (", strings.ToLower(wanted)+" (") && !slices.Contains(taken, c) {
			return c, true
		}
	}
	return Card{}, false
}

// apart gives twins names that tell them apart.
func apart(cards []Card) []Card {
	named := slices.Clone(cards)
	for i, c := range cards {
		switch {
		case !slices.ContainsFunc(cards, func(other Card) bool { return other.Name == c.Name && other.Key != c.Key }):
		case strings.HasPrefix(c.Key, c.Name):
			named[i].Name = c.Key
		default:
			named[i].Name += " (" + c.Key + ")"
		}
	}
	return named
}

// pickCards sets the cards that may run the model, in the order of their layers.
func (pl *planner) pickCards() {
	if pl.o.CPUOnly {
		return
	}
	if pl.pickNamed(); pl.namedCards {
		return
	}
	cards := pl.unfenced()
	slices.SortStableFunc(cards, func(a, b Card) int { return cmp.Compare(pl.freeBytes(b), pl.freeBytes(a)) })
	discrete := slices.ContainsFunc(cards, func(c Card) bool { return !c.Unified && pl.holdsALayer(c) })
	for _, c := range cards {
		switch {
		case !pl.holdsALayer(c):
			pl.explain("cards", "%s is left out: it has only %s free.", c.Name, units.Bytes(pl.freeBytes(c)))
		case c.Unified && (discrete || len(pl.cards) > 0):
			pl.explain("cards", "%s is left out: an integrated GPU would slow the others down. It is used only if you choose it.", c.Name)
		default:
			pl.cards = append(pl.cards, c)
		}
	}
}

// unfenced returns the cards that the automatic choice may take.
func (pl *planner) unfenced() (cards []Card) {
	const leftOut = "%s is left out: %s keeps it from compute programs. It is used only if you choose it."
	for _, c := range pl.m.Cards {
		switch {
		case c.FencedBy == "":
			cards = append(cards, c)
		case pl.m.allFenced():
			pl.warn(leftOut, c.Name, c.FencedBy)
		default:
			pl.explain("cards", leftOut, c.Name, c.FencedBy)
		}
	}
	return cards
}

// allFenced is true of a PC without cards too.
func (m Machine) allFenced() bool {
	return !slices.ContainsFunc(m.Cards, func(c Card) bool { return c.FencedBy == "" })
}

// pickNamed takes those of the user's cards that are there, and their split if all are.
func (pl *planner) pickNamed() {
	o := pl.o
	for _, wanted := range o.Cards {
		switch c, ok := pl.m.find(wanted, pl.cards); {
		case !ok:
			pl.warn("The card %s, which was chosen, is not there now or not usable, so the layers are divided anew.", wanted)
		case !pl.holdsALayer(c):
			pl.warn("%s, which was chosen, has only %s free, so the layers are divided anew.", c.Name, units.Bytes(pl.freeBytes(c)))
		case len(pl.cards) == pl.n.Layers:
			pl.warn("%s is left out, since the model has fewer layers than there are cards.", c.Name)
		default:
			pl.cards = append(pl.cards, c)
		}
	}
	pl.namedCards = len(pl.cards) > 0
	switch {
	case len(o.Split) == 0 || len(pl.cards) < len(o.Cards):
	case len(o.Split) != len(o.Cards) || slices.Min(o.Split) < 1:
		pl.warn("The split does not give each chosen card a number of layers, so the layers are divided anew.")
	default:
		if pl.split = scaled(o.Split, pl.n.Layers); !slices.Equal(pl.split, o.Split) {
			pl.explain("cards", "The split does not add up to this model's %d layers, so it is taken as shares.", pl.n.Layers)
		}
	}
}

// scaled divides total in the proportions of shares, with at least one for each.
func scaled(shares []int, total int) []int {
	var sum, running float64
	for _, share := range shares {
		sum += float64(share)
	}
	counts, given := make([]int, len(shares)), 0
	for i, share := range shares {
		running += float64(share)
		end := min(max(int(running/sum*float64(total)+0.5), given+1), total-(len(shares)-1-i))
		counts[i], given = end-given, end
	}
	return counts
}

func (pl *planner) holdsALayer(c Card) bool {
	reserve, _ := pl.reserve(c)
	layer := (pl.n.DenseBytes - pl.n.OutputBytes) / int64(max(pl.n.Layers, 1))
	// A cache of the user's size is kept even where it does not fit.
	return pl.o.CacheBytes > 0 || pl.freeBytes(c)-reserve > layer+pl.n.shape.computeBytes(leastChunk, leastContext)
}

// card returns the card with a key that is known to be there.
func (pl *planner) card(key string) Card {
	c, _ := pl.m.find(key, nil)
	return c
}

// contextBytes is what a driver takes of a card beside the buffers that are asked of it.
func contextBytes(c Card) int64 {
	if c.onVulkan() {
		return 448 * units.MiB
	}
	return 640 * units.MiB
}

// freeBytes is the card's free memory as the user would have it, once the driver has its context.
func (pl *planner) freeBytes(c Card) int64 {
	free := cmp.Or(int64(pl.o.FreeBytes), c.FreeBytes)
	if c.Backend == "" && pl.o.FreeBytes == 0 { // it was read without a runtime, and so without a context
		free -= contextBytes(c)
	}
	if pl.o.FreeBytes == 0 {
		free = min(free, pl.commitShare(c))
	}
	if pl.o.VRAMBytes > 0 {
		free = min(free, int64(pl.o.VRAMBytes)-contextBytes(c))
	}
	return max(free, 0)
}

// ownBytes is how much of the card's memory is not the host's RAM. The user's word on what is free is taken whole.
func (pl *planner) ownBytes(c Card) int64 {
	if c.Unified && pl.o.FreeBytes == 0 {
		return c.OwnBytes
	}
	return pl.freeBytes(c)
}

// reserve returns the memory to leave free on a card, without the encoder's, and the reason as a clause.
func (pl *planner) reserve(c Card) (bytes int64, why string) {
	c.TotalBytes = max(c.TotalBytes, c.FreeBytes, int64(pl.o.FreeBytes))
	if o := pl.o; o.ReserveBytes > 0 || o.Headroom > 0 {
		return max(int64(o.ReserveBytes), int64(float64(o.Headroom)*float64(c.TotalBytes))), "as you asked"
	}
	return usualReserve(pl.m.OS, c)
}

// UsualReserveBytes is the memory that is left free on a card unless the user says otherwise.
func UsualReserveBytes(os string, c Card) int64 {
	bytes, _ := usualReserve(os, c)
	return bytes
}

func usualReserve(os string, c Card) (bytes int64, why string) {
	total := max(c.TotalBytes, c.FreeBytes)
	bytes, most, why := int64(usualReserveBytes), total/11, "for the desktop and the driver"
	if os == "windows" && c.Vendor == "AMD" {
		bytes, most, why = windowsAMDReserveBytes, total/4, "since AMD's Windows driver slows down well before the card is full"
	}
	if most < bytes {
		return max(most, leastReserveBytes), why + ", which is less than usual because the card is small"
	}
	return bytes, why
}
