package models

import (
	"context"
	"slices"
	"strings"
	"sync"

	"shale/engine"
	"shale/internal/fault"
)

// suggestedEmbedder is small, and installs by its name.
const suggestedEmbedder = "sentence-transformers/all-MiniLM-L6-v2"

// Embed answers a request with the embedding model that it names, which is loaded beside the others if need be. Unlike
// a chat, it never gets another model than the one that it names: vectors of two models in one index match nothing.
// A request without a name gets the only embedding model, if there is just one.
func (p *Pool) Embed(ctx context.Context, r engine.EmbedRequest) (engine.Embeddings, error) {
	if err := r.Validate(); err != nil {
		return engine.Embeddings{}, err
	}
	named, err := p.resolveEmbedder(r.Model)
	if err != nil {
		return engine.Embeddings{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	q, err := p.admit(engine.Request{Client: r.Client, Caller: r.Caller}, named, cancel)
	if err != nil {
		return engine.Embeddings{}, err
	}
	unanswered := engine.FinishFailed
	defer func() { p.end(q, q.unanswered(unanswered), nil) }()
	lease, err := p.acquire(ctx, named, func() {})
	if err != nil {
		if ctx.Err() != nil {
			unanswered = engine.FinishCancelled
		}
		return engine.Embeddings{}, err
	}
	defer lease.release()

	job := lease.model.SubmitEmbed(ctx, q.Ticket, r)
	var follower sync.WaitGroup
	follower.Go(func() { p.follow(q, lease, job.Reply) })
	defer follower.Wait()
	return job.Run()
}

// resolveEmbedder fails with a fault.NotFound for a name that no installed model has.
func (p *Pool) resolveEmbedder(name string) (*entry, error) {
	if strings.TrimSpace(name) == "" {
		installed := p.embedderNames()
		if len(installed) != 1 {
			return nil, fault.New(fault.Invalid, "The request names no model.").Fix("%s", embedderAdvice(installed))
		}
		name = installed[0]
	}
	named := p.resolveExactly(name)
	if named == nil {
		return nil, fault.New(fault.NotFound, "No embedding model %.100q is installed, and another one's vectors would not match its own.", name).
			Fix("%s", embedderAdvice(p.embedderNames()))
	}
	if ref := p.refOf(named); !ref.Embeds {
		cause, _ := fault.Explain(engine.ErrCannotEmbed(ref.Name))
		return nil, fault.New(fault.Unsupported, "%s", cause).Fix("%s", embedderAdvice(p.embedderNames()))
	}
	return named, nil
}

// resolveExactly is resolve, but also finds a model that a Switch has announced. It returns nil for an unknown name.
func (p *Pool) resolveExactly(name string) *entry {
	if e := p.resolve(name); e != nil {
		return e
	}
	ref, installed := p.config.Source.Find(name)
	if !installed {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entryFor(ref)
}

// LoadBeside ends a switch whose model has turned out to be an embedding model, and loads that beside the default. A
// failure shows in Stats, as that of Load does.
func (s *Switch) LoadBeside(ctx context.Context, ref Ref) error {
	p := s.pool
	s.Fail(context.Canceled)
	p.mu.Lock()
	e := p.entryFor(ref)
	p.mu.Unlock()
	lease, err := p.acquire(ctx, e, func() {})
	if err == nil {
		lease.release()
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() == nil && p.switching == nil {
		p.failure = failure{err: err, ref: ref.ID}
		p.notifyState(p.front())
	}
	return err
}

// resolveWriter is resolve for a request that needs a chat model. It refuses an embedding model without loading it.
func (p *Pool) resolveWriter(name string) (*entry, error) {
	named := p.resolve(name)
	if named == nil {
		return nil, nil //nolint:nilnil // nil is the default model, as for resolve
	}
	if ref := p.refOf(named); ref.Embeds {
		return nil, engine.ErrOnlyEmbeds(ref.Name)
	}
	return named, nil
}

func (p *Pool) refOf(e *entry) Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	return e.Ref
}

func (p *Pool) embedderNames() (names []string) {
	for _, m := range p.List() {
		if m.Embeds {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

func embedderAdvice(installed []string) string {
	if len(installed) == 0 {
		return "Install an embedding model and name it: get " + suggestedEmbedder + " on the Models page, or with `shale setup --model`."
	}
	return "Name an installed embedding model: " + strings.Join(installed, ", ") + "."
}
