package installer

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"shale/installer/download"
	"shale/installer/hub"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// Search lists the repositories on Hugging Face whose names have some words.
func (s *Store) Search(ctx context.Context, words string) ([]hub.Hit, error) {
	return s.hub().Search(ctx, disk.Tidy(words))
}

// Sizes describes each GGUF model of the repository that a name or an address leads to, the smallest first. Their Family is
// the repository.
func (s *Store) Sizes(ctx context.Context, ref string) (all []Details, err error) {
	r, ok := parseHubRef(disk.Tidy(ref))
	if !ok {
		return nil, fault.New(fault.Invalid, "%.80q is not the name of a repository on Hugging Face.", ref).Fix("Write it as owner/repo.")
	}
	repository, err := s.listRecently(ctx, r)
	if err != nil {
		return nil, err
	}
	twins := s.twins()
	for _, v := range hub.VariantsOf(repository.Files) {
		one := hub.Ref{Repo: r.Repo, Revision: r.Revision, Variant: v.Label}
		src, known := s.known(one)
		if !known {
			if src, err = sourceInRepository(one, repository); err != nil {
				continue // it lacks a shard, or cannot be stored
			}
		}
		d := s.describe(src, twins)
		d.Family, d.Variant = r.Repo, v.Label
		all = append(all, d)
	}
	slices.SortStableFunc(all, func(a, b Details) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return all, nil
}

func parseHubRef(ref string) (hub.Ref, bool) {
	if r, err := hub.ParseAddress(ref); err == nil {
		return r, true
	}
	return hub.ParseName(ref)
}

// Remote returns readers of the files that a model would be made from: its shards, or config.json and then its
// safetensors. There are none for a model that does not come from the hub.
func (s *Store) Remote(ctx context.Context, d Details) (files []download.Remote) {
	from, err := s.hub().Source(d.source.Repo, d.source.Commit)
	if err != nil || d.source.Repo == "" {
		return nil
	}
	for _, f := range d.source.Files {
		files = append(files, s.client.Remote(ctx, from, f))
	}
	return files
}

// listingLife is how long one answer of the hub serves a setup's many questions about a repository.
const listingLife = time.Minute

type recentListing struct {
	mu         sync.Mutex // guards the fields below
	of         string     // the server, the repository and its revision
	at         time.Time
	repository hub.Repository
}

// listRecently is the hub's List for what is only shown. A download always asks anew.
func (s *Store) listRecently(ctx context.Context, r hub.Ref) (hub.Repository, error) {
	server, last := s.hub(), &s.listing
	key := server.URL + "/" + r.ID("")
	last.mu.Lock()
	repository, recent := last.repository, last.of == key && time.Since(last.at) < listingLife
	last.mu.Unlock()
	if recent {
		return repository, nil
	}
	repository, err := server.List(ctx, r)
	if err == nil {
		last.mu.Lock()
		last.of, last.at, last.repository = key, time.Now(), repository
		last.mu.Unlock()
	}
	return repository, err
}
