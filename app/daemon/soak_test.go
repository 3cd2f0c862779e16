package daemon

import (
	"bytes"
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
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"shale/app/apptest"
	"shale/internal/fault"
	"shale/internal/units"
)

const soakClients, soakPrompts = 8, 4

// soak has clients ask two models while others load, unload, switch and download. A bias makes each request spell its
// own letter, which shows a crossed or lost reply. The likeliest first tokens show which model has read which prompt.
type soak struct {
	t      *testing.T
	daemon *daemon
	hub    *apptest.Hub
	client http.Client
	alone  map[question][]float64 // the logprobs of each, with the Shale to itself

	mu   sync.Mutex     // guards done
	done map[string]int // by step
}

type question struct {
	model  string
	prompt int
}

// heard is a whole reply.
type heard struct {
	model, text, finish string
	logprobs            []float64
}

func (s *soak) post(route, body string) (status int, reply []byte) {
	url := fmt.Sprintf("http://127.0.0.1:%d%s", s.daemon.listener.server.Port(), route)
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, url, strings.NewReader(body))
	response, err := s.client.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(response.Body) // what is missing fails the caller's check
	return response.StatusCode, reply
}

// chat has a model write a text of one letter.
func (s *soak) chat(q question, text string, stream bool) (status int, reply []byte) {
	const format = `{"model":%q,"messages":[{"role":"user","content":%q}],"logit_bias":{"%d":100},"max_tokens":%d,` +
		`"reasoning_effort":"none","temperature":0,"logprobs":true,"top_logprobs":4,"stream":%t}`
	prompt := strings.Repeat(string(rune('A'+q.prompt)), 4+9*q.prompt)
	return s.post("/v1/chat/completions", fmt.Sprintf(format, q.model, prompt, text[0], len(text), stream))
}

// hear reads a reply, streamed or not.
func hear(reply []byte) (h heard) {
	for line := range bytes.Lines(reply) {
		var chunk struct {
			Model   string
			Choices []struct {
				Message, Delta struct{ Content string }
				Finish         string `json:"finish_reason"`
				Logprobs       struct {
					Content []struct {
						Top []struct{ Logprob float64 } `json:"top_logprobs"`
					}
				}
			}
		}
		if json.Unmarshal(bytes.TrimPrefix(line, []byte("data: ")), &chunk) != nil || len(chunk.Choices) == 0 {
			continue
		}
		c := chunk.Choices[0]
		h.model = chunk.Model
		h.text += c.Message.Content + c.Delta.Content
		h.finish += c.Finish
		if h.logprobs == nil && len(c.Logprobs.Content) > 0 {
			for _, top := range c.Logprobs.Content[0].Top {
				h.logprobs = append(h.logprobs, top.Logprob)
			}
		}
	}
	return h
}

// recognize returns the question whose logprobs are nearest. Rounding differs with what the prompt cache holds.
func (s *soak) recognize(logprobs []float64) (nearest question) {
	least := math.Inf(1)
	for q, known := range s.alone {
		if len(known) != len(logprobs) {
			continue
		}
		distance := 0.0
		for i := range known {
			distance += math.Abs(known[i] - logprobs[i])
		}
		if distance < least {
			least = distance
			nearest = q
		}
	}
	return nearest
}

func anyModel(random *rand.Rand) string { return []string{first, second}[random.IntN(2)] }

func (s *soak) ask(random *rand.Rand) {
	asked := question{model: []string{first, second, "gpt-5", ""}[random.IntN(4)], prompt: random.IntN(soakPrompts)}
	text := strings.Repeat(string(rune('a'+random.IntN(26))), 1+random.IntN(8))
	_, reply := s.chat(asked, text, random.IntN(2) == 0)
	got, want := hear(reply), asked
	if asked.model != first && asked.model != second { // either may be the default just now
		want.model = got.model
	}
	if read := s.recognize(got.logprobs); got.model != want.model || got.text != text || got.finish != "length" || read != want {
		s.t.Errorf("%+v got %s, which fits %+v; want %q", asked, reply, read, text)
	}
}

func (s *soak) askDamaged(*rand.Rand) {
	status, reply := s.chat(question{model: damaged}, "a", false)
	if status != http.StatusServiceUnavailable || !bytes.Contains(reply, []byte("output_norm")) {
		s.t.Errorf("the damaged model gave %d %s, want its fault", status, reply)
	}
}

func (s *soak) load(random *rand.Rand) {
	if status, reply := s.post("/load", fmt.Sprintf(`{"model":%q}`, anyModel(random))); status != http.StatusOK {
		s.t.Errorf("a load gave %d %s", status, reply)
	}
}

