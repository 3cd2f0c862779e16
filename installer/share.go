package installer

import (
	"path/filepath"

	"shale/installer/download"
	"shale/installer/internal/disk"
)

// leastSharedBytes keeps small files from costing a search.
const leastSharedBytes = 64 << 10

// twins maps the SHA-256 of each large file that a finished download has left in the store to its path.
func (s *Store) twins() map[string]string {
	paths := map[string]string{}
	for _, dir := range s.modelDirs() {
		for _, sub := range []string{"", encoderFolder, headFolder} {
			at := filepath.Join(dir, sub)
			record, _, _ := disk.ReadRecord[download.Record](filepath.Join(at, download.RecordName))
			for _, f := range record.Files {
				if f.SHA256 != "" && f.Bytes >= leastSharedBytes && disk.SizeOf(f.In(at)) == f.Bytes {
					paths[f.SHA256] = f.In(at)
				}
			}
		}
	}
	return paths
}
