package download

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// Remote reads parts of a file on a server, such as a model's header, and stores nothing.
type Remote struct {
	File
	ctx     context.Context
	client  *Client
	address string
}

// Remote returns a reader of one of a source's files, which works until ctx ends.
func (c *Client) Remote(ctx context.Context, from Source, f File) Remote {
	return Remote{File: f, ctx: ctx, client: c, address: from.address(f)}
}

func (s Source) address(f File) string { return s.BaseURL + "/" + escapePath(f.Path) }

// ReadAt implements io.ReaderAt, with one request for each call.
func (r Remote) ReadAt(p []byte, offset int64) (n int, err error) {
	byteRange := fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)
	err = r.client.get(r.ctx, r.address, byteRange, func(resp *http.Response) error {
		first, _, err := extent(resp)
		if err != nil {
			return err
		}
		if first > offset {
			return fmt.Errorf("the server started at byte %d when asked for byte %d", first, offset)
		}
		if _, err := io.CopyN(io.Discard, resp.Body, offset-first); err != nil { // a server may ignore the range
			return err
		}
		n, err = io.ReadFull(resp.Body, p)
		return err
	})
	return n, err
}
