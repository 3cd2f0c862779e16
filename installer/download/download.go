package installer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shale/internal/fault"
)

// download brings a set of files into a folder.
type download struct {
	store   *Store
	name    string // for messages
	dir     string
	baseURL string
	commit  string // identifies the contents of files that have no SHA-256
	files   []file
	remedy  string // for a network failure
	meter   meter

	line      *line
	doneBytes int64 // of the files before the one under way
}

// newDownload makes a download the store's.
func (s *Store) newDownload(d download) *download {
	d.store, d.line = s, &line{store: s}
	return &d
}

// downloadRecord says what the files in a download's folder are, so that a later run knows which it can keep.
type downloadRecord struct {
	Version int    `json:"version"`
	Commit  string `json:"commit"`
	Files   []file `json:"files"`
}

const downloadRecordName = "download.json"

// prepare creates the folder and drops what an earlier run left of files that have since changed.
func (d *download) prepare() error {
	if err := os.MkdirAll(d.dir, 0o755); err != nil {
		return diskFault(err)
	}
	recordPath := filepath.Join(d.dir, downloadRecordName)
	old, _, err := readRecord[downloadRecord](recordPath)
	if err != nil {
		return err
	}
	for _, f := range slices.Concat(old.Files, d.files) {
		if slices.Contains(old.Files, f) && slices.Contains(d.files, f) && (f.SHA256 != "" || old.Commit == d.commit) {
			continue
		}
		if err := cmp.Or(removeFiles(f.in(d.dir)), removePart(f.in(d.dir))); err != nil {
			return err
		}
	}
	return writeRecord(recordPath, downloadRecord{formatVersion, d.commit, d.files})
}

// all gets the files that are not there yet, if the disk has room for them and spareBytes more.
func (d *download) all(ctx context.Context, spareBytes int64) error {
	twins := d.store.twins()
	if err := d.store.needSpace(d.dir, d.name, spareBytes+missingBytes(d.dir, unshared(d.files, twins))); err != nil {
		return err
	}
	for _, f := range d.files {
		if err := d.adopt(ctx, f, twins[f.SHA256]); err != nil {
			return err
		}
	}
	if err := d.store.needSpace(d.dir, d.name, spareBytes+missingBytes(d.dir, d.files)); err != nil {
		return err
	}
	defer d.store.valve.end()
	for _, f := range d.files {
		if err := d.one(ctx, f); err != nil {
			return err
		}
		d.doneBytes += f.Bytes
	}
	d.meter.show("Downloading "+d.name, d.doneBytes, d.doneBytes)
	return nil
}

func (d *download) one(ctx context.Context, f file) error {
	final := f.in(d.dir)
	if sizeOf(final) == f.Bytes {
		return nil
	}
	// A second round mends a part that was damaged on disk or on the way. It asks for no ranges, in case those are at fault.
	for _, pieceBytes := range []int64{d.store.pieceBytes, 0} {
		sound, err := d.fill(ctx, f, pieceBytes)
		if err == nil && sound {
			err = publish(final+partSuffix, final)
		}
		if err == nil {
			err = removePart(final)
		}
		if err != nil || sound {
			return err
		}
	}
	return fault.New(fault.Damaged, "%s arrived damaged twice: its SHA-256 is not the published one.", path.Base(f.Path)).
		Fix("Try again later, or without your proxy or mirror.")
}

func (d *download) remedyFor(err error) string {
	if d.commit != "" && (errors.Is(err, statusError(http.StatusUnauthorized)) || errors.Is(err, statusError(http.StatusForbidden))) {
		return gatedRemedy
	}
	return d.remedy
}

func escapePath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}

func cancelledOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

type writerFunc func(p []byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

// onDisk marks w's failures as the disk's, so that a copy tells them from those of its source.
func onDisk(w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		n, err := w.Write(p)
		return n, diskFault(err)
	})
}

// meter thins out progress to ten reports a second, and always passes on the start and the end of a step.
type meter struct {
	to   Progress
	step string
	done int64
	last time.Time
}

func (m *meter) show(step string, doneBytes, totalBytes int64) {
	if step != m.step || doneBytes != m.done && (doneBytes == totalBytes || time.Since(m.last) >= 100*time.Millisecond) {
		m.step, m.done, m.last = step, doneBytes, time.Now()
		m.to.report(step, doneBytes, totalBytes)
	}
}

// counter shows the bytes that are written to it as a step's progress, and fails once ctx has ended.
func (m *meter) counter(ctx context.Context, step string, doneBytes, totalBytes int64) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		doneBytes += int64(len(p))
		m.show(step, doneBytes, totalBytes)
		return len(p), ctx.Err()
	})
}
