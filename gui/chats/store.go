package chats

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"shale/internal/atomicfile"
	"shale/internal/fault"
)

const ending = ".json"

// Store is a folder of chats. Its methods read and write the disk, and may be called from several goroutines.
type Store struct {
	dir string
	// mu is held while files change, so that no content is pruned between its own write and its chat's. Readers share it:
	// on Windows, a file that is being replaced cannot be opened, and one that is open cannot be removed.
	mu sync.RWMutex
}

// Open returns the store in dir, which is made by the first Save.
func Open(dir string) *Store { return &Store{dir: dir} }

func (s *Store) path(id string) (string, error) {
	if id == "" || filepath.Base(id) != id {
		return "", fault.New(fault.Invalid, "%q is not the id of a chat.", id)
	}
	return filepath.Join(s.dir, id+ending), nil
}

// Load reads a chat, without the contents of its attachments.
func (s *Store) Load(id string) (Chat, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.load(id)
}

func (s *Store) load(id string) (Chat, error) {
	path, err := s.path(id)
	if err != nil {
		return Chat{}, err
	}
	data, err := atomicfile.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Chat{}, fault.New(fault.NotFound, "The chat %s is gone.", path).Fix("Put the file back to open it again.")
	}
	if err != nil {
		return Chat{}, fault.New(fault.Runtime, "A chat cannot be read: %w.", err).Fix("Check the permissions of the file and its folder.")
	}
	c, err := decode(path, data)
	c.ID = id
	return c, err
}

// Save writes a chat with its new attachments. Once it has returned nil, they survive a crash. It does not replace a
// file that it cannot read. What has been taken out of the chat, such as a draft's attachment, leaves the disk.
func (s *Store) Save(c Chat) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, err := s.load(c.ID)
	if err != nil && !errors.Is(err, fault.NotFound) {
		return err
	}
	contents := c.contents()
	if err := s.write(c, contents); err != nil {
		return fault.New(fault.Runtime, "The chat could not be saved: %w.", err).
			Fix("Free some disk space, or check the permissions of %s. Shale tries again with the next message.", s.dir)
	}
	kept := map[string]bool{}
	for _, content := range contents {
		kept[content.digest] = true
		if content.unsaved != nil {
			content.unsaved.Store(nil)
		}
	}
	if slices.ContainsFunc(before.contents(), func(old content) bool { return !kept[old.digest] }) {
		return s.prune()
	}
	return nil
}

// write puts the contents first, so that no chat on the disk names one that is not there.
func (s *Store) write(c Chat, contents []content) error {
	for _, content := range contents {
		if err := s.writeContent(content); err != nil {
			return err
		}
	}
	data, err := encode(c)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.dir, c.ID+ending), data, 0o600)
}

func isChat(name string) bool {
	return strings.HasSuffix(name, ending) && !strings.HasPrefix(name, ".")
}

// each yields every chat, or why it cannot be read.
func (s *Store) each(yield func(Chat, error) bool) {
	s.mu.RLock()
	names, err := fileNames(s.dir)
	s.mu.RUnlock()
	if err != nil {
		yield(Chat{}, fault.New(fault.Runtime, "The chats cannot be listed: %w.", err).Fix("Check the permissions of the folder."))
		return
	}
	for _, name := range names {
		if !isChat(name) {
			continue
		}
		if c, err := s.Load(strings.TrimSuffix(name, ending)); !errors.Is(err, fault.NotFound) && !yield(c, err) {
			return
		}
	}
}
