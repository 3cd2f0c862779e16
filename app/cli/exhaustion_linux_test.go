package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/engine/enginetest"
	"shale/engine/synth"
)

const (
	chatPath  = "/chat/completions"
	countPath = "/messages/count_tokens"
	// patience is how long any request of these tests may go without an answer or a refusal.
	patience = 5 * time.Second
)

// load is the same request, sent many times at once.
type load struct {
	name   string
	copies int
	path   string
	body   []byte
	gzip   bool
	stalls bool // the last bytes never come
}

func saying(content, fields string) []byte {
	return []byte(`{"max_tokens":4,"messages":[{"role":"user","content":` + content + `}]` + fields + `}`)
}

func zipped(body []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(body) // a buffer takes all
	_ = w.Close()
	return out.Bytes()
}

func joined(count int, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

// hugePictures are 150 different files of 66 megapixels.
func hugePictures(t *testing.T) string {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 8200, 8100))); err != nil {
		t.Fatal(err)
	}
	return "[" + joined(150, func(i int) string {
		data := base64.StdEncoding.EncodeToString(append(file.Bytes(), byte(i)))
		return `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + data + `"}}`
	}) + "]"
}

// branchingTools must be called, and each has ten two-way choices that all hold at once.
func branchingTools(count int) string {
	choices := joined(10, func(i int) string {
		return fmt.Sprintf(`{"anyOf":[{"maxLength":%d},{"minLength":1}]}`, 90+i)
	})
	schema := `{"type":"object","required":["x"],"properties":{"x":{"allOf":[` + choices + `]}}}`
	return `,"max_tokens":24,"tool_choice":"required","tools":[` + joined(count, func(i int) string {
		return fmt.Sprintf(`{"type":"function","function":{"name":"f%d","parameters":%s}}`, i, schema)
	}) + "]"
}

func TestHeavyRequestsAreAnsweredOrRefusedInBoundedMemory(t *testing.T) {
	enginetest.Long(t)
	model, encoder := os.Getenv("SHALE_TEST_VISION"), os.Getenv("SHALE_TEST_MMPROJ")
	if model == "" || encoder == "" {
		t.Skip("SHALE_TEST_VISION and SHALE_TEST_MMPROJ do not name starter-vision; run `make test`")
	}
	server := startCapped(t, "--model", model, "--mmproj", encoder, "--context", "8192", "--parallel", "4")
	quoted := func(unit string, bytes int) string { return `"` + strings.Repeat(unit, bytes/len(unit)) + `"` }
	chat := saying(quoted("some words ", 30_000_000), "")
	const vocabulary = 49_280
	for _, l := range []load{
		{name: "zipped counts of 30 MB", copies: 6, path: countPath, body: zipped(saying(quoted("<|im_end|>", 30_000_000), "")), gzip: true},
		{name: "unfinished uploads", copies: 50, path: chatPath, body: chat, stalls: true},
		{name: "chats of 30 MB", copies: 40, path: chatPath, body: chat},
		{name: "a million parts", copies: 6, path: countPath, body: saying("[null"+strings.Repeat(",null", 990_000)+"]", "")},
		{name: "a million messages", copies: 6, path: chatPath, body: []byte(`{"messages":[null` + strings.Repeat(",null", 990_000) + "]}")},
		{name: "a count of 1 MB of markers", copies: 1, path: countPath, body: saying(quoted("<|im_end|>", 1_000_000), "")},
		{name: "150 pictures of 66 MP", copies: 1, path: chatPath, body: saying(hugePictures(t), "")},
		{name: "every token banned", copies: 1, path: chatPath, body: saying(`"Hi"`,
			`,"logit_bias":[`+joined(vocabulary, func(i int) string { return fmt.Sprintf("[%d,-100]", i) })+"]")},
		{name: "300 branching tools", copies: 1, path: chatPath, body: saying(`"Hi"`, branchingTools(300))},
		{name: "one branching tool", copies: 1, path: chatPath, body: saying(`"Hi"`, `,"stream":true`+branchingTools(1))},
	} {
		t.Run(l.name, func(t *testing.T) { server.bear(t, l) })
	}
}

