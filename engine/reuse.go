package engine

import (
	"context"
	"log/slog"
	"time"

	"shale/engine/chat"
	"shale/engine/prefix"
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

// place gives a job the slot and the state from which least of its prompt is left to read.
func (s *scheduler) place(j *job) {
	s.forget()
	hit, closest := s.cache.Find(j.tokens, s.room(nil))
	var own, donor *slot // the idle and the busy slot that offer most
	var ownMatch prefix.Match
	donated := 0
	for _, sl := range s.slots {
		if sl.job != nil && s.forgotten(sl) {
			continue
		}
		m := sl.match(j.tokens)
		closest = prefix.Closer(closest, m)
		switch gain := prefix.Gain(m.Keep, 2*len(sl.Tokens)); {
		case sl.job == nil && (own == nil || m.Keep > ownMatch.Keep):
			own, ownMatch = sl, m
		case sl.job != nil && gain > donated:
			donor, donated = sl, gain
		}
	}
	j.placed, j.phase = time.Now(), PhaseReading
	if donated > max(hit.Gain, ownMatch.Keep)+leastFork {
		s.park(donor)
		hit, _ = s.cache.Find(j.tokens, s.room(nil))
	}
	restores := hit.Gain > ownMatch.Keep+leastGain
	if (!ownMatch.Continues || len(own.Tokens) == 0) && (restores || ownMatch.Keep < leastFork) {
		own = s.vacancy()
		ownMatch = own.match(j.tokens)
	}
	own.job, j.slot, s.running = j, own, append(s.running, j)
	j.begin(own.index)
	if j.ReadTokens == 0 && closest.Differs {
		j.Miss = Miss{Token: closest.Shared + 1, Turn: j.turnOf(closest.Shared)}
	}
	if !ownMatch.Continues {
		s.park(own)
	}
	if !restores {
		own.rewind(ownMatch.Keep)
		s.startReading(j, ReuseContext, closest.Shared)
		return
	}
	own.rewind(0)
	if hit.Parked != nil {
		s.restore(j, hit, hit.Parked)
		s.startReading(j, ReuseRAM, closest.Shared)
		return
	}
	s.sendOff(j, func(ctx context.Context) func() {
		parked, err := s.cache.Load(ctx, hit)
		return func() {
			if err != nil {
				slog.Warn("a stored conversation was not used", "error", err)
				s.putBack(j) // another may suit it
				return
			}
			s.restore(j, hit, parked)
			s.startReading(j, ReuseDisk, closest.Shared)
		}
	})
}

// vacancy returns an empty slot, or else the idle one that was used longest ago. It returns nil if all are busy.
func (s *scheduler) vacancy() (best *slot) {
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
func (s *scheduler) restore(j *job, hit prefix.Hit, p *prefix.Parked) {
	if len(p.Tokens) > s.room(j) {
		return
	}
	s.evictFor(len(p.Tokens))
	sl := j.slot
	if err := sl.sequence.Restore(p.State, p.Head); err != nil {
		slog.Warn("a parked conversation was not used", "error", err)
		s.cache.Drop(hit)
		return
	}
	s.cache.Restored(hit)
	hit.Parked = nil // so that the job does not keep it in RAM
	sl.Conversation, j.origin = p.Clone(), hit
	sl.rewind(hit.Keep)
}

// startReading plans the reading of what a job's slot lacks.
func (s *scheduler) startReading(j *job, from Reuse, fork int) {
	sl := j.slot
	sl.Stamp = j.stamp // what it has kept of another's conversation is part of this prompt too
	s.hold()
	if j.ReadTokens == 0 { // a job that was put back keeps the counts of its first start
		if j.CachedTokens, j.ReadTokens = len(sl.Tokens), len(sl.Tokens); j.CachedTokens > 0 {
			j.Reuse = from
		}
	}
	j.unwatch = j.watchPictures(len(sl.Tokens))
	if j.cuts = nil; s.m.runner.Forgetful() {
		r := prefix.Reading{
			Tokens: j.tokens, From: len(sl.Tokens), End: prefix.Cut{At: j.settled, Place: j.lastPlace}, Fork: fork,
			Chunk: s.m.runner.ChunkFor(j.settled - len(sl.Tokens)), Short: s.m.runner.Short(), Most: s.mostSnapshots(),
		}
		for _, m := range j.marks {
			if m.kind == chat.SystemEnd {
				r.System = m.at
			} else {
				r.Turns = append(r.Turns, m.at)
			}
		}
		j.cuts = r.Cuts()
	}
	s.progress(j)
}

func (s *scheduler) mostSnapshots() int { return s.cache.Snapshots(s.snapshotBytes, len(s.slots)) }

// snapshot lets a slot come back to its present length.
func (s *scheduler) snapshot(sl *slot, place prefix.Place) {
	if sl.SnapshotAt(len(sl.Tokens)) != nil {
		return
	}
	if data := sl.sequence.Snapshot(); data != nil {
		s.snapshotBytes = int64(len(data))
		sl.AddSnapshot(place, data, s.mostSnapshots())
		s.hold()
	}
}

// hold tells the cache which snapshots the slots have.
func (s *scheduler) hold() {
	var held [][]byte
	for _, sl := range s.slots {
		for _, snapshot := range sl.Snapshots {
			held = append(held, snapshot.Data)
		}
	}
	s.cache.Hold(held)
}

// park copies a slot's conversation into the cache, if that wants it.
func (s *scheduler) park(sl *slot) {
	if len(sl.Tokens) == 0 {
		return
	}
	bytes := sl.sequence.SavedBytes()
	if !s.cache.Wants(&sl.Conversation, bytes) {
		return
	}
	if bytes >= largeState {
		if free, err := s.engine.config.FreeRAM(); err == nil && free < bytes+largeState {
			slog.Warn("a conversation was not kept in the prompt cache, for lack of RAM", "needs", units.Bytes(bytes), "free", units.Bytes(free))
			return
		}
	}
	p := &prefix.Parked{Conversation: sl.Clone()}
	if p.Floor = 0; s.m.runner.Forgetful() {
		p.Floor = len(p.Tokens)
	}
	if p.State, p.Head = sl.sequence.Save(); p.State != nil {
		s.cache.Park(p)
	}
}

// room is how much of the context the running jobs leave, but for one.
func (s *scheduler) room(but *job) int {
	room := s.m.runner.Size()
	for _, j := range s.running {
		if j != but {
			room -= j.slot.claim()
		}
	}
	return room
}

// makeRoom sees to it that the running jobs' tokens fit the context, and some drafts. Idle conversations leave it
// first, and then the youngest jobs.
func (s *scheduler) makeRoom(drafts int) {
	for len(s.slots) > 1 {
		claimed := drafts
		for _, sl := range s.slots {
			claimed += sl.claim()
		}
		if claimed <= s.m.runner.Size() {
			return
		}
		if !s.evict() {
			if len(s.running) < 2 {
				return
			}
			youngest := s.running[len(s.running)-1]
			youngest.slot.Settled = len(youngest.slot.Tokens)
			s.putBack(youngest)
		}
	}
}

// evictFor evicts until the context has room for that many tokens, or nothing is idle.
func (s *scheduler) evictFor(tokens int) {
	for s.m.runner.Room() < tokens {
		if !s.evict() {
			return
		}
	}
}

// evict moves the idle conversation that was used longest ago out of the context, and reports whether there was one.
func (s *scheduler) evict() bool {
	var oldest *slot
	for _, sl := range s.slots {
		if sl.job == nil && len(sl.Tokens) > 0 && (oldest == nil || sl.used < oldest.used) {
			oldest = sl
		}
	}
	if oldest != nil {
		s.park(oldest)
		oldest.rewind(0)
		s.hold()
	}
	return oldest != nil
}
