package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/shirou/gopsutil/v4/process"

	"shale/app/api/apitest"
	"shale/app/models"
	"shale/engine"
	"shale/internal/options"
	"shale/internal/units"
)

// soak sends mixed requests to the real engine. The model is scripted to repeat each request's own mark, which shows a
// crossed or lost reply; how likely it finds its first tokens shows a context that has been crossed with another.
type soak struct {
	t       *testing.T
	host    string
	client  http.Client
	scripts sync.Map // by mark: what to call when the engine has the request
	alone   []heard  // by prompt: the reply with the engine to itself
}

const (
	soakPrompts = 8
	opening     = "=:!?" // a token a byte
	// nearby is the least distance between two prompts' logprobs. Rounding in another batch may move them half as far.
	nearby = 0.015
)

func (s *soak) script(r engine.Request, _ string) string {
	mark := strings.TrimPrefix(r.Stop[0], "never ")
	if reached, cut := s.scripts.LoadAndDelete(mark); cut {
		reached.(func())()
		return "" // noise, until the cancel
	}
	return opening + mark + " 🦀"
}

// heard is what a reply, or one event of it, says in any dialect.
type heard struct {
	text   string
	scores []float64
	ended  bool
}

func hear(data []byte) (h heard, err error) {
	type scored []struct{ Logprob float64 }
	type part struct {
		Text     string
		Logprobs scored
	}
	var e struct {
		Type, Object, Text, Finish string
		Delta                      json.RawMessage
		Error                      *apiError
		Content                    []part
		Output                     []struct{ Content []part }
		Logprobs                   scored
		Logprob                    *struct{ Logprob float64 }
		Choices                    []struct {
			Message, Delta struct{ Content string }
			Logprobs       struct{ Content scored }
		}
	}
	if string(data) == "[DONE]" {
		return heard{ended: true}, nil
	}
	if err := json.Unmarshal(data, &e); err != nil || e.Error != nil {
		return h, fmt.Errorf("got %s", data)
	}
	var (
		p     part
		block struct{ Text string }
	)
	switch {
	case len(e.Choices) > 0:
		c := e.Choices[0]
		p = part{c.Message.Content + c.Delta.Content, c.Logprobs.Content}
	case len(e.Output) > 0:
		p = e.Output[0].Content[0]
	case len(e.Content) > 0:
		p = e.Content[0]
	case e.Type == "content_block_delta":
		err = json.Unmarshal(e.Delta, &block)
		p.Text = block.Text
	case e.Type == "response.output_text.delta":
		err = json.Unmarshal(e.Delta, &p.Text)
		p.Logprobs = e.Logprobs
	case e.Type == "answer":
		p.Text = e.Text
	case e.Logprob != nil:
		p.Logprobs = scored{*e.Logprob}
	}
	h = heard{text: p.Text, ended: e.Type == "message_stop" || e.Type == "response.completed" || e.Type == "done"}
	for _, l := range p.Logprobs {
		h.scores = append(h.scores, l.Logprob)
	}
	return h, err
}

func (h *heard) add(data []byte) error {
	more, err := hear(data)
	h.text, h.scores, h.ended = h.text+more.text, append(h.scores, more.scores...), h.ended || more.ended
	return err
}

func (h heard) distance(other heard) (most float64) {
	if min(len(h.scores), len(other.scores)) < len(opening) {
		return math.Inf(1)
	}
	for i := range opening {
		most = max(most, math.Abs(h.scores[i]-other.scores[i]))
	}
	return most
}

func soakBody(prompt int, mark string, stream bool) string {
	list := fmt.Sprintf(`[{"role":"user","content":%q}]`, strings.Repeat(string(rune('A'+prompt)), 4+5*prompt))
	return fmt.Sprintf(`{"messages":%s,"input":%[1]s,"stop":"never %s","stream":%t,"reasoning_effort":"none","top_logprobs":1}`, list, mark, stream)
}

// overHTTP gives up at a reply's first text if midway is set.
func (s *soak) overHTTP(ctx context.Context, route, body string, midway bool) (h heard, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.host+route, strings.NewReader(body))
	if err != nil {
		return h, err
	}
	reply, err := s.client.Do(r)
	if err != nil {
		return h, err
	}
	defer reply.Body.Close()
	if reply.Header.Get("Content-Type") != "text/event-stream" {
		whole, err := io.ReadAll(reply.Body)
		h.ended = true
		return h, cmp.Or(err, h.add(whole))
	}
	lines := bufio.NewScanner(reply.Body)
	for err == nil && (!midway || h.text == "") && lines.Scan() {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			err = h.add([]byte(data))
		}
	}
	return h, cmp.Or(err, lines.Err())
}

