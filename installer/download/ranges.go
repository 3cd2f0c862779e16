package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"shale/installer/internal/disk"
	"shale/internal/fault"
)

const (
	connections = 4
	tickEvery   = 100 * time.Millisecond
	hashBytes   = 32 << 20 // between two looks at the download
)

var (
	errNoRanges = errors.New("the server does not serve ranges")
	errPaused   = errors.New("paused")
)

// fill completes f's part and reports whether it has the right contents. With pieceBytes 0 it uses one connection.
func (d *Download) fill(ctx context.Context, f File, pieceBytes int64) (sound bool, err error) {
	p, err := openPart(f.In(d.Dir), f.Bytes)
	if err != nil {
		return false, err
	}
	defer p.file.Close() // publish syncs the file, and reports what failed to reach the disk
	for len(p.open()) > 0 {
		err := d.pull(ctx, f, p, pieceBytes)
		if saveErr := p.save(); err == nil || errors.Is(err, errPaused) && saveErr != nil {
			err = saveErr
		}
		switch {
		case errors.Is(err, errNoRanges):
			pieceBytes, err = 0, nil
		case errors.Is(err, errPaused):
			err = d.wait(ctx, nil, 0)
		case errors.Is(err, fault.TooLarge) && d.client.waitForSpace.Load():
			err = d.wait(ctx, err, gapBytes(p.open()))
		}
		if err != nil {
			return false, disk.CancelledOr(ctx, err)
		}
	}
	for more := true; more; {
		if more, err = p.catchUp(ctx, hashBytes); err != nil {
			return false, err
		}
		if more {
			d.meter.Show("Checking "+d.Name, p.hashed, f.Bytes)
		}
	}
	return p.matches(f), nil
}

// pull fills the part's gaps. Meanwhile its own goroutine hashes, saves and reports.
func (d *Download) pull(ctx context.Context, f File, p *part, pieceBytes int64) error {
	pieces, err := p.divide(pieceBytes)
	if err != nil {
		return err
	}
	d.tracker.skip()
	d.show(f, p)
	running, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		group, ctx := errgroup.WithContext(running)
		group.SetLimit(connections)
		for i := 0; i < pieces && ctx.Err() == nil; i++ {
			group.Go(func() error { return d.piece(ctx, f, p, i, pieceBytes > 0 && pieces > 1) })
		}
		ended <- cmp.Or(group.Wait(), running.Err())
	}()
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	for saved := time.Now(); err == nil; {
		var more bool
		if more, err = p.catchUp(ctx, hashBytes); !more {
			select {
			case err := <-ended:
				return err
			case <-tick.C:
			}
		} else if len(ended) > 0 {
			return <-ended
		}
		if err == nil && time.Since(saved) >= d.client.SaveEvery {
			err, saved = p.save(), time.Now()
		}
		if d.show(f, p); err == nil && d.tracker.Transfer().Paused {
			err = errPaused
		}
	}
	stop()
	<-ended
	return err
}

func (d *Download) show(f File, p *part) {
	done, total := d.doneBytes+f.Bytes-gapBytes(p.open()), TotalBytes(d.Files)
	d.tracker.note(d.Name, done, total, time.Now())
	d.meter.Show("Downloading "+d.Name, done, total)
}

// wait returns on Resume or, if a full disk is why, once the disk has room for needBytes.
func (d *Download) wait(ctx context.Context, why error, needBytes int64) error {
	if why != nil {
		d.tracker.pause(true, why)
	}
	t := d.tracker.Transfer()
	d.meter.Show("Paused "+d.Name, t.DoneBytes, t.TotalBytes)
	// A quota leaves the disk looking empty: only room that appears counts.
	wasShort := why != nil && d.client.NeedSpace(d.Dir, d.Name, needBytes) != nil
	for d.tracker.Transfer().Paused {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tickEvery):
		}
		if wasShort && d.client.NeedSpace(d.Dir, d.Name, needBytes) == nil {
			d.tracker.Resume()
		}
	}
	return nil
}

// piece fills one gap, over as many connections in a row as it takes.
func (d *Download) piece(ctx context.Context, f File, p *part, i int, parallel bool) error {
	address := d.address(f)
	out := disk.WriterFunc(func(data []byte) (int, error) {
		if len(data) > 0 {
			d.line.arrived.Store(true)
		}
		return p.write(i, data)
	})
	err := d.client.retry(ctx, d.line, func() (bool, error) {
		want := p.next(i)
		err := d.client.get(ctx, address, want.header(f.Bytes), func(resp *http.Response) error {
			if parallel && want.From > 0 && resp.StatusCode == http.StatusOK && (resp.ContentLength < 0 || resp.ContentLength == f.Bytes) {
				return errNoRanges
			}
			return d.client.copyRange(ctx, out, resp, want, f.Bytes)
		})
		return p.next(i).From > want.From, err
	})
	if errors.Is(err, errNoRanges) {
		return err
	}
	return NetworkFault(ctx, err, path.Base(f.Path), address, d.remedyFor(err))
}

// header is the value of Range that asks for the gap of a file.
func (g gap) header(sizeBytes int64) string {
	switch {
	case g.To < sizeBytes:
		return fmt.Sprintf("bytes=%d-%d", g.From, g.To-1)
	case g.From > 0:
		return fmt.Sprintf("bytes=%d-", g.From)
	}
	return ""
}

// extent says where an answer starts in its file, and how long the whole file is; -1 if the server does not say.
func extent(resp *http.Response) (first, sizeBytes int64, err error) {
	if resp.StatusCode != http.StatusPartialContent {
		return 0, resp.ContentLength, nil
	}
	var last int64
	given := resp.Header.Get("Content-Range")
	if _, err := fmt.Sscanf(given, "bytes %d-%d/%d", &first, &last, &sizeBytes); err != nil || first < 0 {
		return 0, 0, fmt.Errorf("the server sent the range %q", given)
	}
	return first, sizeBytes, nil
}

// copyRange writes the wanted part of a file of sizeBytes. A server may ignore the range, or start before it.
func (c *Client) copyRange(ctx context.Context, out io.Writer, resp *http.Response, want gap, sizeBytes int64) error {
	at, size, err := extent(resp)
	switch {
	case err != nil:
		return err
	case at > want.From:
		return fmt.Errorf("the server started at byte %d when asked for byte %d", at, want.From)
	case size >= 0 && size != sizeBytes:
		return fmt.Errorf("the server offers %d bytes where the file has %d", size, sizeBytes)
	}
	block := make([]byte, blockBytes)
	for at < want.To {
		n, readErr := resp.Body.Read(block[:min(blockBytes, want.To-at)])
		if _, err := out.Write(block[min(max(want.From-at, 0), int64(n)):n]); err != nil {
			return err
		}
		if at += int64(n); readErr != nil && at < want.To {
			if errors.Is(readErr, io.EOF) {
				return io.ErrUnexpectedEOF
			}
			return readErr
		}
		if err := c.pace(ctx, n); err != nil {
			return err
		}
	}
	return nil
}
