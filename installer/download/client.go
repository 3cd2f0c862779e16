package installer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"shale/internal/fault"
)

var errStalled = errors.New("the connection went silent")

func newClient(token string) *http.Client {
	return &http.Client{Transport: hubToken{token, &http.Transport{
		Proxy:               newProxy(),
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: connections,
		DisableCompression:  true, // ranges count the file's own bytes
	}}}
}

// hubToken adds the token hop by hop, so that neither a mirror nor the target of a redirect sees it.
type hubToken struct {
	token string
	next  http.RoundTripper
}

func (t hubToken) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.token != "" && req.URL.Scheme == "https" && req.URL.Host == hubHost {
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

// refused reports whether err is an answer that asking again would not change.
func refused(err error) bool {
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
func (s *Store) get(ctx context.Context, address, byteRange string, read func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.stallAfter, func() { cancel(errStalled) })
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "Shale")
	if byteRange != "" {
		req.Header.Set("Range", byteRange)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		return answerError(resp)
	}
	resp.Body = watchedBody{resp.Body, watchdog, s.stallAfter}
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

// networkFault explains why retry gave up on address. Faults, cancellation and nil pass through.
func networkFault(ctx context.Context, err error, what, address, remedy string) error {
	if err == nil || isFault(err) || ctx.Err() != nil {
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
