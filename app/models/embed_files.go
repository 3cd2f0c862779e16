package models

import (
	"os"
	"sync"
	"time"

	"shale/engine"
)

// embedderFiles remembers which files are embedding models, since a header takes long to read. The zero value is ready.
type embedderFiles struct {
	mu    sync.Mutex // guards known
	known map[string]fileKind
}

type fileKind struct {
	bytes   int64
	changed time.Time
	embeds  bool
}

// embeds reads a file's header again only if the file has changed.
func (f *embedderFiles) embeds(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	kind, ok := f.known[path]
	if ok && kind.bytes == info.Size() && kind.changed.Equal(info.ModTime()) {
		return kind.embeds
	}
	if f.known == nil {
		f.known = map[string]fileKind{}
	}
	kind = fileKind{bytes: info.Size(), changed: info.ModTime(), embeds: engine.Embeds(path)}
	f.known[path] = kind
	return kind.embeds
}
