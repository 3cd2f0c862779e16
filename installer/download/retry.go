package download

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"shale/installer/internal/disk"
)

// How many requests in a row may bring nothing new. The pauses between them double up to 32 seconds.
const (
	offlineTries  = 3  // of a download that has reached no server: three seconds
	maxTries      = 7  // a minute
	downloadTries = 62 // of a download that has begun to arrive, or meets a rate limit: half an hour
	mostDoublings = 5
)

// The longest pause that a server may ask for.
const (
	longestLookupWait   = time.Minute
	longestDownloadWait = time.Hour
)

// patience decides whether a failed request is made again. It is safe for concurrent use.
type patience interface {
	// allows is asked after the nth failure in a row, which asked for a pause of wait, or for none.
	allows(err error, n int, wait time.Duration) bool
	// pausing announces a pause.
	pausing(err error, length time.Duration)
}

// lookup is the patience of a small request that someone waits for.
type lookup struct{}

func (lookup) allows(err error, n int, wait time.Duration) bool {
	offline := n == 1 && unreachable(err)
	return !offline && n < maxTries && wait <= longestLookupWait
}

func (lookup) pausing(error, time.Duration) {}

// line is the patience of all pieces of a download.
type line struct {
	tracker *Tracker
	tries   int
	arrived atomic.Bool // some bytes have
}

func (l *line) allows(err error, n int, wait time.Duration) bool {
	switch {
	case wait > longestDownloadWait:
		return false
	case l.arrived.Load() || rateLimited(err):
		return n < l.tries
	case unreachable(err):
		return n < offlineTries
	}
	return n < maxTries
}

func (l *line) pausing(err error, length time.Duration) {
	why := "the connection"
	if rateLimited(err) {
		why = "the server's rate limit"
	}
	l.tracker.hold(why, time.Now().Add(length))
}

// retry repeats try until it succeeds, returns a fault, is refused or has used up the patience without advancing.
func (c *Client) retry(ctx context.Context, p patience, try func() (advanced bool, err error)) error {
	for failures := 1; ; failures++ {
		advanced, err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if advanced {
			failures = 1
		}
		asked, _ := errors.AsType[askedToWait](err)
		if disk.IsFault(err) || Refused(err) || errors.Is(err, errNoRanges) || !p.allows(err, failures, asked.wait) {
			return err
		}
		pause := max(c.FirstPause<<min(failures-1, mostDoublings), asked.wait)
		p.pausing(err, pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// askedToWait is an answer that says when to ask again.
type askedToWait struct {
	statusError
	wait time.Duration
}

func (e askedToWait) Error() string {
	return fmt.Sprintf("%v, and asks to wait %v", e.statusError, e.wait)
}

func (e askedToWait) Unwrap() error { return e.statusError }

func rateLimited(err error) bool { return errors.Is(err, statusError(http.StatusTooManyRequests)) }

// usedUpLimit matches an item of the RateLimit header, such as `"resolvers";r=0;t=120`: no request remains for 120 seconds.
var usedUpLimit = regexp.MustCompile(`;\s*r=0\s*;\s*t=(\d+)`)

// answerError is the error of an answer without content.
func answerError(resp *http.Response) error {
	var wait time.Duration
	seconds := func(text string) {
		if n, err := strconv.ParseUint(text, 10, 31); err == nil {
			wait = max(wait, time.Duration(n+1)*time.Second) // the server has rounded
		}
	}
	after := resp.Header.Get("Retry-After")
	seconds(after)
	if until, err := http.ParseTime(after); err == nil {
		now, err := http.ParseTime(resp.Header.Get("Date")) // this PC's clock may be wrong
		if err != nil {
			now = time.Now()
		}
		wait = until.Sub(now).Truncate(time.Second) + time.Second
	}
	for _, header := range resp.Header.Values("RateLimit") {
		for _, item := range usedUpLimit.FindAllStringSubmatch(header, -1) {
			seconds(item[1])
		}
	}
	if wait > 0 {
		return askedToWait{statusError(resp.StatusCode), wait}
	}
	return statusError(resp.StatusCode)
}
