package sched

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/engine/runner"
	"shale/internal/units"
)

const (
	// leastGain is how many tokens a restored conversation must save over one that is in the context.
	leastGain = 16
	// leastFork is the least that a prompt must keep of another conversation to take its slot when one is free.
	leastFork = 256
	// largeState is the size from which a state is copied only if the RAM for it is free.
	largeState = 256 * units.MiB
)

// slotOffer is what the slots hold of a prompt.
type slotOffer struct {
	idle      *slot // the idle slot that keeps most of it
	idleMatch prefix.Match
	busy      *slot // the busy slot that a copy would gain most from, if any
	busyGain  int
	closest   prefix.Match // of all slots and of the prompt cache
}

func (s *Scheduler) bestSlots(prompt []llama.Token, closestCached prefix.Match) slotOffer {
	offer := slotOffer{closest: closestCached}
	for _, sl := range s.slots {
		if sl.job != nil && s.forgotten(sl) {
			continue
		}
		m := sl.match(prompt)
		offer.closest = prefix.Closer(offer.closest, m)
		switch gain := prefix.Gain(m.Keep, 2*len(sl.Tokens)); {
		case sl.job == nil && (offer.idle == nil || m.Keep > offer.idleMatch.Keep):
			offer.idle, offer.idleMatch = sl, m
		case sl.job != nil && gain > offer.busyGain:
			offer.busy, offer.busyGain = sl, gain
		}
	}
	return offer
}

// place gives a job the slot and the state from which least of its prompt is left to prefill.
func (s *Scheduler) place(j *job) {
	s.forget()
	hit, closest := s.cache.Find(j.tokens, s.room(nil))
	offer := s.bestSlots(j.tokens, closest)
	own, ownMatch, closest := offer.idle, offer.idleMatch, offer.closest
	j.since = time.Now()
	j.phase = Prefill
	if offer.busyGain > max(hit.Gain, ownMatch.Keep)+leastFork {
		s.park(offer.busy)
		hit, _ = s.cache.Find(j.tokens, s.room(nil))
	}
	restores := hit.Gain > ownMatch.Keep+leastGain
	if (!ownMatch.Continues || len(own.Tokens) == 0) && (restores || ownMatch.Keep < leastFork) {
		own = s.vacancy()
		ownMatch = own.match(j.tokens)
	}
	own.job = j
	j.slot = own
	s.running = append(s.running, j)
	j.Output.Placed(own.index)
	if j.counts.PrefilledTokens == 0 && closest.Differs {
		j.counts.MissToken = closest.Shared + 1
	}
	if !ownMatch.Continues {
		s.park(own)
	}
	if !restores {
		own.rewind(ownMatch.Keep)
		s.startPrefill(j, ReuseContext, closest.Shared)
		return
	}
	own.rewind(0)
	if hit.Parked != nil {
		s.restore(j, hit, hit.Parked)
		s.startPrefill(j, ReuseRAM, closest.Shared)
		return
	}
	s.startAsync(j, func(ctx context.Context) func() {
		parked, err := s.cache.Load(ctx, hit)
		return func() {
			if err != nil {
				slog.Warn("a stored conversation was not used", "error", err)
				s.preempt(j) // another may suit it
				return
			}
			s.restore(j, hit, parked)
			s.startPrefill(j, ReuseDisk, closest.Shared)
		}
	})
}

// vacancy returns an empty slot, or else the idle one that was used longest ago. It returns nil if all are busy.
func (s *Scheduler) vacancy() (best *slot) {
	for _, sl := range s.slots {
		switch {
		case sl.job != nil:
		case len(sl.Tokens) == 0:
			return sl
		case best == nil || sl.used < best.used:
			best = sl
		}
	}
	return best
}

// restore puts a parked conversation into a job's empty slot, as far as the prompt shares it. If that fails, the slot
// stays empty.
func (s *Scheduler) restore(j *job, hit prefix.Hit, p *prefix.Parked) {
	if len(p.Tokens) > s.room(j) {
		return
	}
	s.evictFor(len(p.Tokens))
	sl := j.slot
	if err := sl.sequence.Restore(p.State, p.Head); err != nil {
		slog.Warn("a parked conversation was not used", "error", err)
		if !errors.Is(err, runner.ErrCannotGrow) {
			s.cache.Drop(hit)
		}
		return
	}
	s.cache.Restored(hit)
	hit.Parked = nil // so that the job does not keep it in RAM
	sl.Conversation = p.Clone()
	j.origin = hit
	sl.rewind(hit.Keep)
}
