package responses

import (
	"container/list"
	"encoding/json"
	"slices"
	"sync"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/internal/units"
)

// Items have a budget of their own. A client that refers to them sends its whole conversation with each request, and
// those copies would push the items out.
const (
	responsesBytes = 64 * units.MiB // twice the longest conversation
	itemsBytes     = 16 * units.MiB
	// overheadBytes is what an entry, and each item in it, counts beside its text.
	overheadBytes = 128
)

// store keeps recent responses and their items in RAM, for as long as the prompt cache may keep conversations. It is
// safe for concurrent use.
type store struct {
	prompts *engine.Prompts

	mu        sync.Mutex // guards the fields below
	responses shelf
	items     shelf
}

func newStore(prompts *engine.Prompts) *store {
	s := &store{prompts: prompts, responses: shelf{budgetBytes: responsesBytes}, items: shelf{budgetBytes: itemsBytes}}
	prompts.OnClear(s.clear)
	return s
}

func (s *store) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.responses.clear()
	s.items.clear()
}

// conversation returns the inputs and outputs of a response and of all before it, oldest first.
func (s *store) conversation(id string) (items []json.RawMessage, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var chain [][]json.RawMessage
	for id != "" {
		e, found := s.responses.get(id)
		if !found {
			return nil, false
		}
		chain = append(chain, e.items)
		id = e.previous
	}
	slices.Reverse(chain)
	return slices.Concat(chain...), true
}

func (s *store) item(id string) (json.RawMessage, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, found := s.items.get(id)
	if !found {
		return nil, false
	}
	return e.items[0], true
}

// put checks the ticket under the lock, so that a Clear either is seen here or comes to clear afterwards.
func (s *store) put(on *shelf, t engine.Ticket, e entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prompts.MayKeep(t) {
		on.put(e)
	}
}

// record gathers one response for the store. The nil record keeps nothing.
type record struct {
	store  *store
	ticket engine.Ticket
	entry  entry // with the request's own input
}

// addItem stores an item of the output at once: a client may refer to it even if the response fails.
func (r *record) addItem(it *item) {
	if r == nil {
		return
	}
	text, _ := wire.Marshal(it) // it is sent to the client too, which would report a failure
	r.entry.items = append(r.entry.items, text)
	r.store.put(&r.store.items, r.ticket, entry{id: it.ID, items: []json.RawMessage{text}})
}

func (r *record) finish(id string) {
	if r != nil {
		r.entry.id = id
		r.store.put(&r.store.responses, r.ticket, r.entry)
	}
}

// entry is a response or one item. Its items are JSON as a client would send it, and never change.
type entry struct {
	id       string
	previous string // the response that it continues
	items    []json.RawMessage
}

func (e entry) bytes() int {
	size := overheadBytes
	for _, text := range e.items {
		size += overheadBytes + len(text)
	}
	return size
}

// shelf gives up the entries that have gone unused the longest.
type shelf struct {
	budgetBytes int
	usedBytes   int
	order       list.List // of entries, the last used first
	byID        map[string]*list.Element
}

func (s *shelf) get(id string) (entry, bool) {
	place, found := s.byID[id]
	if !found {
		return entry{}, false
	}
	s.order.MoveToFront(place)
	return place.Value.(entry), true
}

func (s *shelf) put(e entry) {
	if e.bytes() > s.budgetBytes {
		return
	}
	if s.byID == nil {
		s.byID = map[string]*list.Element{}
	}
	s.byID[e.id] = s.order.PushFront(e)
	s.usedBytes += e.bytes()
	for s.usedBytes > s.budgetBytes {
		oldest := s.order.Remove(s.order.Back()).(entry)
		delete(s.byID, oldest.id)
		s.usedBytes -= oldest.bytes()
	}
}

func (s *shelf) clear() {
	s.order.Init()
	s.byID, s.usedBytes = nil, 0
}
