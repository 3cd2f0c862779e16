package gguf

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"shale/internal/atomicfile"
	"shale/internal/fault"
	"shale/internal/units"
)

// Draft is a model file that is yet to be written.
type Draft struct {
	Metadata Metadata
	Tensors  []Tensor // Shard and Offset are ignored
	Scratch  bool     // the file need not survive a power cut, so Write does not wait for the disk

	// Weights writes exactly Tensors[i].Bytes() bytes to w. It is called once for each tensor, in order.
	Weights func(i int, w io.Writer) error
}

// Bytes returns the size that the file will have.
func (d *Draft) Bytes() int64 {
	head, weights := d.header()
	return int64(len(head)) + weights
}

// header returns the padded header and the padded size of the weights that follow it.
func (d *Draft) header() (b []byte, weights int64) {
	le := binary.LittleEndian
	b = le.AppendUint32([]byte(magic), version)
	b = le.AppendUint64(le.AppendUint64(b, uint64(len(d.Tensors))), uint64(len(d.Metadata.keys)))
	for _, key := range d.Metadata.keys {
		v := d.Metadata.values[key]
		b = appendString(b, key)
		if v.array {
			b = le.AppendUint64(le.AppendUint32(le.AppendUint32(b, uint32(kindArray)), uint32(v.kind)), uint64(v.count))
		} else {
			b = le.AppendUint32(b, uint32(v.kind))
		}
		b = append(b, v.data...)
	}
	for _, t := range d.Tensors {
		b = le.AppendUint32(appendString(b, t.Name), uint32(len(t.Shape)))
		for _, n := range t.Shape {
			b = le.AppendUint64(b, uint64(n))
		}
		b = le.AppendUint64(le.AppendUint32(b, uint32(t.Type)), uint64(weights))
		weights += roundUp(t.Bytes(), defaultAlignment)
	}
	return append(b, padding(int64(len(b)))...), weights
}

func padding(size int64) []byte { return make([]byte, roundUp(size, defaultAlignment)-size) }

// Write streams the file to path and makes its folder if need be. The file appears whole or not at all: after an
// error or a cancellation, whatever was at path is still there. progress may be nil.
func (d *Draft) Write(ctx context.Context, path string, progress func(doneBytes, totalBytes int64)) error {
	if align, _ := d.Metadata.alignment(); align != defaultAlignment {
		return fmt.Errorf("writing %s: the alignment must be %d", path, defaultAlignment)
	}
	for _, t := range d.Tensors {
		if err := t.check(); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
	}
	out := &output{ctx: ctx, path: path, total: d.Bytes(), progress: progress}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return out.explain(err)
	}
	var err error
	if out.file, err = os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.part"); err != nil {
		return out.explain(err)
	}
	if err = d.stream(out); err == nil {
		err = out.commit(!d.Scratch)
	}
	if err != nil {
		_ = out.file.Close() // the first error is the one to report
		_ = os.Remove(out.file.Name())
	}
	return err
}

func (d *Draft) stream(out *output) error {
	w := bufio.NewWriterSize(out, units.MiB)
	written := func() int64 { return out.done + int64(w.Buffered()) }
	head, _ := d.header()
	if _, err := w.Write(head); err != nil {
		return err
	}
	for i, t := range d.Tensors {
		start := written()
		if err := d.Weights(i, w); err != nil {
			return err
		}
		if got := written() - start; got != t.Bytes() {
			return fmt.Errorf("writing %s: got %d bytes for tensor %s, want %d", out.path, got, t.Name, t.Bytes())
		}
		if _, err := w.Write(padding(t.Bytes())); err != nil {
			return err
		}
	}
	return w.Flush()
}

// output is the temporary file. Every write heeds cancellation and reports progress.
type output struct {
	ctx         context.Context
	path        string // the final name
	file        *os.File
	done, total int64
	progress    func(doneBytes, totalBytes int64)
}

func (o *output) Write(b []byte) (int, error) {
	if err := o.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := o.file.Write(b)
	o.done += int64(n)
	if err != nil {
		return n, o.explain(err)
	}
	if o.progress != nil {
		o.progress(o.done, o.total)
	}
	return n, nil
}

// commit syncs before it renames, or a power cut could leave a file of the right name and size full of zeros.
func (o *output) commit(sync bool) error {
	_ = o.file.Chmod(0o644) // a temporary file starts private; some file systems have no modes
	if sync {
		if err := o.file.Sync(); err != nil {
			return o.explain(err)
		}
	}
	if err := o.file.Close(); err != nil {
		return o.explain(err)
	}
	if err := atomicfile.Rename(o.file.Name(), o.path); err != nil {
		return o.explain(err)
	}
	return nil
}

func (o *output) explain(err error) error {
	const windowsDiskFull = syscall.Errno(112)
	if errors.Is(err, syscall.ENOSPC) || runtime.GOOS == "windows" && errors.Is(err, windowsDiskFull) {
		return fault.New(fault.TooLarge, "The disk is full: %s needs %s.", o.path, units.Bytes(o.total)).
			Fix("Free some space and try again.")
	}
	return fault.New(fault.Invalid, "%s cannot be written: %w.", o.path, withoutPath(err)).
		Fix("Check that you may write to its folder, and that no other program has the file open.")
}
