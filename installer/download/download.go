package download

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

	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// Source is a set of files on a server, and the folder that they go to.
type Source struct {
	Name    string // for messages
	Dir     string
	BaseURL string
	Commit  string // identifies the contents of files that have no SHA-256
	Files   []File
	Twins   map[string]string // by SHA-256, the paths of files that are on the disk already

	Remedy       string // for a network failure
	DeniedRemedy string // for a server that wants a sign-in, if that is another
}

// Download brings a Source's files into its folder.
type Download struct {
	Source
	client  *Client
	tracker *Tracker
	meter   Meter

	line      *line
	doneBytes int64 // of the files before the one under way
}

// Record says what the files in a download's folder are, so that a later run knows which it can keep.
type Record struct {
	Commit string `json:"commit"`
	Files  []File `json:"files"`
}

// RecordName is the name of a Record's file.
const RecordName = "download.json"

// Prepare begins a download, and asks the server for nothing yet. The caller holds the lock that covers the folder.
func (c *Client) Prepare(src Source, t *Tracker) (*Download, error) {
	if t == nil {
		t = NewTracker(nil)
	}
	d := &Download{Source: src, client: c, tracker: t, meter: Meter{To: t}, line: &line{tracker: t, tries: c.Tries}}
	return d, d.prepare()
}

// prepare creates the folder and drops what an earlier run left of files that have since changed.
func (d *Download) prepare() error {
	if err := os.MkdirAll(d.Dir, 0o755); err != nil {
		return disk.Fault(err)
	}
	recordPath := filepath.Join(d.Dir, RecordName)
	old, _, err := disk.ReadRecord[Record](recordPath)
	if err != nil {
		return err
	}
	for _, f := range slices.Concat(old.Files, d.Files) {
		if slices.Contains(old.Files, f) && slices.Contains(d.Files, f) && (f.SHA256 != "" || old.Commit == d.Commit) {
			continue
		}
		if err := cmp.Or(disk.RemoveFiles(f.In(d.Dir)), RemovePart(f.In(d.Dir))); err != nil {
			return err
		}
	}
	return disk.WriteRecord(recordPath, Record{d.Commit, d.Files})
}

// All gets the files that are not there yet, if the disk has room for them and spareBytes more.
func (d *Download) All(ctx context.Context, spareBytes int64) error {
	if err := d.client.NeedSpace(d.Dir, d.Name, spareBytes+MissingBytes(d.Dir, Unshared(d.Files, d.Twins))); err != nil {
		return err
	}
	for _, f := range d.Files {
		if err := d.adopt(ctx, f, d.Twins[f.SHA256]); err != nil {
			return err
		}
	}
	if err := d.client.NeedSpace(d.Dir, d.Name, spareBytes+MissingBytes(d.Dir, d.Files)); err != nil {
		return err
	}
	defer d.tracker.end()
	for _, f := range d.Files {
		if err := d.one(ctx, f); err != nil {
			return err
		}
		d.doneBytes += f.Bytes
	}
	d.meter.Show("Downloading "+d.Name, d.doneBytes, d.doneBytes)
	return nil
}

// One gets a single file ahead of the others.
func (d *Download) One(ctx context.Context, f File) error {
	defer d.tracker.end()
	return d.one(ctx, f)
}

func (d *Download) one(ctx context.Context, f File) error {
	final := f.In(d.Dir)
	if disk.SizeOf(final) == f.Bytes {
		return nil
	}
	// A second round mends a part that was damaged on disk or on the way. It asks for no ranges, in case those are at fault.
	for _, pieceBytes := range []int64{d.client.PieceBytes, 0} {
		sound, err := d.fill(ctx, f, pieceBytes)
		if err == nil && sound {
			err = disk.Publish(final+partSuffix, final)
		}
		if err == nil {
			err = RemovePart(final)
		}
		if err != nil || sound {
			return err
		}
	}
	return fault.New(fault.Damaged, "%s arrived damaged twice: its SHA-256 is not the published one.", path.Base(f.Path)).
		Fix("Try again later, or without your proxy or mirror.")
}

func (d *Download) remedyFor(err error) string {
	if d.DeniedRemedy != "" && (errors.Is(err, statusError(http.StatusUnauthorized)) || errors.Is(err, statusError(http.StatusForbidden))) {
		return d.DeniedRemedy
	}
	return d.Remedy
}

func escapePath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}

// adopt takes a file from another model that has it, if that copy is sound. A hard link takes no more room, and outlives
// the other model. It gets its final name at once, since Windows renames no link to a file that is loaded.
func (d *Download) adopt(ctx context.Context, f File, twin string) error {
	final := f.In(d.Dir)
	if disk.SizeOf(twin) != f.Bytes || disk.SizeOf(final) == f.Bytes {
		return nil
	}
	if sum, _ := HashFile(twin, d.meter.Counter(ctx, "Checking "+d.Name, 0, f.Bytes)); sum != f.SHA256 {
		return ctx.Err()
	}
	if err := cmp.Or(disk.RemoveFiles(final), RemovePart(final)); err != nil || d.client.Link(twin, final) == nil {
		return err
	}
	// exFAT has no links, and none reaches another disk.
	if err := d.client.NeedSpace(d.Dir, d.Name, f.Bytes); err != nil {
		return err
	}
	in, err := os.Open(twin)
	if err != nil {
		return disk.ReadFault(err)
	}
	defer in.Close()
	out, err := os.Create(final + partSuffix)
	if err != nil {
		return disk.Fault(err)
	}
	defer out.Close() // the part is hashed and synced before it counts
	_, err = io.Copy(io.MultiWriter(out, d.meter.Counter(ctx, "Copying a part of "+d.Name, 0, f.Bytes)), in)
	return disk.CancelledOr(ctx, disk.Fault(err))
}
