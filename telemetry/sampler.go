package telemetry

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// closePatience is how long closing waits for a driver that hangs.
const closePatience = 2 * time.Second

// sampler makes snapshots. One goroutine drives it; whatever can block runs in a call.
type sampler struct {
	inUse    func() []string
	allCards bool      // an idle integrated GPU is listed too
	sources  []*source // in order of trust
	host     []*hostPart
	links    map[string]*linkWatch // by PCI address
}

func newSampler(opts Options, readers []reader, host []*hostPart) *sampler {
	s := &sampler{inUse: opts.InUse, host: host, links: map[string]*linkWatch{}}
	for _, r := range readers {
		s.sources = append(s.sources, &source{reader: r, feeds: map[string]*feed{}})
	}
	return s
}

// round looks for cards where that is due, reads everything, and merges what came back in time.
func (s *sampler) round(ctx context.Context, patience time.Duration) Snapshot {
	s.scan(ctx, patience)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	snapshot := Snapshot{Time: time.Now()}
	for _, src := range s.sources {
		src.startReads(s.hasLoad)
	}
	for _, part := range s.host {
		part.start()
	}
	for _, src := range s.sources {
		src.takeReads(ctx)
	}
	for _, part := range s.host {
		part.take(ctx, &snapshot.Host)
	}
	snapshot.Cards = s.cards()
	return snapshot
}

func (s *sampler) scan(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, src := range s.sources {
		if s.lacksCard(src) {
			src.startScan()
		}
	}
	for _, src := range s.sources {
		if !src.noDomain {
			src.takeScan(ctx, func(pci string) string { return pci })
		}
	}
	for _, src := range s.sources {
		if src.noDomain {
			src.takeScan(ctx, s.withDomain)
		}
	}
}

// withDomain completes an address from the readers that know domains. It returns "" if several cards fit.
func (s *sampler) withDomain(pci string) string {
	_, place, _ := strings.Cut(pci, ":")
	found := ""
	for _, src := range s.sources {
		for other := range src.feeds {
			if src.noDomain || other == found || !strings.HasSuffix(other, ":"+place) {
				continue
			}
			if found != "" {
				return ""
			}
			found = other
		}
	}
	return cmp.Or(found, pci)
}

// hasLoad reports whether a card's load is known without a fallback reader.
func (s *sampler) hasLoad(pci string) bool {
	return slices.ContainsFunc(s.sources, func(src *source) bool {
		f := src.feeds[pci]
		return !src.fallback && f != nil && f.current() && f.sample.LoadPercent.Known
	})
}

// lacksCard reports whether a scan could find something. It spares vendors' libraries, whose scans are costly, while
// they serve every card of theirs that any reader has seen.
func (s *sampler) lacksCard(src *source) bool {
	if src.vendor == 0 || src.idle() {
		return true
	}
	for _, other := range s.sources {
		for pci, f := range other.feeds {
			if f.identity.Vendor == src.vendor && !src.serves(pci) {
				return true
			}
		}
	}
	return false
}

func (s *sampler) close() {
	var all sync.WaitGroup
	for _, src := range s.sources {
		all.Go(src.close)
	}
	for _, part := range s.host {
		all.Go(func() { part.call.finish() })
	}
	done := make(chan struct{})
	go func() {
		all.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(closePatience):
	}
}
