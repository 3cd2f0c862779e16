package models

import (
	"time"

	"shale/engine"
)

// A model that has just been loaded keeps its place for a turn, for as long as its requests keep coming. So two clients
// that want different models spend most of the time on replies, and not on loads.
const (
	loadsPerTurn = 4 // a turn is so many times as long as the model's load took
	shortestTurn = 2 * time.Second
	longestTurn  = 2 * time.Minute

	// The turn ends early once the model has been idle for as long as its load took, within these.
	shortestLinger = 500 * time.Millisecond
	longestLinger  = 10 * time.Second
)

// yieldsAt is when a loaded model stops taking new requests, if another one's wait for its place.
func (e *entry) yieldsAt() time.Time {
	turnEnd := e.loadedAt.Add(min(max(loadsPerTurn*e.loadTime, shortestTurn), longestTurn))
	lingerEnd := e.idleSince.Add(min(max(e.loadTime, shortestLinger), longestLinger))
	if e.leases == 0 && lingerEnd.Before(turnEnd) {
		return lingerEnd
	}
	return turnEnd
}

// evict frees the models in a load's way, once their turns and their replies have ended. It returns those that it has
// freed. If the load is cancelled before, all go on as they were.
func (p *Pool) evict(l *load, victims []tenant) (evicted []tenant, err error) {
	if err := p.lockDrained(l, victims); err != nil {
		return nil, err
	}
	l.opening = true
	for _, t := range victims {
		if t.entry.model == t.model {
			l.progress = engine.Progress{Step: "Unloading " + t.entry.Name}
			p.retire(t.entry)
			evicted = append(evicted, t)
		}
	}
	p.mu.Unlock()
	if err := p.lockWhen(l.ctx, func() bool { return p.closing == 0 }); err != nil {
		return evicted, err
	}
	p.mu.Unlock()
	return evicted, nil
}

// lockDrained takes p.mu at a time when none of the victims has a lease, or is given one.
func (p *Pool) lockDrained(l *load, victims []tenant) error {
	for {
		p.mu.Lock()
		if err := l.ctx.Err(); err != nil {
			p.reprieve(victims)
			p.mu.Unlock()
			return err
		}
		drained, next := p.drain(l, victims)
		if drained {
			return nil
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-next:
		case <-l.ctx.Done():
		}
	}
}

// drain stops new leases on the victims whose turn is over. next, which may be nil, fires when another's is. The caller
// holds p.mu.
func (p *Pool) drain(l *load, victims []tenant) (drained bool, next <-chan time.Time) {
	drained = true
	soonest := longestTurn
	for _, t := range victims {
		e := t.entry
		if e.model != t.model {
			continue
		}
		left := time.Until(e.yieldsAt())
		if left <= 0 || l.purpose != forRequest {
			e.draining = true
		}
		if !e.draining {
			soonest = min(soonest, left)
			next = time.After(soonest)
		}
		if !e.draining || e.leases > 0 {
			drained = false
			l.progress = engine.Progress{Step: "Waiting for " + e.Name + " to finish its replies"}
		}
	}
	return drained, next
}

// reprieve lets models take requests again that were about to be evicted. The caller holds p.mu.
func (p *Pool) reprieve(victims []tenant) {
	for _, t := range victims {
		e := t.entry
		if e.model != t.model {
			continue
		}
		e.draining = false
		p.grant(e)
		if e.load != nil && e.load.purpose == forRequest {
			p.dropLoad(e, errSuperseded)
		}
	}
}

// retire takes a loaded model out of its entry, and has it freed. The caller holds p.mu.
func (p *Pool) retire(e *entry) {
	model := e.model
	if model == nil {
		return
	}
	e.model = nil
	e.draining = false
	p.restartIdle(e)
	p.closing++
	p.retired++
	p.notifyState(e)
	p.broadcast()
	p.workers.Go(func() {
		model.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.closing--
		p.broadcast()
	})
}
