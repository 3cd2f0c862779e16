package ollama

import (
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
	"time"

	"shale/engine"
)

// facts describe a model's file as it was when it was read.
type facts struct {
	engine.Facts
	modified time.Time
	digest   string // tells files and their versions apart, but is no hash of the weights, which would take minutes
}

// factsCache reads a header again only when its file has changed, since some clients list the models before each
// request. The zero value is ready.
type factsCache struct {
	mu    sync.Mutex // guards known, and is held while a header is read, so that only one is in memory
	known map[string]facts
}

func (c *factsCache) read(path string) (facts, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var now facts
	if info, err := os.Stat(path); err == nil { // ReadFacts explains a failure
		now.modified = info.ModTime().UTC()
		now.digest = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, path, info.Size(), now.modified)))
	}
	if before, ok := c.known[path]; ok && before.digest == now.digest {
		return before, nil
	}
	var err error
	if now.Facts, err = engine.ReadFacts(path); err != nil {
		return facts{}, err
	}
	if c.known == nil {
		c.known = map[string]facts{}
	}
	c.known[path] = now
	return now, nil
}

func (s *Server) factsOf(id string) (facts, error) {
	files, err := s.backend.Files(id)
	if err != nil {
		return facts{}, err
	}
	return s.facts.read(files.Model)
}
