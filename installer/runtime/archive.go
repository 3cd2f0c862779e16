package runtime

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// packFile matches what a pack keeps of an archive: libraries, SYCL's kernels and licences, but no programs.
var packFile = regexp.MustCompile(`(?i)\.(so(\.\d+)*|dll|spv)$|^licen[cs]e`)

// unpack puts the archive's libraries straight into dir, whichever folder they are in.
func unpack(ctx context.Context, archive string, isZip bool, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return disk.Fault(err)
	}
	defer root.Close()
	if isZip {
		err = unzip(ctx, archive, root)
	} else {
		err = untar(ctx, archive, root)
	}
	if err == nil || disk.IsFault(err) || ctx.Err() != nil {
		return disk.CancelledOr(ctx, err)
	}
	return fault.New(fault.Damaged, "%s cannot be unpacked: %w.", archive, err).Fix("Download it again.")
}

func untar(ctx context.Context, archive string, root *os.Root) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	plain, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	for r := tar.NewReader(plain); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch h.Typeflag {
		case tar.TypeReg:
			err = extract(ctx, root, h.Name, r)
		case tar.TypeSymlink:
			err = link(root, h.Name, h.Linkname)
		case tar.TypeLink:
			err = link(root, h.Name, path.Base(h.Linkname))
		}
		if err != nil {
			return err
		}
	}
}

func unzip(ctx context.Context, archive string, root *os.Root) error {
	z, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer z.Close()
	for _, f := range z.File {
		if !f.Mode().IsRegular() {
			continue
		}
		r, err := f.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(extract(ctx, root, f.Name, r), r.Close()); err != nil {
			return err
		}
	}
	return nil
}

// keptName returns the name that an entry gets in the pack, or "" if the pack has no use for it.
func keptName(entry string) (string, error) {
	if !disk.SafeName(strings.TrimPrefix(entry, "./")) {
		return "", fmt.Errorf("%q lies outside its folder", entry)
	}
	if name := path.Base(entry); packFile.MatchString(name) {
		return name, nil
	}
	return "", nil
}

func extract(ctx context.Context, root *os.Root, entry string, r io.Reader) error {
	name, err := keptName(entry)
	if name == "" || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	out, err := root.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return disk.Fault(err)
	}
	_, err = io.Copy(disk.Writer(out), r)
	if flushErr := errors.Join(out.Sync(), out.Close()); err == nil {
		err = disk.Fault(flushErr)
	}
	return err
}

func link(root *os.Root, entry, target string) error {
	name, err := keptName(entry)
	if name == "" {
		return err
	}
	if target = strings.TrimPrefix(target, "./"); !disk.SafeName(target) || strings.Contains(target, "/") {
		return fmt.Errorf("%q links to %q, outside its folder", entry, target)
	}
	return disk.Fault(root.Symlink(target, name))
}
