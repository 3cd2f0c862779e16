package installer

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
)

// leastSharedBytes keeps small files from costing a search.
const leastSharedBytes = 64 << 10

// twins maps the SHA-256 of each large file that a finished download has left in the store to its path.
func (s *Store) twins() map[string]string {
	paths := map[string]string{}
	for _, dir := range s.modelDirs() {
		for _, sub := range []string{"", encoderFolder, headFolder} {
			at := filepath.Join(dir, sub)
			record, _, _ := readRecord[downloadRecord](filepath.Join(at, downloadRecordName))
			for _, f := range record.Files {
				if f.SHA256 != "" && f.Bytes >= leastSharedBytes && sizeOf(f.in(at)) == f.Bytes {
					paths[f.SHA256] = f.in(at)
				}
			}
		}
	}
	return paths
}

// unshared returns the files that no other model has.
func unshared(files []file, twins map[string]string) []file {
	return filter(files, func(f file) bool { return sizeOf(twins[f.SHA256]) != f.Bytes })
}

// adopt takes a file from another model that has it, if that copy is sound. A hard link takes no more room, and outlives
// the other model. It gets its final name at once, since Windows renames no link to a file that is loaded.
func (d *download) adopt(ctx context.Context, f file, twin string) error {
	final := f.in(d.dir)
	if sizeOf(twin) != f.Bytes || sizeOf(final) == f.Bytes {
		return nil
	}
	if sum, _ := hashFile(twin, d.meter.counter(ctx, "Checking "+d.name, 0, f.Bytes)); sum != f.SHA256 {
		return ctx.Err()
	}
	if err := cmp.Or(removeFiles(final), removePart(final)); err != nil || d.store.link(twin, final) == nil {
		return err
	}
	// exFAT has no links, and none reaches another disk.
	if err := d.store.needSpace(d.dir, d.name, f.Bytes); err != nil {
		return err
	}
	in, err := os.Open(twin)
	if err != nil {
		return readFault(err)
	}
	defer in.Close()
	out, err := os.Create(final + partSuffix)
	if err != nil {
		return diskFault(err)
	}
	defer out.Close() // the part is hashed and synced before it counts
	_, err = io.Copy(io.MultiWriter(out, d.meter.counter(ctx, "Copying a part of "+d.name, 0, f.Bytes)), in)
	return cancelledOr(ctx, diskFault(err))
}
