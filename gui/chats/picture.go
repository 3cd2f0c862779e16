package chats

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"shale/internal/atomicfile"
	"shale/internal/fault"
)

const picturesFolder = "pictures"

// Picture is an image file that was sent with a message.
type Picture struct {
	SHA256 string `json:"sha256"` // of the file, and its name in the store
	Name   string `json:"name"`   // what the user's file was called
	// Data is the file, until it has been saved. Store.ReadPicture gives it either way.
	Data []byte `json:"-"`
}

// NewPicture returns a picture that the next Save of its chat will store.
func NewPicture(name string, data []byte) Picture {
	return Picture{SHA256: digest(data), Name: name, Data: data}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func isDigest(name string) bool {
	return len(name) == 2*sha256.Size && strings.Trim(name, "0123456789abcdef") == ""
}

// ReadPicture returns a picture's file.
func (s *Store) ReadPicture(p Picture) ([]byte, error) {
	if p.Data != nil {
		return p.Data, nil
	}
	if isDigest(p.SHA256) {
		if data, err := os.ReadFile(filepath.Join(s.dir, picturesFolder, p.SHA256)); err == nil && digest(data) == p.SHA256 {
			return data, nil
		}
	}
	return nil, fault.New(fault.Damaged, "The picture %q is missing from %s, or damaged.", p.Name, filepath.Join(s.dir, picturesFolder)).
		Fix("Edit its message, and remove the picture or add it again.")
}

func (s *Store) writePicture(p Picture) error {
	if p.Data == nil {
		return nil
	}
	name := digest(p.Data)
	if _, err := s.ReadPicture(Picture{SHA256: name}); err == nil {
		return nil
	}
	return atomicfile.Write(filepath.Join(s.dir, picturesFolder, name), p.Data, 0o600)
}

func (c Chat) pictures() (all []Picture) {
	for _, turn := range c.Turns {
		all = append(all, turn.Pictures...)
	}
	if c.Edit != nil {
		all = append(all, c.Edit.Pictures...)
	}
	return all
}
