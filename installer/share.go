package installer

import (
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

// linkTwins gives each file that another model has already a second name, as a whole part. It is then checked like any
// download, takes no more room, and outlives the other model. It returns the files that this disk cannot link.
func (d *download) linkTwins() (unlinked map[file]string, err error) {
	unlinked = map[file]string{}
	twins := d.store.twins()
	for _, f := range d.files {
		final := f.in(d.dir)
		if sizeOf(twins[f.SHA256]) != f.Bytes || sizeOf(final) == f.Bytes {
			continue
		}
		if err := removeFiles(final + ".link"); err != nil {
			return nil, err
		}
		if d.store.link(twins[f.SHA256], final+".link") != nil {
			unlinked[f] = twins[f.SHA256]
			continue
		}
		// With the old record of gaps, the download would write into the other model's file.
		if err := removePart(final); err != nil {
			return nil, err
		}
		if err := os.Rename(final+".link", final+partSuffix); err != nil {
			return nil, diskFault(err)
		}
	}
	return unlinked, nil
}

// copyTwin is for exFAT, and for models on different disks.
func (d *download) copyTwin(ctx context.Context, f file, twin string) error {
	in, err := os.Open(twin)
	if err != nil {
		return nil //nolint:nilerr // it has just been deleted, and will be downloaded
	}
	defer in.Close()
	if err := removePart(f.in(d.dir)); err != nil {
		return err
	}
	out, err := os.Create(f.in(d.dir) + partSuffix)
	if err != nil {
		return diskFault(err)
	}
	defer out.Close() // the part is hashed and synced before it counts
	_, err = io.Copy(io.MultiWriter(out, d.meter.counter(ctx, "Copying a part of "+d.name, 0, f.Bytes)), in)
	return cancelledOr(ctx, diskFault(err))
}
