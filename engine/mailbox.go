package engine

import "sync"

// mailbox carries events from the model's goroutine to the caller's. It never blocks the sender; the context's size
// bounds what it can hold.
type mailbox struct {
	wake chan struct{}

	mu     sync.Mutex
	events []Event
	closed bool
}

func (b *mailbox) put(event Event) {
	b.mu.Lock()
	if !b.closed {
		b.events = append(b.events, event)
	}
	b.mu.Unlock()
	signal(b.wake)
}

func (b *mailbox) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	signal(b.wake)
}

// deliver passes on the events until the box is closed.
func (b *mailbox) deliver(emit func(Event)) {
	var batch []Event
	for closed := false; !closed; {
		<-b.wake
		b.mu.Lock()
		batch, b.events, closed = b.events, batch[:0], b.closed
		b.mu.Unlock()
		for _, event := range batch {
			emit(event)
		}
	}
}

// signal wakes the reader of a channel with room for one, without waiting.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
