package installer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shale/fault"
)

// download brings a set of files into a folder. A file is NAME.part until it is whole and checked.
type download struct {
	store   *Store
	name    string // for messages
	dir     string
	baseURL string
	commit  string // identifies the contents of files that have no SHA-256
	files   []file
	remedy  string // for a network failure
	meter   meter
}

// downloadRecord says what the files in a download's folder are, so that a later run knows which it can keep.
type downloadRecord struct {
	Version int    `json:"version"`
	Commit  string `json:"commit"`
	Files   []file `json:"files"`
}

const partSuffix = ".part"

// prepare creates the folder and drops what an earlier run left of files that have since changed.
func (d *download) prepare() error {
	if err := os.MkdirAll(d.dir, 0o755); err != nil {
		return diskFault(err)
	}
	recordPath := filepath.Join(d.dir, "download.json")
	old, _, err := readRecord[downloadRecord](recordPath)
	if err != nil {
		return err
	}
	for _, f := range slices.Concat(old.Files, d.files) {
		if slices.Contains(old.Files, f) && slices.Contains(d.files, f) && (f.SHA256 != "" || old.Commit == d.commit) {
			continue
		}
		for _, stale := range []string{f.in(d.dir), f.in(d.dir) + partSuffix} {
			if err := os.Remove(stale); err != nil && !errors.Is(err, os.ErrNotExist) {
				return diskFault(err)
			}
		}
	}
	return writeRecord(recordPath, downloadRecord{formatVersion, d.commit, d.files})
}

// all gets the files that are not there yet, if the disk has room for them and spareBytes more.
func (d *download) all(ctx context.Context, spareBytes int64) error {
	for _, f := range d.files {
		spareBytes += f.Bytes - min(f.Bytes, max(0, sizeOf(f.in(d.dir)), sizeOf(f.in(d.dir)+partSuffix)))
	}
	if err := d.store.needSpace(d.dir, d.name, spareBytes); err != nil {
		return err
	}
	var before int64
	for _, f := range d.files {
		if err := d.one(ctx, f, before); err != nil {
			return err
		}
		before += f.Bytes
	}
	d.meter.show("Downloading "+d.name, before, before)
	return nil
}

// one gets f, which follows beforeBytes of other files in the progress shown.
func (d *download) one(ctx context.Context, f file, beforeBytes int64) error {
	final := f.in(d.dir)
	if sizeOf(final) == f.Bytes {
		return nil
	}
	// A second round mends a part that was damaged on disk or on the way.
	for range 2 {
		sound, err := d.fill(ctx, f, beforeBytes)
		if err != nil {
			return err
		}
		if sound {
			return publish(final+partSuffix, final)
		}
		if err := os.Remove(final + partSuffix); err != nil {
			return diskFault(err)
		}
	}
	return fault.New(fault.Damaged, "%s arrived damaged twice: its SHA-256 is not the published one.", path.Base(f.Path)).
		Fix("Try again later, or without your proxy or mirror.")
}

// fill completes the part file and reports whether it has the right contents.
func (d *download) fill(ctx context.Context, f file, beforeBytes int64) (sound bool, err error) {
	part, err := os.OpenFile(f.in(d.dir)+partSuffix, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return false, diskFault(err)
	}
	defer part.Close() // publish syncs the file, and reports what failed to reach the disk

	digest, total := sha256.New(), totalBytes(d.files)
	var have int64
	count := func(step string) io.Writer {
		return writerFunc(func(p []byte) (int, error) {
			digest.Write(p)
			have += int64(len(p))
			d.meter.show(step+d.name, beforeBytes+have, total)
			return len(p), ctx.Err()
		})
	}
	if _, err := io.Copy(count("Checking "), io.LimitReader(part, max(0, sizeOf(part.Name())))); err != nil {
		return false, cancelledOr(ctx, diskFault(err))
	}
	if have < f.Bytes {
		d.meter.show("Downloading "+d.name, beforeBytes+have, total)
		out := io.MultiWriter(onDisk(part), count("Downloading "))
		address := d.baseURL + "/" + escapePath(f.Path)
		err = d.store.retry(ctx, func() (bool, error) {
			from := have
			err := d.store.get(ctx, address, from, func(resp *http.Response) error { return copyRest(out, resp, from, f.Bytes) })
			return have > from, err
		})
		if err != nil {
			return false, networkFault(ctx, err, path.Base(f.Path), address, d.remedyFor(err))
		}
	}
	return have == f.Bytes && (f.SHA256 == "" || hex.EncodeToString(digest.Sum(nil)) == f.SHA256), nil
}

func (d *download) remedyFor(err error) string {
	if d.commit != "" && (errors.Is(err, statusError(http.StatusUnauthorized)) || errors.Is(err, statusError(http.StatusForbidden))) {
		return gatedRemedy
	}
	return d.remedy
}

// copyRest writes a file of sizeBytes from fromByte on. A server may ignore the range, or start before it.
func copyRest(out io.Writer, resp *http.Response, fromByte, sizeBytes int64) error {
	first, last, size := int64(0), int64(0), resp.ContentLength
	if resp.StatusCode == http.StatusPartialContent {
		given := resp.Header.Get("Content-Range")
		if _, err := fmt.Sscanf(given, "bytes %d-%d/%d", &first, &last, &size); err != nil || first < 0 || first > fromByte {
			return fmt.Errorf("the server sent the range %q when asked for byte %d onward", given, fromByte)
		}
	}
	if size >= 0 && size != sizeBytes {
		return fmt.Errorf("the server offers %d bytes where the file has %d", size, sizeBytes)
	}
	_, err := io.CopyN(io.Discard, resp.Body, fromByte-first)
	if err == nil {
		_, err = io.CopyN(out, resp.Body, sizeBytes-fromByte)
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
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