func TestATemplateThatTakesAllMemoryLeavesTheServerUp(t *testing.T) {
	enginetest.Long(t)
	const greedy = `{% set a = 'a' * 100000 %}{% set b = a.replace('a', a) %}`
	spec := synth.TinyQwen4Exp()
	spec.Template = `{{ messages[0].content }}{% if messages[0].content == 'grow' %}` + greedy + `{% endif %}`
	server := startCapped(t, "--model", enginetest.Generate(t, spec), "--context", "256")
	server.bear(t, load{copies: 6, path: chatPath, body: saying(`"grow"`, "")})

	spec.Template = greedy
	model, began := enginetest.Generate(t, spec), time.Now()
	code, _, stderr := runMain("", "serve", "--model", model, "--cpu", "--port", "0")
	t.Logf("at load: exit code %d after %.2f s", code, time.Since(began).Seconds())
	if code != exitFailed || !strings.Contains(stderr, "chat template cannot be run") || time.Since(began) > patience {
		t.Errorf("got code %d and %q, want the template refused at once", code, stderr)
	}
}

// outcome is what became of one request.
type outcome struct {
	said string // its status, and its error's code
	took time.Duration
}

// send counts the time from when the client has nothing more to send. A stream's status is its answer.
func (s *cappedServer) send(t *testing.T, l load) outcome {
	body, sending := io.Pipe()
	defer body.Close()
	sent := make(chan time.Time, 1)
	go func() {
		data := l.body
		if l.stalls {
			data = data[:len(data)-10_000]
		}
		_, _ = sending.Write(data) // a refusal may cut it short
		sent <- time.Now()
		if !l.stalls {
			_ = sending.Close()
		}
	}()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+l.path, body)
	request.ContentLength = int64(len(l.body))
	request.Header.Set("User-Agent", l.name)
	if l.gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	reply, err := (&http.Client{Timeout: time.Minute}).Do(request)
	answered := time.Now()
	if err != nil {
		t.Errorf("no answer: %v", err)
		return outcome{said: "none"}
	}
	defer reply.Body.Close()
	var refusal struct {
		Error struct{ Code, Message string }
	}
	_ = json.NewDecoder(reply.Body).Decode(&refusal) // a stream is no JSON, and is read to its end
	_, _ = io.Copy(io.Discard, reply.Body)
	if reply.StatusCode != http.StatusOK && (reply.StatusCode >= 500 || refusal.Error.Message == "") {
		t.Errorf("got %d %+v, want an answer or a refusal of the request", reply.StatusCode, refusal.Error)
	}
	_ = body.Close()
	return outcome{strings.TrimSpace(fmt.Sprint(reply.StatusCode, " ", refusal.Error.Code)), max(0, answered.Sub(<-sent))}
}

// bear sends a load while another client asks for one short reply after the other.
func (s *cappedServer) bear(t *testing.T, l load) {
	s.resetPeak(t)
	outcomes, done := make([]outcome, l.copies), make(chan struct{})
	var senders sync.WaitGroup
	for i := range outcomes {
		senders.Go(func() { outcomes[i] = s.send(t, l) })
	}
	go func() {
		senders.Wait()
		close(done)
	}()
	var others []time.Duration
	for running := true; running; {
		other := s.send(t, load{name: "another client", path: chatPath, body: saying(`"Hi"`, "")})
		if other.said != "200" || other.took > patience {
			t.Errorf("another client got %s after %v", other.said, other.took)
		}
		others = append(others, other.took)
		select {
		case <-done:
			running = false
		default:
		}
	}
	said, slowest := map[string]int{}, time.Duration(0)
	for _, o := range outcomes {
		said[o.said]++
		slowest = max(slowest, o.took)
	}
	t.Logf("%v, the slowest after %.2f s; %d MiB above the loaded server; %d other replies, the slowest after %.2f s",
		said, slowest.Seconds(), s.peakAboveLoaded(t)>>20, len(others), slices.Max(others).Seconds())
	if slowest > patience {
		t.Errorf("a request waited %v, want at most %v", slowest, patience)
	}
}
