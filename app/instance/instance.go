// Package instance gives a Shale home one window: a second launch raises the first.
//
// The claim is a lock that the OS lifts when its process ends, so none goes stale. A later launch knocks by making a
// file beside it, so only who may write to the home can knock.
package instance

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"

	"shale/internal/fault"
)

const (
	lookEvery = 250 * time.Millisecond
	// watchedLookEvery lets an idle Shale sleep while the system reports changes. A network drive may report none.
	watchedLookEvery = 4 * time.Second
	patience         = 30 * time.Second // for a first Shale that is still quitting
)

// Claim is the right to the home's window.
type Claim struct {
	lock  *flock.Flock
	knock string
}

// Take returns the claim, or nil if another Shale has it. With raise, that one has then been asked for its window.
func Take(ctx context.Context, home string, raise bool) (*Claim, error) {
	c := &Claim{flock.New(filepath.Join(home, "window.lock")), filepath.Join(home, "window.raise")}
	_ = os.MkdirAll(home, 0o700) // the lock fails too
	for began, knocked := time.Now(), false; time.Since(began) < patience; knocked = true {
		// A home that cannot be locked, such as a read-only one, still gets its window.
		if taken, err := c.lock.TryLock(); taken || err != nil {
			c.answer()
			return c, nil //nolint:nilerr // see above
		}
		if _, err := os.Stat(c.knock); !raise || knocked && err != nil {
			return nil, nil
		}
		if !knocked {
			yieldFocus()
			if err := os.WriteFile(c.knock, nil, 0o600); err != nil {
				break
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lookEvery / 5):
		}
	}
	return nil, fault.New(fault.Busy, "Shale is already running, but does not answer.").Fix("End it, and start Shale again.")
}

func (c *Claim) answer() (knocked bool) { return os.Remove(c.knock) == nil }

// Listen sends to raise for each later launch, until ctx ends.
func (c *Claim) Listen(ctx context.Context, raise chan<- struct{}) {
	var changes <-chan fsnotify.Event
	var failures <-chan error
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		defer watcher.Close()
		if watcher.Add(filepath.Dir(c.knock)) == nil {
			changes, failures = watcher.Events, watcher.Errors
			tick.Reset(watchedLookEvery)
		}
	}
	for {
		if c.answer() {
			select {
			case raise <- struct{}{}:
			case <-ctx.Done():
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-failures:
		case <-tick.C:
		}
	}
}

// Close gives the claim up.
func (c *Claim) Close() { _ = c.lock.Close() }
