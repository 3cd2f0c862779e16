package models

import (
	"context"
	"errors"

	"shale/installer"
)

// choice is the default model as the settings give it.
type choice struct {
	Installed
	pending bool // the settings have changed since the pool took its default
}

// FollowSettings takes up a change of the settings' model, as soon as the present default is neither loaded nor loading.
// It reads the disk.
func (p *Pool) FollowSettings() {
	now := p.config.Source.Chosen()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.choice.pending = p.choice.pending || now.ID != p.choice.ID
	p.choice.Installed = now
	inUse := p.chosen != nil && (p.chosen.model != nil || p.chosen.load != nil)
	if !p.choice.pending || inUse {
		return
	}
	p.choice.pending = false
	p.chosen = nil
	if now.ID != "" {
		p.chosen = p.entryFor(now.Ref)
		p.wakes = p.wakes || p.chosen.model != nil
	}
}

// NextDefault is the id of the model that a new load of the default should take, or "" before the first setup.
func (p *Pool) NextDefault() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.choice.pending || p.chosen == nil {
		return p.choice.ID
	}
	return p.chosen.ID
}

// UnstoredDefault is the id of a loaded default that the settings do not name, or else "".
func (p *Pool) UnstoredDefault() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.chosen == nil || p.chosen.model == nil || p.chosen.ID == p.choice.ID {
		return ""
	}
	return p.chosen.ID
}

// LoadsDefault reports whether the model that the next start would take is being loaded.
func (p *Pool) LoadsDefault() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.chosen != nil && p.chosen.load != nil
}

// front is the model that a request gets if it names none, and that the statistics are about. It may be nil. That is the
// default, or the model that is about to succeed it. The caller holds p.mu.
func (p *Pool) front() *entry {
	s, chosen := p.switching, p.chosen
	switch {
	case s == nil:
		return chosen
	case s.entry != nil:
		return s.entry
	case chosen != nil && (chosen.model != nil || chosen.load != nil || p.wakes):
		return chosen // it answers throughout the download
	}
	return s.awaited
}

// Switch is a change of the default model, from before its download until it has loaded. The present default stays the
// default unless the new one loads. A later Switch supersedes an earlier one.
type Switch struct {
	pool    *Pool
	ref     string
	job     *installer.Job
	awaited *entry // stands in for the model until its files are there

	// The pool's lock guards these, which are nil until Load.
	entry *entry
	load  *load
}

// BeginSwitch announces a new default, whose files the job is getting. If there is no other default to answer, requests
// wait for this one from now on. The caller ends the switch with Load or Fail.
func (p *Pool) BeginSwitch(ref string, job *installer.Job) *Switch {
	s := &Switch{pool: p, ref: ref, job: job}
	s.awaited = &entry{Ref: Ref{ID: ref, Name: ShortName(ref)}, load: &load{purpose: forSwitch}}
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier := p.switching; earlier != nil {
		p.endSwitch(earlier, errSuperseded)
	}
	if p.chosen != nil {
		p.chosen.repair.end()
	}
	p.switching = s
	p.failure = failure{}
	if p.front() == s.awaited {
		p.notifyState(s.awaited)
	}
	return s
}

// Load loads the new default, also if it is loaded already, and returns when it answers. The models in its way end
// their replies first, and come back if it fails. Ending ctx cancels it.
func (s *Switch) Load(ctx context.Context, spec Spec) error {
	p := s.pool
	p.mu.Lock()
	if p.switching != s || p.alive.Err() != nil {
		p.mu.Unlock()
		return context.Canceled
	}
	s.entry = p.entryFor(spec.Ref)
	s.load = &load{purpose: forSwitch, spec: &spec}
	if p.chosen != nil && p.chosen != s.entry && p.chosen.load != nil && p.chosen.load.purpose == toRestore {
		p.dropLoad(p.chosen, errSuperseded)
		p.refuse(p.chosen, errAskAgain)
	}
	p.startLoad(ctx, s.entry, s.load)
	p.refuse(s.awaited, errAskAgain)
	p.mu.Unlock()
	<-s.load.done
	return s.load.err
}

// Fail ends a switch whose files could not be had.
func (s *Switch) Fail(err error) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.switching != s {
		return
	}
	if !errors.Is(err, context.Canceled) {
		p.failure = failure{err: err, ref: s.ref}
	}
	p.endSwitch(s, err)
}

// CancelLoad ends the load that Stats shows, with the download that it waits for. The default from before goes on.
func (p *Pool) CancelLoad() {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch front := p.front(); {
	case front == nil || front.load == nil:
	case p.switching != nil && (front == p.switching.awaited || front == p.switching.entry):
		p.endSwitch(p.switching, context.Canceled)
	default:
		p.unload(front, context.Canceled)
	}
}

// endSwitch gives a switch up. Its download goes on only if it is superseded. The caller holds p.mu.
func (p *Pool) endSwitch(s *Switch, cause error) {
	p.switching = nil
	if !errors.Is(cause, errSuperseded) {
		s.job.Cancel()
	}
	s.awaited.load = nil // it only shows the download, and there is nothing to cancel
	p.refuse(s.awaited, errAskAgain)
	if e := s.entry; e != nil && e.load == s.load {
		p.dropLoad(e, cause)
		if errors.Is(cause, errUnloadedAll) {
			p.refuse(e, errNoModel(nil))
		} else {
			p.refuse(e, errAskAgain) // those that name it start a load of their own
		}
	}
	p.notifyState(p.front())
	p.broadcast()
}

// finishSwitch makes a model that has just loaded the default. The caller holds p.mu.
func (p *Pool) finishSwitch(e *entry) {
	before := p.chosen
	p.chosen = e
	p.choice.pending = false
	p.switching = nil
	if before != nil && before != e {
		before.leaving = true
		p.restartIdle(before)
	}
}
