package chats

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"shale/internal/atomicfile"
	"shale/internal/fault"
	"shale/internal/textfile"
)

// Delete removes a chat, with all its versions, and the attachments that no other chat has.
func (s *Store) Delete(id string) error {
	if _, err := s.path(id); err != nil {
		return err
	}
	return s.delete(func(name string) bool { return name == id+ending || unfinished(name, id+ending+".") })
}

// DeleteAll removes every chat and attachment, also the chats that cannot be opened.
func (s *Store) DeleteAll() error {
	return s.delete(func(name string) bool { return isChat(name) || unfinished(name, "") })
}

func (s *Store) delete(doomed func(name string) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := removeFiles(s.dir, doomed); err != nil {
		return fault.New(fault.Runtime, "A chat could not be deleted: %w.", err).Fix("Check the permissions of %s.", s.dir)
	}
	return s.prune()
}

// unfinished reports whether a file is what a write left behind when it was killed, of a name that begins so.
func unfinished(name, beginning string) bool {
	return strings.HasPrefix(name, "."+beginning) && strings.HasSuffix(name, ".tmp")
}

// prune removes the contents that no chat names.
func (s *Store) prune() error {
	named, err := s.namedContents()
	if err == nil {
		doomed := func(name string) bool { return isDigest(name) && !named[name] || unfinished(name, "") }
		err = errors.Join(removeFiles(filepath.Join(s.dir, picturesFolder), doomed), removeFiles(filepath.Join(s.dir, filesFolder), doomed))
	}
	if err != nil {
		return fault.New(fault.Runtime, "Attachments that no chat has any more may still be on the disk: %w.", err).
			Fix("Check the permissions of %s. The next deletion tries again.", s.dir)
	}
	return nil
}

// namedContents searches the files' text, so a chat that is damaged or of a later version keeps its own and no others.
func (s *Store) namedContents() (map[string]bool, error) {
	names, err := fileNames(s.dir)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, name := range names {
		if !isChat(name) {
			continue
		}
		data, err := atomicfile.ReadFile(filepath.Join(s.dir, name))
		if err != nil {
			return nil, err
		}
		for quoted := range strings.SplitSeq(textfile.Decode(data), `"`) {
			if isDigest(quoted) {
				named[strings.Clone(quoted)] = true
			}
		}
	}
	return named, nil
}

// fileNames takes a folder that is not there as empty.
func fileNames(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func removeFiles(dir string, doomed func(name string) bool) error {
	names, err := fileNames(dir)
	for _, name := range names {
		if doomed(name) {
			err = errors.Join(err, atomicfile.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}
