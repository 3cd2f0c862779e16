package spy

import (
	"fmt"
	"maps"
	"slices"
)

// access is a use of some bytes of a ggml buffer.
type access struct {
	buffer, from, to uintptr
	writes           bool
	what             string
}

func (a access) conflicts(b access) bool {
	return (a.writes || b.writes) && a.buffer == b.buffer && a.from < b.to && b.from < a.to
}

// operation is a piece of queued work.
type operation struct {
	number   int // in its stream, from 1
	accesses []access
	done     func() // optional; it runs when the host has waited for the operation
}

// clock says, by stream, how many operations are sure to have ended.
type clock map[uintptr]int

func (c clock) join(other clock) {
	for stream, count := range other {
		c[stream] = max(c[stream], count)
	}
}

// order knows which operations end before which begin. Streams and events are known by their handles.
type order struct {
	host    clock
	streams map[uintptr]clock // at each one's present end
	events  map[uintptr]clock
	pending map[uintptr][]operation // by stream: those that the host has not waited for
	races   []string
}

func newOrder() *order {
	return &order{host: clock{}, streams: map[uintptr]clock{}, events: map[uintptr]clock{}, pending: map[uintptr][]operation{}}
}

// end is the clock of whatever a stream gets next.
func (o *order) end(stream uintptr) clock {
	if o.streams[stream] == nil {
		o.streams[stream] = clock{}
	}
	o.streams[stream].join(o.host)
	return o.streams[stream]
}

func (o *order) queue(stream uintptr, done func(), accesses ...access) {
	end := o.end(stream)
	o.check(end, accesses)
	end[stream]++
	o.pending[stream] = append(o.pending[stream], operation{end[stream], accesses, done})
}

// onHost is for an access that passes by every stream.
func (o *order) onHost(a access) { o.check(o.host, []access{a}) }

func (o *order) check(ended clock, accesses []access) {
	for stream, operations := range o.pending {
		for _, earlier := range operations {
			if earlier.number > ended[stream] {
				o.compare(earlier.accesses, accesses)
			}
		}
	}
}

func (o *order) compare(earlier, later []access) {
	for _, a := range later {
		if i := slices.IndexFunc(earlier, a.conflicts); i >= 0 {
			o.races = append(o.races, fmt.Sprintf("%s does not wait for %s", a.what, earlier[i].what))
		}
	}
}

func (o *order) record(stream, event uintptr) { o.events[event] = maps.Clone(o.end(stream)) }

func (o *order) after(stream, event uintptr) { o.end(stream).join(o.events[event]) }

// await has the host wait for a point of a stream.
func (o *order) await(point clock) {
	o.host.join(point)
	for stream, operations := range o.pending {
		for len(operations) > 0 && operations[0].number <= o.host[stream] {
			if done := operations[0].done; done != nil {
				done()
			}
			operations = operations[1:]
		}
		o.pending[stream] = operations
	}
}
