package grammar

import "shale/engine/grammar/internal/schema"

// array is an array of one shape, between two items.
type array struct {
	shape *schema.Array
	style *style
	count int           // of the items so far, as far as it matters
	unmet int           // the shape's demands that no item has met
	taken *schema.Value // the items so far, if each must differ
}

var afterMemberBytes = bytesOf(",]} \n")

func (a *automaton) openArray(shape *schema.Array, s *style) *state {
	r := array{shape: shape, style: s, unmet: shape.Demands()}
	if shape.Unique {
		r.taken = &schema.Value{}
	}
	return r.rest(a, true)
}

func (r array) next(a *automaton, b byte) *state { return a.step(r.rest(a, false), b) }

func (r array) rest(a *automaton, first bool) *state {
	var options []*state
	for met, item := range r.shape.Item(r.count) {
		a.meter.Spend(2)
		if met&^r.unmet == 0 && r.shape.CanEnd(r.count+1, r.unmet&^met) {
			options = append(options, r.item(a, item, met))
		}
	}
	return a.closeOrGoOn(first, r.unmet == 0 && r.count >= r.shape.Least, "]", a.either(options...))
}

// item is an item that meets some demands, and the rest of the array.
func (r array) item(a *automaton, item *schema.Value, met int) *state {
	r.unmet &^= met
	r.count++
	if r.shape.Most == schema.Unbounded {
		r.count = min(r.count, max(r.shape.Least, len(r.shape.Items)))
	}
	if r.taken == nil {
		return a.prepend(a.value(item, r.style), a.intern(r, false, afterMemberBytes))
	}
	// Lists are narrowed at once. For other values, the automaton sees to it that they come to differ.
	fresh := a.value(item.WithoutListed(a.meter, r.taken), r.style)
	return a.capture(a.except(fresh, a.value(r.taken, r.style.anyOrder())), &sequel{r.style.lastValue, func(text string) *state {
		return a.later(false, afterMemberBytes, func() *state {
			written := r.style.parse(a, text)
			if written == nil {
				return nil
			}
			after := r
			after.taken = schema.Equal(a.meter, r.taken, written)
			return after.rest(a, false)
		})
	}})
}