// overSocket cuts a chat off by a cancel, or by hanging up.
func (s *soak) overSocket(body string, midway, hangUp bool) (h heard, err error) {
	conn, reply, err := new(websocket.Dialer).DialContext(s.t.Context(), "ws://"+s.host+socketRoute, nil)
	if err != nil {
		return h, err
	}
	defer reply.Body.Close()
	defer conn.Close()
	send := func(text string) error { return conn.WriteMessage(websocket.TextMessage, []byte(text)) }
	err = cmp.Or(send(`{"type":"subscribe","topic":"engine"}`), send(`{"type":"chat","id":"1","request":`+body+`}`))
	for err == nil && !h.ended {
		var data []byte
		if _, data, err = conn.ReadMessage(); err == nil {
			err = h.add(data)
		}
		if midway && h.text != "" && hangUp {
			break
		} else if midway && h.text != "" {
			midway, err = false, cmp.Or(err, send(`{"type":"cancel","id":"1"}`))
		}
	}
	return h, err
}

// request sends the nth. Every third is cut off, and the eight ways to ask take turns.
func (s *soak) request(n int) {
	ctx, hangUp := context.WithCancel(s.t.Context())
	defer hangUp()
	prompt, mark := rand.New(rand.NewPCG(uint64(n), 1)).IntN(soakPrompts), fmt.Sprint(n)
	route, stream, cut := append(dialects(), socketRoute)[n%4], n%8 < 4, n%3 == 0
	switch {
	case cut && !stream && route != socketRoute:
		s.scripts.Store(mark, func() { hangUp() })
	case cut:
		s.scripts.Store(mark, func() {})
	}
	var (
		h   heard
		err error
	)
	if body := soakBody(prompt, mark, stream); route == socketRoute {
		h, err = s.overSocket(body, cut, stream)
	} else {
		h, err = s.overHTTP(ctx, route, body, cut)
	}
	switch want := opening + mark + " 🦀"; {
	case cut && (err == nil || errors.Is(err, context.Canceled)):
	case err != nil || !h.ended || h.text != want:
		s.t.Errorf("request %d to %s: got %+v and %v, want %q", n, route, h, err, want)
	case route != messagesRoute && h.distance(s.alone[prompt]) > nearby/2:
		s.t.Errorf("request %d to %s: got the logprobs %v, want %v", n, route, h.scores, s.alone[prompt].scores)
	}
}

type footprint struct {
	goroutines          int
	heapBytes, rssBytes int64
}

// run sends requests until the engine has had the total, and measures once it has ended them all and the goroutines are
// down to those given.
func (s *soak) run(b Backend, clients, total, goroutines int) footprint {
	var (
		group sync.WaitGroup
		next  atomic.Int64
	)
	next.Store(b.Stats().Totals.Requests)
	for range clients {
		group.Go(func() {
			for n := int(next.Add(1)); n <= total && !s.t.Failed(); n = int(next.Add(1)) {
				s.request(n)
			}
		})
	}
	group.Wait()
	s.client.CloseIdleConnections()
	settled := func() bool { return b.Stats().Totals.Requests == int64(total) && runtime.NumGoroutine() <= goroutines }
	for deadline := time.Now().Add(time.Minute); !settled() && !s.t.Failed(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("got %+v and %d goroutines, want %d requests and %d", b.Stats().Totals, runtime.NumGoroutine(), total, goroutines)
		}
	}
	runtime.GC() // a second collection, in FreeOSMemory, empties the pools
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	memory, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfo()
	if err != nil {
		s.t.Fatal(err)
	}
	return footprint{runtime.NumGoroutine(), int64(heap.HeapAlloc), int64(memory.RSS)}
}

func TestSoak(t *testing.T) {
	requests, long := 64, os.Getenv("SHALE_TEST_LONG") != ""
	if long {
		requests = 2000
	}
	s := &soak{t: t, client: http.Client{Transport: &http.Transport{}}}
	const cacheBytes = 4 * units.MiB
	b := apitest.TinyIn(t, models.Config{Queue: 256, Engine: engine.Config{Script: s.script, Prompts: engine.NewPrompts("", cacheBytes, 0)}}, options.Engine{ContextTokens: 1024, Parallel: 4})
	s.host = hostOf(startServer(t, b, Options{}))
	for prompt := range soakPrompts {
		h, err := hear(ask(Handler(b, Options{}), http.MethodPost, chatRoute, soakBody(prompt, "alone", false)).Body.Bytes())
		if err != nil || slices.ContainsFunc(s.alone, func(other heard) bool { return h.distance(other) <= nearby }) {
			t.Fatalf("got %+v and %v after %+v, want logprobs that tell the prompts apart", h, err, s.alone)
		}
		s.alone = append(s.alone, h)
	}
	idle := runtime.NumGoroutine()
	early := s.run(b, 32, soakPrompts+requests/4, idle)
	late := s.run(b, 32, soakPrompts+requests, idle)
	totals := b.Stats().Totals
	t.Logf("%d goroutines before, %+v after a quarter, %+v at the end\n%+v", idle, early, late, totals)
	// A cut request that nothing cancelled would write a thousand tokens.
	if totals.Failures != 0 || totals.ReplyTokens > int64(requests/3*500) {
		t.Errorf("got %d failures and %d reply tokens", totals.Failures, totals.ReplyTokens)
	}
	if late.heapBytes > early.heapBytes+cacheBytes+units.MiB || (long && late.rssBytes > early.rssBytes+16*units.MiB) {
		t.Errorf("memory grew from %+v to %+v", early, late)
	}
}
