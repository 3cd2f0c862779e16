package spy

import "testing"

func TestOnlyAWaitOrdersTwoStreams(t *testing.T) {
	const first, second, third, event, relay = 1, 2, 3, 10, 11
	write := access{buffer: 1, from: 8, to: 16, writes: true}
	read := access{buffer: 1, from: 15, to: 20}
	for name, c := range map[string]struct {
		between func(*order)
		later   access
		races   int
	}{
		"no wait":                {func(*order) {}, read, 1},
		"the next bytes":         {func(*order) {}, access{buffer: 1, from: 16, to: 20}, 0},
		"another buffer":         {func(*order) {}, access{buffer: 2, from: 8, to: 16}, 0},
		"an event from before":   {func(o *order) { o.after(second, event) }, read, 1},
		"an event":               {func(o *order) { o.record(first, event); o.after(second, event) }, read, 0},
		"an event recorded late": {func(o *order) { o.after(second, event); o.record(first, event) }, read, 1},
		"the host's wait":        {func(o *order) { o.await(o.end(first)) }, read, 0},
		"its wait for another":   {func(o *order) { o.await(o.end(third)) }, read, 1},
		"by way of a third stream": {func(o *order) {
			o.record(first, event)
			o.after(third, event)
			o.record(third, relay)
			o.after(second, relay)
		}, read, 0},
	} {
		o := newOrder()
		o.record(first, event)
		o.queue(first, nil, write)
		c.between(o)
		o.queue(second, nil, c.later)
		if len(o.races) != c.races {
			t.Errorf("%s: %d races, want %d", name, len(o.races), c.races)
		}
	}
}
