package download

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"shale/installer/internal/check"
	"shale/installer/internal/disk"
)

// redirector is a transport with no network. It sends each request on to the next address of a list.
type redirector struct {
	next   []string
	tokens []string
}

func (r *redirector) RoundTrip(req *http.Request) (*http.Response, error) {
	r.tokens = append(r.tokens, req.Header.Get("Authorization"))
	answer := "HTTP/1.1 200 OK\r\n\r\n"
	if len(r.next) > 0 {
		answer, r.next = "HTTP/1.1 302 Found\r\nLocation: "+r.next[0]+"\r\n\r\n", r.next[1:]
	}
	return http.ReadResponse(bufio.NewReader(bytes.NewBufferString(answer)), req)
}

func TestTokenGoesOnlyToTheHub(t *testing.T) {
	hops := &redirector{next: []string{"https://cdn.huggingface.co/", "http://huggingface.co/", "https://huggingface.co.invalid/"}}
	s := NewClient("secret")
	s.HTTP.Transport = hubToken{s.HTTP.Transport.(hubToken).token, hops}
	check.Must(t, s.get(t.Context(), "https://huggingface.co/", "", func(*http.Response) error { return nil }))
	check.WantList(t, "tokens by hop", hops.tokens, "Bearer secret", "", "", "")
}

func TestTheCapSetsTheSpeedAndTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, perSecond = 100 * blockBytes, 2 * blockBytes
		s, tracker := NewClient(""), NewTracker(nil)
		s.Configure(perSecond, false)
		var done int64
		var halfway Transfer
		out := disk.WriterFunc(func(p []byte) (int, error) {
			done += int64(len(p))
			if tracker.note("m", done, size, time.Now()); done == size/2 {
				halfway = tracker.Transfer()
				s.Configure(0, false)
			}
			return len(p), nil
		})
		began := time.Now()
		answer := &http.Response{StatusCode: http.StatusOK, ContentLength: size, Body: io.NopCloser(bytes.NewReader(make([]byte, size)))}
		check.Must(t, s.copyRange(t.Context(), out, answer, gap{0, size}, size))
		if took := time.Since(began); took != 24*time.Second || halfway.BytesPerSecond != perSecond || halfway.Left != 26*time.Second {
			t.Errorf("took %v, and halfway %+v; want 24 s for the capped half, at the cap with 26 s left", took, halfway)
		}
	})
}

func TestARecordOfGapsThatCannotBeRightIsNotBelieved(t *testing.T) {
	for _, record := range []string{`{"version": 1, "gaps": [{"from": 90, "to": 100}]}`, `{"version": 1, "gaps": [{"from": 5, "to": 2}]}`,
		`{"version": 1, "gaps": [{"from": 0, "to": 101}]}`, `{"version": 1, "gaps": [{"from": -1, "to": 100}]}`, `{"vers`} {
		dir := t.TempDir()
		check.WriteFiles(t, dir, map[string][]byte{"m" + partSuffix: make([]byte, 50), "m" + gapsSuffix: []byte(record)})
		if got := MissingBytes(dir, []File{{Path: "m", Bytes: 100}}); got != 100 {
			t.Errorf("%s: %d bytes are missing, want all 100", record, got)
		}
	}
}
