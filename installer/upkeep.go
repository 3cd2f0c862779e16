package installer

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"shale/installer/download"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// SameModel reports whether two names differ only in spelling: in case or quotes, or as two paths to one file.
func SameModel(a, b string) bool {
	if a, b = disk.Tidy(a), disk.Tidy(b); a == "" || b == "" || a == b {
		return a == b
	}
	if !filepath.IsAbs(a) && strings.EqualFold(a, b) {
		return true
	}
	first, errA := os.Stat(disk.Absolute(a))
	second, errB := os.Stat(disk.Absolute(b))
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// StoredID gives the id under which Models lists the download or conversion that a name means, or "" if there is none.
func (s *Store) StoredID(name string) string {
	src, _ := s.stored(name)
	return src.ID
}

// stored finds a model that has a folder in the store, without the network. A repository's name will do if only one
// of its models is there.
func (s *Store) stored(id string) (source, bool) {
	id = disk.Tidy(id)
	all := slices.DeleteFunc(s.sources(), func(src source) bool { return !isModelDir(s.modelDir(src)) })
	for _, src := range all {
		if src.Repo != "" && strings.EqualFold(src.ID, id) || id != "" && src.ID == disk.Absolute(id) {
			return src, true
		}
	}
	r, ok := parseHubRef(id)
	if !ok || r.Path != "" && !r.NamesGGUF() || disk.Exists(disk.Absolute(id)) {
		return source{}, false
	}
	named, isKnown := s.known(r)
	all = slices.DeleteFunc(all, func(src source) bool {
		if r.NamesGGUF() {
			return !isKnown || src.ID != named.ID
		}
		return !strings.EqualFold(src.Repo, r.Repo) || src.Revision != r.Revision
	})
	if len(all) != 1 {
		return source{}, false
	}
	return all[0], true
}

func notStored(id string) error {
	return fault.New(fault.NotFound, "%s is not among the downloaded models.", id).Fix("`shale models` lists them.")
}

// Verify reads a model's files and compares them with their SHA-256. It returns how many had one to compare with: a
// file of the user's has one only if it is a catalog model's. A damaged download is removed, so that the next Install
// gets that file again; the user's files are only read.
func (s *Store) Verify(ctx context.Context, id string, t *download.Tracker) (checked int, err error) {
	src, ok := s.stored(id)
	if !ok {
		return s.verifyOwn(ctx, id, t)
	}
	dir := s.modelDir(src)
	l, err := disk.Lock(ctx, dir, t.Begin)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	m, ok, err := disk.ReadRecord[manifest](filepath.Join(dir, manifestName))
	if err != nil {
		return 0, err
	}
	if !ok {
		return 0, fault.New(fault.NotFound, "The download of %s is not finished.", src.ID).Fix("Load the model to finish it.")
	}
	files := download.Placed(dir, m.files())
	for folder, c := range map[string]*companion{encoderFolder: src.Encoder, headFolder: src.Head} {
		if c != nil && disk.Exists(c.Files[0].In(filepath.Join(dir, folder))) {
			files = append(files, download.Placed(filepath.Join(dir, folder), c.Files)...)
		}
	}
	checked, damaged, err := compare(ctx, src.ID, files, t)
	if err != nil || len(damaged) == 0 {
		return checked, err
	}
	if err := disk.RemoveFiles(damaged...); err != nil {
		return checked, fault.New(fault.Damaged, "%s is damaged, and cannot be removed (%w).", damaged[0], err).Fix("Unload the model and verify it again.")
	}
	return checked, fault.New(fault.Damaged, "Damaged or missing, and now removed: %s.", strings.Join(damaged, ", ")).
		Fix("Load %s, and Shale gets what is missing again.", src.ID)
}

func (s *Store) verifyOwn(ctx context.Context, id string, t *download.Tracker) (int, error) {
	if !disk.Exists(TypedPath(id)) {
		return 0, notStored(id)
	}
	at, err := s.locatePath(TypedPath(id))
	if err != nil {
		return 0, err
	}
	e, ok := s.config().Catalog.byFile(at.own.Path)
	if !ok {
		return 0, nil
	}
	checked, damaged, err := compare(ctx, e.ID, download.Placed(filepath.Dir(at.own.Path), e.Files), t)
	if err == nil && len(damaged) > 0 {
		err = fault.New(fault.Damaged, "Not as published: %s.", strings.Join(damaged, ", ")).Fix("Download it again, or load %s.", e.ID)
	}
	return checked, err
}

func compare(ctx context.Context, name string, files []download.File, t *download.Tracker) (checked int, damaged []string, err error) {
	m := download.Meter{To: t}
	var done int64
	for _, f := range files {
		if disk.SizeOf(f.Path) != f.Bytes {
			damaged = append(damaged, f.Path)
		} else if f.SHA256 != "" {
			sum, err := download.HashFile(f.Path, m.Counter(ctx, "Checking "+name, done, download.TotalBytes(files)))
			if err != nil {
				return 0, nil, disk.CancelledOr(ctx, err)
			}
			if checked++; sum != f.SHA256 {
				damaged = append(damaged, f.Path)
			}
		}
		done += f.Bytes
	}
	return checked, damaged, nil
}

// Delete removes a downloaded or converted model, or an unfinished download. It removes only files that the store has
// written; one that another model shares stays under that model's name.
func (s *Store) Delete(id string) error {
	src, ok := s.stored(id)
	switch {
	case !ok && disk.Exists(TypedPath(id)):
		return fault.New(fault.Invalid, "%s is your own file or another app's, which Shale does not delete.", id).
			Fix("Delete it in that app or in your file manager if you mean to.")
	case !ok:
		return notStored(id)
	}
	dir := s.modelDir(src)
	l := flock.New(dir + ".lock")
	if free, err := disk.TryLock(l); err != nil {
		return disk.Fault(err)
	} else if !free {
		return fault.New(fault.Busy, "%s is being downloaded or checked.", src.ID).Fix("Stop that first.")
	}
	defer disk.RemoveLock(l)
	m, _, err := disk.ReadRecord[manifest](filepath.Join(dir, manifestName))
	if err != nil {
		return err
	}
	if err := emptyModelDir(dir, m); err != nil {
		return fault.New(fault.Busy, "%s cannot be deleted: %w", src.ID, err).Fix("Close the programs that use it, and try again.")
	}
	return nil
}

// emptyModelDir removes the records last, so that what a failure leaves is still listed.
func emptyModelDir(dir string, m manifest) error {
	for _, sub := range []string{encoderFolder, headFolder, sourceFolder, workFolder} {
		if err := os.RemoveAll(filepath.Join(dir, sub)); err != nil {
			return err
		}
	}
	record, _, _ := disk.ReadRecord[download.Record](filepath.Join(dir, download.RecordName))
	for _, f := range append(m.files(), record.Files...) {
		if err := cmp.Or(disk.RemoveFiles(f.In(dir)), download.RemovePart(f.In(dir))); err != nil {
			return err
		}
	}
	err := disk.RemoveFiles(filepath.Join(dir, download.RecordName), filepath.Join(dir, manifestName), filepath.Join(dir, sourceName))
	_ = os.Remove(dir) // it stays if the user has put something in it
	return err
}
