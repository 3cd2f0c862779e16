package sched

import (
	"errors"
	"slices"
	"time"

	"shale/engine/prefix"
	"shale/engine/runner"
	"shale/internal/fault"
)

// vacate takes a job out of its slot, whose conversation stays.
func (s *Scheduler) vacate(j *job, preempted bool) {
	j.dropTask()
	sl := j.slot
	if s.forgotten(sl) {
		s.mustForget.Store(true)
	}
	s.vacated++
	sl.job = nil
	sl.used = s.vacated
	sl.vacatedAt = time.Now()
	sl.offered = false

	j.slot = nil
	j.origin = prefix.Hit{}
	s.running = slices.DeleteFunc(s.running, func(other *job) bool { return other == j })
	s.mayAdmit = true
	if s.drafting == j {
		s.drafting = nil
	}
	j.Output.Vacated(preempted)
}

func (s *Scheduler) finish(j *job, err error) {
	s.vacate(j, false)
	j.end(err)
}

// preempt has a running job wait again. It goes on from its last token, with its Output as it is.
func (s *Scheduler) preempt(j *job) {
	s.vacate(j, true)
	s.queue.addFirst(j)
	if j.ctx.Err() != nil { // its own call of withdraw may have come too early
		s.withdraw(j)
	}
}

// fail ends jobs for a fault of the model. A failed pass empties the context and a NaN would spread through it, so
// the other jobs start again from the prompt cache.
func (s *Scheduler) fail(err error, jobs ...*job) {
	if errors.Is(err, fault.Invalid) {
		s.finish(jobs[0], err)
		return
	}
	if errors.Is(err, runner.ErrCannotGrow) {
		s.giveWay(err, jobs)
		return
	}
	s.runner.Clear()
	for _, sl := range s.slots {
		sl.Cut(0)
	}
	s.holdSnapshots()
	for _, j := range jobs {
		s.cache.Drop(j.origin)
		s.finish(j, err)
	}
	for len(s.running) > 0 {
		s.preempt(s.running[len(s.running)-1])
	}
}

// shutDown ends every job, keeps the conversations for the disk, and frees the model.
func (s *Scheduler) shutDown() {
	for _, j := range s.queue.close() {
		j.end(ErrClosed())
	}
	for len(s.running) > 0 {
		s.finish(s.running[0], ErrClosed())
	}
	if s.cache.Budget().DiskBytes > 0 && !s.hasStalled() {
		for _, sl := range s.slots {
			s.park(sl)
		}
	}
	s.cache.Flush() // now, in case the driver hangs while the model is freed
	s.tasks.Wait()
	s.slots = nil
	s.decoding = nil
	s.config.Free(s.prefilled)
}

func (s *Scheduler) hasStalled() bool {
	select {
	case <-s.stalled:
		return true
	default:
		return false
	}
}
