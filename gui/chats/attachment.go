package chats

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"
	"sync/atomic"

	"shale/engine/document"
	"shale/internal/atomicfile"
	"shale/internal/fault"
)

// The folders that hold contents by their digests, once for all chats.
const (
	picturesFolder = "pictures"
	filesFolder    = "files"
)

// Picture is an image file that comes with a message.
type Picture struct {
	SHA256  string `json:"sha256"` // of the file, and its name in the store
	Name    string `json:"name"`   // what the user's file was called
	unsaved *unsaved
}

// File is what a model gets of a text file, a PDF or a long paste.
type File struct {
	SHA256  string    `json:"sha256"` // of its text, and its name in the store
	Name    string    `json:"name"`
	Bytes   int       `json:"bytes"` // of its text
	Pasted  bool      `json:"pasted,omitempty"`
	Pages   int       `json:"pages,omitempty"`
	Scanned int       `json:"scanned,omitempty"` // pages without text
	Scans   []Picture `json:"scans,omitempty"`   // the first of those
	unsaved *unsaved
}

// unsaved holds a content until it is on the disk. All copies of its Picture or File share it, so that frees the memory.
type unsaved = atomic.Pointer[[]byte]

// content is a Picture or a File, as the store sees both.
type content struct {
	folder, digest string
	unsaved        *unsaved
}

func (p Picture) content() content { return content{picturesFolder, p.SHA256, p.unsaved} }
func (f File) content() content    { return content{filesFolder, f.SHA256, f.unsaved} }

// NewPicture returns a picture that the next Save of its chat will store.
func NewPicture(name string, data []byte) Picture {
	p := Picture{SHA256: digest(data), Name: name, unsaved: &unsaved{}}
	p.unsaved.Store(&data)
	return p
}

// NewFile returns a file that the next Save of its chat will store.
func NewFile(name string, read document.Document) File {
	text := []byte(read.Text)
	f := File{SHA256: digest(text), Name: name, Bytes: len(text), Pages: read.Pages, Scanned: read.Scanned, unsaved: &unsaved{}}
	f.unsaved.Store(&text)
	for _, scan := range read.Scans {
		f.Scans = append(f.Scans, NewPicture(name, scan))
	}
	return f
}

// IsScan reports whether the file is only pictures of its pages.
func (f File) IsScan() bool { return f.Bytes == 0 && f.Scanned > 0 }

// Key is the same for two files only if a model gets the same of them.
func (f File) Key() string {
	key := f.SHA256
	for _, scan := range f.Scans {
		key += scan.SHA256
	}
	return key + f.Name
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func isDigest(name string) bool {
	return len(name) == 2*sha256.Size && strings.Trim(name, "0123456789abcdef") == ""
}

// ReadPicture returns a picture's file.
func (s *Store) ReadPicture(p Picture) ([]byte, error) { return s.read(p.content(), p.Name) }

// ReadFile returns a file's text.
func (s *Store) ReadFile(f File) (string, error) {
	text, err := s.read(f.content(), f.Name)
	return string(text), err
}

func (s *Store) read(c content, name string) ([]byte, error) {
	if data := c.inMemory(); data != nil {
		return *data, nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if data, ok := s.readStored(c); ok {
		return data, nil
	}
	return nil, fault.New(fault.Damaged, "Shale's copy of %q is missing from %s, or damaged.", name, filepath.Join(s.dir, c.folder)).
		Fix("Edit its message, and remove it or add it again.")
}

func (c content) inMemory() *[]byte {
	if c.unsaved == nil {
		return nil
	}
	return c.unsaved.Load()
}

func (s *Store) readStored(c content) (data []byte, ok bool) {
	if !isDigest(c.digest) {
		return nil, false
	}
	data, err := atomicfile.ReadFile(filepath.Join(s.dir, c.folder, c.digest))
	return data, err == nil && digest(data) == c.digest
}

func (s *Store) writeContent(c content) error {
	data := c.inMemory()
	if data == nil {
		return nil
	}
	if _, there := s.readStored(c); there {
		return nil
	}
	return atomicfile.Write(filepath.Join(s.dir, c.folder, c.digest), *data, 0o600)
}

// contents lists those of every version, of the draft and of the edit.
func (c Chat) contents() (all []content) {
	for _, m := range c.messages() {
		for _, picture := range m.Pictures {
			all = append(all, picture.content())
		}
		for _, file := range m.Files {
			all = append(all, file.content())
			for _, scan := range file.Scans {
				all = append(all, scan.content())
			}
		}
	}
	return all
}

func (c Chat) messages() []Message {
	messages := []Message{c.Draft}
	if c.Edit != nil {
		messages = append(messages, c.Edit.Message)
	}
	for _, turn := range everyTurn(c.Turns) {
		messages = append(messages, turn.Message)
	}
	return messages
}
