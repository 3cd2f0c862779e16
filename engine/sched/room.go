package sched

// room is how much of the context the running jobs leave, but for one.
func (s *Scheduler) room(but *job) int {
	room := s.runner.Size()
	for _, j := range s.running {
		if j != but {
			room -= j.slot.claim()
		}
	}
	return room
}

// makeRoom sees to it that the running jobs' tokens fit the context, and some drafts. Idle conversations leave it
// first, and then the youngest jobs.
func (s *Scheduler) makeRoom(drafts int) {
	for len(s.slots) > 1 {
		claimed := drafts
		for _, sl := range s.slots {
			claimed += sl.claim()
		}
		if claimed <= s.runner.Size() {
			return
		}
		if !s.evict() {
			if len(s.running) < 2 {
				return
			}
			youngest := s.running[len(s.running)-1]
			youngest.slot.Settled = len(youngest.slot.Tokens)
			s.preempt(youngest)
		}
	}
}

// evictFor evicts until the context has room for that many tokens, or nothing is idle.
func (s *Scheduler) evictFor(tokens int) {
	for s.runner.Room() < tokens {
		if !s.evict() {
			return
		}
	}
}

// evict moves the idle conversation that was used longest ago out of the context, and reports whether there was one.
func (s *Scheduler) evict() bool {
	var oldest *slot
	for _, sl := range s.slots {
		if sl.job == nil && len(sl.Tokens) > 0 && (oldest == nil || sl.used < oldest.used) {
			oldest = sl
		}
	}
	if oldest != nil {
		s.park(oldest)
		oldest.rewind(0)
		s.holdSnapshots()
	}
	return oldest != nil
}