func (s *soak) unload(random *rand.Rand) {
	status, reply := s.post("/unload?wait=0.2", fmt.Sprintf(`{"model":%q}`, anyModel(random)))
	if status != http.StatusOK && status != http.StatusConflict {
		s.t.Errorf("an unload gave %d %s", status, reply)
	}
}

// switchDefault may be superseded by another client's.
func (s *soak) switchDefault(random *rand.Rand) {
	id := []string{first, second, damaged}[random.IntN(3)]
	err := s.daemon.Setup.Load(s.t.Context(), id)
	if !errors.Is(err, context.Canceled) && (err != nil || id == damaged) && (id != damaged || !errors.Is(err, fault.Damaged)) {
		s.t.Errorf("a switch to %s gave %v", id, err)
	}
}

// cancelDownload also cancels those of other clients.
func (s *soak) cancelDownload(random *rand.Rand) {
	ended := make(chan error, 1)
	go func() { ended <- s.daemon.Setup.Load(s.t.Context(), later) }()
	for tick := time.Tick(time.Duration(1+random.IntN(30)) * time.Millisecond); len(ended) == 0; <-tick {
		for _, job := range s.daemon.Store.Jobs() {
			if job.Ref == later {
				s.daemon.Store.CancelJob(job.ID)
			}
		}
	}
	if err := <-ended; !errors.Is(err, context.Canceled) {
		s.t.Errorf("a cancelled download gave %v", err)
	}
}

// run has the clients get so many replies, with another step after every third.
func (s *soak) run(replies int, seed uint64) {
	steps := []struct {
		name string
		do   func(*rand.Rand)
	}{
		{"replies", s.ask}, {"requests for the damaged model", s.askDamaged}, {"loads", s.load},
		{"unloads", s.unload}, {"switches", s.switchDefault}, {"cancelled downloads", s.cancelDownload},
	}
	var clients sync.WaitGroup
	var next atomic.Int64
	for client := range soakClients {
		random := rand.New(rand.NewPCG(seed, uint64(client)))
		take := func(step int) {
			steps[step].do(random)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.done[steps[step].name]++
		}
		clients.Go(func() {
			for n := int(next.Add(1)); n <= replies && !s.t.Failed(); n = int(next.Add(1)) {
				take(0)
				if n%3 == 0 {
					take(1 + n/3%(len(steps)-1))
				}
			}
		})
	}
	clients.Wait()
}

type footprint struct {
	goroutines          int
	heapBytes, rssBytes int64
}

// measure frees the models, and waits until the goroutines are down to those given.
func (s *soak) measure(goroutines int) footprint {
	s.daemon.Pool.UnloadAll()
	s.client.CloseIdleConnections()
	s.hub.HangUp()
	eventually(s.t, fmt.Sprint(goroutines, " goroutines"), func() bool { return runtime.NumGoroutine() <= goroutines })
	runtime.GC() // a second collection, in FreeOSMemory, empties the pools
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	memory, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfo()
	must(s.t, err)
	f := footprint{runtime.NumGoroutine(), int64(heap.HeapAlloc), int64(memory.RSS)}
	must(s.t, s.daemon.Pool.Wake(s.t.Context(), ""))
	return f
}

func TestSoakOfThePool(t *testing.T) {
	replies, long := 96, os.Getenv("SHALE_TEST_LONG") != ""
	if long {
		replies = 2000
	}
	d, hub := serving(t)
	hub.Slow.Store(true)
	s := &soak{t: t, daemon: d, hub: hub, client: http.Client{Transport: &http.Transport{}}, alone: map[question][]float64{}, done: map[string]int{}}
	for _, model := range []string{first, second} {
		for prompt := range soakPrompts {
			q := question{model, prompt}
			_, reply := s.chat(q, "a", false)
			s.alone[q] = hear(reply).logprobs
		}
	}
	// This count may include connections that are still closing.
	idle := s.measure(math.MaxInt).goroutines
	s.run(replies/4, 1)
	early := s.measure(idle)
	s.run(replies-replies/4, 2)
	late := s.measure(idle)

	t.Log(s.done)
	t.Logf("%d goroutines before, %+v after a quarter, %+v at the end", idle, early, late)
	if late.heapBytes > early.heapBytes+units.MiB || long && late.rssBytes > early.rssBytes+16*units.MiB {
		t.Errorf("memory grew from %+v to %+v", early, late)
	}
}
