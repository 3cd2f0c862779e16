package sched

import (
	"slices"
	"time"
)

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

// claimed is how much of the context all slots hold, or will once their jobs' tokens are prefilled.
func (s *Scheduler) claimed() (tokens int) {
	for _, sl := range s.slots {
		tokens += sl.claim()
	}
	return tokens
}

// shrinkContext gives the expert cache its memory back once no conversation has needed the context's size for a while.
// An agent's short requests between two long ones come sooner than that.
func (s *Scheduler) shrinkContext() {
	const quietTimes = 3
	claimed := s.claimed()
	if !s.runner.Oversized(claimed) {
		s.sizeNeededAt = time.Now()
		return
	}
	if time.Since(s.sizeNeededAt) < quietTimes*s.config.QuietTime {
		return
	}
	s.sizeNeededAt = time.Now()
	if err := s.runner.Shrink(claimed); err != nil {
		s.fail(err)
	}
}

// giveWay follows a pass of some jobs for which the context could not grow. An idle conversation leaves it, and the pass
// is tried again. Without one, the longest of the jobs ends, and its conversation stays.
func (s *Scheduler) giveWay(err error, jobs []*job) {
	if !s.evict() {
		s.finish(slices.MaxFunc(jobs, func(a, b *job) int { return len(a.tokens) - len(b.tokens) }), err)
	}
}

// makeRoom sees to it that the running jobs' tokens fit the context, and some drafts. Idle conversations leave it
// first, and then the youngest jobs.
func (s *Scheduler) makeRoom(drafts int) {
	for len(s.slots) > 1 {
		if s.claimed()+drafts <= s.runner.Size() {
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
