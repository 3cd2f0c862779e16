package wire

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"shale/engine"
)

// Clients give up on a silent connection after about five minutes, and a long prompt takes longer than that.
const (
	heartbeatInterval = 10 * time.Second
	// A reply that is not streamed keeps its status open for as long as it dares.
	wholePatience = 4 * time.Minute
)

// Streamer is a dialect's side of one streamed reply. Its methods are never called concurrently.
type Streamer interface {
	// Add translates a step of the reply.
	Add(out *Events, e engine.Event)
	// Beat sends something that the dialect's clients count as a sign of life.
	Beat(out *Events)
	// End finishes a stream.
	End(out *Events, r engine.Result)
	// Fail breaks off a stream that has begun.
	Fail(out *Events, p *Problem)
}

// The types of a stream.
const (
	eventsType = "text/event-stream"
	linesType  = "application/x-ndjson"
)

// Events sends server-sent events, or lines of JSON. The first one sends the status 200. The nil Events sends nothing.
type Events struct{ line *line }

// Send writes an event whose data is JSON. The name may be empty, and a line has none.
func (e *Events) Send(name string, data any) {
	if e == nil {
		return
	}
	text, err := Marshal(data)
	if err != nil {
		e.line.cancel(err)
		return
	}
	if e.line.contentType == linesType {
		e.line.send(append(text, '\n'))
		return
	}
	if name != "" {
		name = "event: " + name + "\n"
	}
	e.line.send(slices.Concat([]byte(name+"data: "), text, []byte("\n\n")))
}

// SendText writes an event whose data is one line of text.
func (e *Events) SendText(text string) { e.line.send([]byte("data: " + text + "\n\n")) }

// Stream answers with events, and with a heartbeat after every ten seconds of silence. The status goes out once the
// engine has accepted the request, or with the first heartbeat; an error before that is returned, for the caller to
// answer with.
func Stream(w http.ResponseWriter, r *http.Request, b Backend, request engine.Request, s Streamer) error {
	return stream(&Events{line: &line{w: w, contentType: eventsType}}, r, b, request, s)
}

// StreamLines is Stream with a line of JSON for each event.
func StreamLines(w http.ResponseWriter, r *http.Request, b Backend, request engine.Request, s Streamer) error {
	return stream(&Events{line: &line{w: w, contentType: linesType}}, r, b, request, s)
}

func stream(out *Events, r *http.Request, b Backend, request engine.Request, s Streamer) error {
	result, err := out.line.run(r, b, request, heartbeatInterval, func() { s.Beat(out) }, func(e engine.Event) {
		s.Add(out, e)
		if e.Kind == engine.Accepted && !out.line.begun {
			out.line.send(nil)
		}
	})
	switch {
	case err == nil:
		s.End(out, result)
	case out.line.begun:
		s.Fail(out, Explain(err))
	default:
		return err
	}
	return nil
}

// StreamFailure answers with a stream that holds nothing but its failure.
func StreamFailure(w http.ResponseWriter, s Streamer, err error) {
	s.Fail(&Events{line: &line{w: w, contentType: eventsType, cancel: func(error) {}, ended: true}}, Explain(err))
}

// Whole answers with the JSON that reply makes of the result, or returns an error for the caller to answer with.
// After four minutes it sends the status 200 and then blanks, which JSON ignores. A later error breaks the
// connection off, since no client would take the body of a 200 for one.
func Whole[T any](w http.ResponseWriter, r *http.Request, b Backend, request engine.Request,
	onEvent func(engine.Event), reply func(engine.Result) T,
) error {
	l := &line{w: w, contentType: jsonType}
	result, err := l.run(r, b, request, wholePatience, func() { l.send([]byte(" ")) }, onEvent)
	if err != nil {
		return l.finish(nil, err)
	}
	return l.finish(Marshal(reply(result)))
}

// Await is Whole for work that is not a reply.
func Await[T any](w http.ResponseWriter, r *http.Request, work func(context.Context) (T, error)) error {
	l := &line{w: w, contentType: jsonType}
	var result T
	var err error
	l.attend(r, wholePatience, func() { l.send([]byte(" ")) }, func(ctx context.Context) { result, err = work(ctx) })
	if err != nil {
		return l.finish(nil, err)
	}
	return l.finish(Marshal(result))
}

// finish sends the body of a whole answer, or returns the error if it can still be sent.
func (l *line) finish(body []byte, err error) error {
	w := l.w
	switch {
	case err == nil && l.begun:
		l.send(append(body, '\n'))
	case err == nil:
		Write(w, http.StatusOK, jsonType, append(body, '\n'))
	case l.begun:
		_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0)) // so the body never gets its end
	default:
		return err
	}
	return nil
}

// line is the connection to a client while the engine works for it.
type line struct {
	w           http.ResponseWriter
	contentType string
	cancel      context.CancelCauseFunc // for a client that has gone

	mu    sync.Mutex // keeps the heartbeat apart from the events, and guards the fields below until run returns
	timer *time.Timer
	begun bool // the status has been sent
	ended bool // no more heartbeats
}

// run generates a reply while it attends to the client.
func (l *line) run(r *http.Request, b Backend, request engine.Request, silence time.Duration, beat func(), onEvent func(engine.Event),
) (result engine.Result, err error) {
	request.Caller = Caller(r)
	l.attend(r, silence, beat, func(ctx context.Context) {
		result, err = Generate(ctx, b, request, func(e engine.Event) {
			if onEvent != nil {
				l.locked(func() { onEvent(e) })
			}
		})
	})
	return result, err
}

// attend runs work. It calls beat after a first silence of the given length, and after each later one of ten seconds.
func (l *line) attend(r *http.Request, silence time.Duration, beat func(), work func(context.Context)) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	l.locked(func() { l.cancel, l.timer = cancel, time.AfterFunc(silence, func() { l.locked(beat) }) })
	defer l.locked(func() {
		l.ended = true
		l.timer.Stop()
	})
	work(ctx)
}

// locked takes a step, unless the work has ended.
func (l *line) locked(step func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		step()
	}
}

func (l *line) send(data []byte) {
	if !l.begun {
		l.begun = true
		begin(l.w, http.StatusOK, l.contentType)
	}
	if write(l.w, data) != nil || http.NewResponseController(l.w).Flush() != nil {
		l.cancel(nil)
	} else if !l.ended {
		l.timer.Reset(heartbeatInterval)
	}
}
