package spy

// Link counts the uploads that kernels wait for, which are those on a stream that computes. Read it while the card is idle.
type Link struct {
	Urgent int
	// Crowding counts the uploads of other streams that may get in front of those. A driver may serve one stream's
	// uploads for as long as it has any.
	Crowding int

	computes   map[uintptr]bool // by stream
	lastUrgent clock
}

func newLink() *Link { return &Link{computes: map[uintptr]bool{}, lastUrgent: clock{}} }

// upload follows the queueing of one. end is its stream's clock.
func (l *Link) upload(stream uintptr, end clock, bytes uintptr) {
	const barrierBytes = 4
	if bytes <= barrierBytes {
		return
	}
	if l.computes[stream] {
		l.Urgent++
		l.lastUrgent[stream] = end[stream]
		return
	}
	for other, number := range l.lastUrgent {
		if end[other] < number {
			l.Crowding++
		}
	}
}
