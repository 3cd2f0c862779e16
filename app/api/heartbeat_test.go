package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"shale/engine"
	"shale/engine/chat"
	"shale/internal/fault"
)

// slowPrompt loads a model for 25 seconds, reads a prompt for 15 minutes, and writes a call for another.
func slowPrompt(end error) generator {
	return func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
		emit(engine.Event{Kind: engine.Waiting})
		time.Sleep(25 * time.Second)
		emit(engine.Event{Kind: engine.Accepted})
		for range 15 * 60 {
			time.Sleep(time.Second)
			emit(engine.Event{Kind: engine.Prefilling})
		}
		call := chat.Call{ID: "a", Name: "apply_patch", Arguments: `{"input":"found"}`}
		emit(engine.Event{Kind: engine.CallBegun, Call: call})
		time.Sleep(time.Minute)
		emit(engine.Event{Kind: engine.CallArguments, Text: call.Arguments})
		emit(engine.Event{Kind: engine.CallEnded, Call: call})
		return engine.Result{Calls: []chat.Call{call}, Finish: engine.FinishCalls}, end
	}
}

func TestNoStreamIsSilentDuringAFifteenMinutePrompt(t *testing.T) {
	for _, c := range []struct{ route, fields, first, beat, last string }{
		{chatRoute, "", `"role":"assistant"`, `"delta":{}`, "[DONE]"},
		{messagesRoute, "", "message_start", `{"type":"ping"}`, "message_stop"},
		{responsesRoute, "," + codexTools, "response.created", `"type":"response.in_progress"`, "response.completed"},
	} {
		synctest.Test(t, func(t *testing.T) {
			last := time.Now()
			body, stop := open(t, slowPrompt(nil), c.route, streaming+c.fields)
			defer stop()
			var events []string
			for lines := bufio.NewScanner(body); lines.Scan(); {
				if !strings.HasPrefix(lines.Text(), "data: ") {
					continue
				}
				if gap := time.Since(last); gap > 10*time.Second {
					t.Errorf("%s was silent for %v", c.route, gap)
				}
				last, events = time.Now(), append(events, lines.Text())
			}
			all := strings.Join(events, "\n")
			if beats := strings.Count(all, c.beat); beats < 96 || beats > 100 || strings.Count(all, c.first+`"`)+strings.Count(all, c.first+",") != 1 {
				t.Errorf("%s: got %d heartbeats in 985 seconds, or not one beginning", c.route, beats)
			}
			wantInOrder(t, events[0], c.first)
			wantInOrder(t, events[len(events)-1], c.last)
		})
	}
}

func TestNoOtherStreamIsSilentEither(t *testing.T) {
	for _, route := range append(completions(), ollamaChat, ollamaGenerate) {
		synctest.Test(t, func(t *testing.T) {
			began, last := time.Now(), time.Now()
			body, stop := open(t, slowPrompt(nil), route, streaming)
			defer stop()
			for lines := bufio.NewScanner(body); lines.Scan(); last = time.Now() {
				if gap := time.Since(last); gap > 10*time.Second {
					t.Errorf("%s was silent for %v", route, gap)
				}
			}
			if took := time.Since(began); took != 985*time.Second {
				t.Errorf("%s ended after %v, want it to last as long as the reply", route, took)
			}
		})
	}
}

func TestHangingUpCancelsAtEveryRoute(t *testing.T) {
	for _, route := range writers() {
		for _, fields := range []string{"", streaming} {
			synctest.Test(t, func(t *testing.T) {
				var running atomic.Bool
				l, stop := servePipes(t, loaded(func(ctx context.Context, _ engine.Request, _ func(engine.Event)) (engine.Result, error) {
					running.Store(true)
					defer running.Store(false)
					<-ctx.Done()
					return engine.Result{}, ctx.Err()
				}))
				defer stop()
				conn, _ := l.dial(t.Context(), "", "")
				body := greeting(route, fields)
				_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", route, len(body), body)
				synctest.Wait()
				before := running.Load()
				_ = conn.Close()
				synctest.Wait()
				if err != nil || !before || running.Load() {
					t.Errorf("%s%s: got %v; it ran before the hang-up: %v, and after it: %v", route, fields, err, before, running.Load())
				}
			})
		}
	}
}

func TestAWholeReplyOutlastsAClientsWaitForHeaders(t *testing.T) {
	for _, route := range dialects() {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			body, stop := open(t, slowPrompt(nil), route, "")
			defer stop()
			if got := time.Since(began); got != 4*time.Minute {
				t.Errorf("%s: got the status after %v, want four minutes", route, got)
			}
			if text, err := io.ReadAll(body); err != nil || !json.Valid(text) || !strings.Contains(string(text), "found") {
				t.Errorf("%s: got %s, %v", route, text, err)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		body, stop := open(t, slowPrompt(fault.New(fault.Runtime, "Lost.")), chatRoute, "")
		defer stop()
		if text, err := io.ReadAll(body); err == nil {
			t.Errorf("a reply that failed after its status looks whole: %q", text)
		}
	})
}
