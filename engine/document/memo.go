package document

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"shale/internal/fault"
	"shale/internal/units"
)

const (
	memoBytes   = 32 * units.MiB
	memoEntries = 4 * MaxFiles
)

// Memo spares reading the same PDF twice: a client sends it again with every turn. It keeps a refusal too, which may
// have taken a minute. The zero Memo is ready, and safe for concurrent use.
type Memo struct {
	mu    sync.Mutex  // guards known
	known []memoEntry // the most recently used is the last
}

type memoEntry struct {
	digest   [sha256.Size]byte
	name     string // which a refusal holds
	document Document
	err      error
}

// Read gives what the function Read would.
func (m *Memo) Read(ctx context.Context, name string, data []byte) (Document, error) {
	if !isPDF(data) {
		return Read(ctx, name, data)
	}
	entry := memoEntry{digest: sha256.Sum256(data), name: name}
	if !m.find(&entry) {
		entry.document, entry.err = Read(ctx, name, data)
	}
	if ctx.Err() == nil && !errors.Is(entry.err, fault.Runtime) {
		m.keep(entry)
	}
	return entry.document, entry.err
}

func (e memoEntry) sameFile(other memoEntry) bool {
	return e.digest == other.digest && e.name == other.name
}

func (m *Memo) find(entry *memoEntry) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.known, entry.sameFile)
	if i >= 0 {
		*entry = m.known[i]
	}
	return i >= 0
}

func (m *Memo) keep(entry memoEntry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known = append(slices.DeleteFunc(m.known, entry.sameFile), entry)
	bytes := 0
	for i, known := range slices.Backward(m.known) {
		bytes += known.document.bytes()
		if bytes > memoBytes || len(m.known)-i > memoEntries {
			m.known = slices.Delete(m.known, 0, i+1)
			return
		}
	}
}

// Forget drops all that is known.
func (m *Memo) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known = nil
}

func (d Document) bytes() int {
	bytes := len(d.Text)
	for _, scan := range d.Scans {
		bytes += len(scan)
	}
	return bytes
}
