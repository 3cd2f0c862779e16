package sched

import (
	"log/slog"

	"shale/engine/prefix"
	"shale/internal/units"
)

func (s *Scheduler) mostSnapshots() int { return s.cache.Snapshots(s.snapshotBytes, len(s.slots)) }

// snapshot lets a slot come back to its present length.
func (s *Scheduler) snapshot(sl *slot, place prefix.Place) {
	if sl.SnapshotAt(len(sl.Tokens)) != nil {
		return
	}
	if data := sl.sequence.Snapshot(); data != nil {
		s.snapshotBytes = int64(len(data))
		sl.AddSnapshot(place, data, s.mostSnapshots())
		s.holdSnapshots()
	}
}

// holdSnapshots tells the cache which snapshots the slots have.
func (s *Scheduler) holdSnapshots() {
	var held [][]byte
	for _, sl := range s.slots {
		for _, snapshot := range sl.Snapshots {
			held = append(held, snapshot.Data)
		}
	}
	s.cache.Hold(held)
}

// park copies a slot's conversation into the cache, if that wants it.
func (s *Scheduler) park(sl *slot) {
	if len(sl.Tokens) == 0 {
		return
	}
	bytes := sl.sequence.SavedBytes()
	if !s.cache.Wants(&sl.Conversation, bytes) {
		return
	}
	if bytes >= largeState {
		if free, err := s.config.FreeRAM(); err == nil && free < bytes+largeState {
			slog.Warn("a conversation was not kept in the prompt cache, for lack of RAM", "needs", units.Bytes(bytes), "free", units.Bytes(free))
			return
		}
	}
	p := &prefix.Parked{Conversation: sl.Clone()}
	p.Floor = 0
	if s.runner.NeedsSnapshots() {
		p.Floor = len(p.Tokens)
	}
	p.State, p.Head = sl.sequence.Save()
	if p.State != nil {
		s.cache.Park(p)
	}
}

// unsavedSlot returns a slot of an idle model whose conversation the disk lacks, or nil.
func (s *Scheduler) unsavedSlot() *slot {
	if s.cache.Budget().DiskBytes <= 0 || len(s.running) > 0 {
		return nil
	}
	for _, sl := range s.slots {
		if !sl.offered && s.cache.Unsaved(sl.Tokens) {
			return sl
		}
	}
	return nil
}
