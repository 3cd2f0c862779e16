package installer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"shale/internal/fault"
)

// SameModel reports whether two names differ only in spelling: in case or quotes, or as two paths to one file.
func SameModel(a, b string) bool {
	if a, b = tidy(a), tidy(b); a == "" || b == "" || a == b {
		return a == b
	}
	if !filepath.IsAbs(a) && strings.EqualFold(a, b) {
		return true
	}
	first, errA := os.Stat(absolute(a))
	second, errB := os.Stat(absolute(b))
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
	id = tidy(id)
	all := slices.DeleteFunc(s.sources(), func(src source) bool { return !isModelDir(s.modelDir(src)) })
	for _, src := range all {
		if src.Repo != "" && strings.EqualFold(src.ID, id) || id != "" && src.ID == absolute(id) {
			return src, true
		}
	}
	r, ok := parseHubName(id)
	if address, err := parseHubAddress(id); err == nil {
		r, ok = address, true
	}
	if !ok || r.path != "" && !r.namesGGUF() || exists(absolute(id)) {
		return source{}, false
	}
	named, isKnown := s.known(r)
	all = slices.DeleteFunc(all, func(src source) bool {
		if r.namesGGUF() {
			return !isKnown || src.ID != named.ID
		}
		return !strings.EqualFold(src.Repo, r.repo) || src.Revision != r.revision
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
// file of the user's has one only if it is a catalog model's. A damaged download is removed, so that the next Fetch
// gets that file again; the user's files are only read.
func (s *Store) Verify(ctx context.Context, id string, p Progress) (checked int, err error) {
	src, ok := s.stored(id)
	if !ok {
		return s.verifyOwn(ctx, id, p)
	}
	dir := s.modelDir(src)
	l, err := lock(ctx, dir, p)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	m, ok, err := readRecord[manifest](filepath.Join(dir, manifestName))
	if err != nil {
		return 0, err
	}
	if !ok {
		return 0, fault.New(fault.NotFound, "The download of %s is not finished.", src.ID).Fix("Load the model to finish it.")
	}
	files := placed(dir, m.files())
	for folder, c := range map[string]*companion{encoderFolder: src.Encoder, headFolder: src.Head} {
		if c != nil && exists(c.Files[0].in(filepath.Join(dir, folder))) {
			files = append(files, placed(filepath.Join(dir, folder), c.Files)...)
		}
	}
	checked, damaged, err := compare(ctx, src.ID, files, p)
	if err != nil || len(damaged) == 0 {
		return checked, err
	}
	if err := removeFiles(damaged...); err != nil {
		return checked, fault.New(fault.Damaged, "%s is damaged, and cannot be removed (%w).", damaged[0], err).Fix("Unload the model and verify it again.")
	}
	return checked, fault.New(fault.Damaged, "Damaged or missing, and now removed: %s.", strings.Join(damaged, ", ")).
		Fix("Load %s, and Shale gets what is missing again.", src.ID)
}

func (s *Store) verifyOwn(ctx context.Context, id string, p Progress) (int, error) {
	if !exists(TypedPath(id)) {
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
	checked, damaged, err := compare(ctx, e.ID, placed(filepath.Dir(at.own.Path), e.Files), p)
	if err == nil && len(damaged) > 0 {
		err = fault.New(fault.Damaged, "Not as published: %s.", strings.Join(damaged, ", ")).Fix("Download it again, or load %s.", e.ID)
	}
	return checked, err
}

// placed gives files their paths on the disk.
func placed(dir string, files []file) (all []file) {
	for _, f := range files {
		f.Path = f.in(dir)
		all = append(all, f)
	}
	return all
}

func compare(ctx context.Context, name string, files []file, p Progress) (checked int, damaged []string, err error) {
	m := meter{to: p}
	var done int64
	for _, f := range files {
		if sizeOf(f.Path) != f.Bytes {
			damaged = append(damaged, f.Path)
		} else if f.SHA256 != "" {
			sum, err := hashFile(f.Path, m.counter(ctx, "Checking "+name, done, totalBytes(files)))
			if err != nil {
				return 0, nil, cancelledOr(ctx, err)
			}
			if checked++; sum != f.SHA256 {
				damaged = append(damaged, f.Path)
			}
		}
		done += f.Bytes
	}
	return checked, damaged, nil
}

func hashFile(path string, count io.Writer) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", readFault(err)
	}
	defer f.Close()
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(digest, count), f); err != nil {
		return "", readFault(err)
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// Delete removes a downloaded or converted model, or an unfinished download. It removes only files that the store has
// written; one that another model shares stays under that model's name.
func (s *Store) Delete(id string) error {
	src, ok := s.stored(id)
	switch {
	case !ok && exists(TypedPath(id)):
		return fault.New(fault.Invalid, "%s is your own file, which Shale does not delete.", id).Fix("Delete it in your file manager if you mean to.")
	case !ok:
		return notStored(id)
	}
	dir := s.modelDir(src)
	l := flock.New(dir + ".lock")
	if free, err := tryLock(l); err != nil {
		return diskFault(err)
	} else if !free {
		return fault.New(fault.Busy, "%s is being downloaded or checked.", src.ID).Fix("Stop that first.")
	}
	defer removeLock(l)
	m, _, err := readRecord[manifest](filepath.Join(dir, manifestName))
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
	record, _, _ := readRecord[downloadRecord](filepath.Join(dir, downloadRecordName))
	for _, f := range append(m.files(), record.Files...) {
		if err := removeFiles(f.in(dir), f.in(dir)+partSuffix, f.in(dir)+gapsSuffix); err != nil {
			return err
		}
	}
	err := removeFiles(filepath.Join(dir, downloadRecordName), filepath.Join(dir, manifestName), filepath.Join(dir, sourceName))
	_ = os.Remove(dir) // it stays if the user has put something in it
	return err
}
