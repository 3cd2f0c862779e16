package picture

import (
	"context"
	"crypto/sha256"
	"sync"
)

const memoEntries = 4096

// Memo spares decoding the same file twice: an agent sends all its screenshots again with every turn. It keeps
// hashes and sizes, never a picture. The zero Memo is ready, and safe for concurrent use.
type Memo struct {
	mu    sync.Mutex // guards known
	known map[[sha256.Size]byte]facts
}

// Decode gives what the function Decode would, or the error of a context that has ended.
func (m *Memo) Decode(ctx context.Context, data []byte) (*Picture, error) {
	f, err := identify(Unnamed, data)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(data)
	m.mu.Lock()
	known, ok := m.known[key]
	m.mu.Unlock()
	if ok {
		return &Picture{facts: known, format: f, data: data}, nil
	}
	p, err := decode(ctx, Unnamed, data)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil || len(m.known) == memoEntries {
		m.known = map[[sha256.Size]byte]facts{}
	}
	m.known[key] = p.facts
	return p, nil
}

// Forget drops what is known of every file.
func (m *Memo) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known = nil
}
