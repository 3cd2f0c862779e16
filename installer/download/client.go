// Package download brings files from a server to the disk: in pieces, resumed after any failure, and checked.
package download

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"shale/installer/internal/disk"
	"shale/internal/fault"
	"shale/internal/units"
)

// HubHost is the only server that gets the user's token.
const HubHost = "huggingface.co"

// Client makes the requests of all downloads, under one speed cap. It is safe for concurrent use. Only tests change
// its fields.
type Client struct {
	HTTP       *http.Client
	StallAfter time.Duration // how long a connection may be silent
	FirstPause time.Duration // before the first retry; doubles with each further one
	Tries      int           // of a download that has begun to arrive
	SaveEvery  time.Duration // how much of a download a kill can cost
	PieceBytes int64         // what one request of several gets
	FreeBytes  func(dir string) (int64, error)
	Link       func(from, to string) error

	limiter      *rate.Limiter
	waitForSpace atomic.Bool
}

// NewClient takes the user's token for Hugging Face, which may be empty.
func NewClient(token string) *Client {
	transport := &http.Transport{
		Proxy:               newProxy(),
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: connections,
		DisableCompression:  true, // ranges count the file's own bytes
	}
	return &Client{
		HTTP:       &http.Client{Transport: hubToken{token, transport}},
		StallAfter: 30 * time.Second,
		FirstPause: time.Second,
		Tries:      downloadTries,
		SaveEvery:  2 * time.Second,
		PieceBytes: 64 << 20,
		FreeBytes:  disk.FreeBytes,
		Link:       os.Link,
		limiter:    rate.NewLimiter(rate.Inf, blockBytes),
	}
}

// Configure sets the cap on all downloads together, where 0 is none, and whether a full disk pauses a download instead
// of ending it. Both hold for the downloads under way too.
func (c *Client) Configure(bytesPerSecond int64, waitForSpace bool) {
	limit := rate.Inf
	if bytesPerSecond > 0 {
		limit = rate.Limit(bytesPerSecond)
	}
	c.limiter.SetLimit(limit)
	c.waitForSpace.Store(waitForSpace)
}

// pace waits until the cap allows n more bytes.
func (c *Client) pace(ctx context.Context, n int) error {
	if c.limiter.WaitN(ctx, n) != nil { // also if the wait would outlast ctx
		<-ctx.Done()
	}
	return ctx.Err()
}

// NeedSpace refuses work that would fill the disk. A disk that does not tell its free space gets the benefit of the doubt.
func (c *Client) NeedSpace(dir, name string, needBytes int64) error {
	free, err := c.FreeBytes(dir)
	if err != nil || free >= needBytes {
		return nil
	}
	return fault.New(fault.TooLarge, "Installing %s needs %s of disk space, but %s is free in %s.",
		name, units.Bytes(needBytes), units.Bytes(free), filepath.Dir(dir)).
		Change("downloads.folder", "Free some space, or set %s to a folder on a larger drive.")
}

// Ask makes a small request that someone waits for, and repeats it for a short while if it fails.
func (c *Client) Ask(ctx context.Context, address string, read func(*http.Response) error) error {
	return c.retry(ctx, lookup{}, func() (bool, error) { return false, c.get(ctx, address, "", read) })
}

// AskSize asks the server how large a file is.
func (c *Client) AskSize(ctx context.Context, address string) (sizeBytes int64, err error) {
	err = c.retry(ctx, lookup{}, func() (bool, error) {
		return false, c.get(ctx, address, "bytes=0-0", func(resp *http.Response) (err error) {
			if _, sizeBytes, err = extent(resp); err == nil && (sizeBytes <= 0 || sizeBytes > 1<<40) {
				return errors.New("the server does not say how large the file is")
			}
			return err
		})
	})
	return sizeBytes, err
}

var errStalled = errors.New("the connection went silent")

// hubToken adds the token hop by hop, so that neither a mirror nor the target of a redirect sees it.
type hubToken struct {
	token string
	next  http.RoundTripper
}

func (t hubToken) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.token != "" && req.URL.Scheme == "https" && req.URL.Host == HubHost {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+t.token)
	}
	return t.next.RoundTrip(req)
}

// statusError is an answer that holds no content.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

// Refused reports whether err is an answer that asking again would not change.
func Refused(err error) bool {
	status, ok := errors.AsType[statusError](err)
	return ok && status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
}

// unreachable reports whether no connection came about at all.
func unreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return true
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

// get requests address in the given range, if any, and hands the answer to read. It gives up on a silent connection.
func (c *Client) get(ctx context.Context, address, byteRange string, read func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.StallAfter, func() { cancel(errStalled) })
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "Shale")
	if byteRange != "" {
		req.Header.Set("Range", byteRange)
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		return answerError(resp)
	}
	resp.Body = watchedBody{resp.Body, watchdog, c.StallAfter}
	return read(resp)
}

// watchedBody times only its reads, since a speed cap or a slow disk may take long between them.
type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
	patience time.Duration
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.patience)
	defer b.watchdog.Stop()
	return b.ReadCloser.Read(p)
}

// NetworkFault explains why retry gave up on address. Faults, cancellation and nil pass through.
func NetworkFault(ctx context.Context, err error, what, address, remedy string) error {
	if err == nil || disk.IsFault(err) || ctx.Err() != nil {
		return err
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the address in it may be a signed one, a screen long
	}
	if u, parseErr := url.Parse(address); parseErr == nil {
		address = u.Host
	}
	if rateLimited(err) {
		remedy = "Try again later. On Hugging Face, setting HF_TOKEN to your token raises the limit."
	}
	return fault.New(fault.Network, "Could not get %s from %s: %w.", what, address, err).Fix("%s", remedy)
}
