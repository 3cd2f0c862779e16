package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"shale/engine/chat"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/picture"
	"shale/engine/sched"
	"shale/engine/vision"
	"shale/internal/fault"
	"shale/internal/options"
)

// VisionStats describes the picture encoder since the load.
type VisionStats = vision.Stats

// encoder is a model's picture encoder. Its methods accept nil, which is a model without one.
type encoder struct {
	*vision.Encoder
	rowWidth int
	memo     picture.Memo
}

// openEncoder checks a model's mmproj file before any weights are loaded. Unless pictures were asked for, a kind of
// encoder that Shale does not run leaves the model to read text, with a note that says so.
func openEncoder(path string, model *gguf.Model, o options.Engine) (file *vision.File, notes []string, err error) {
	if path == "" || o.Vision == options.VisionOff {
		return nil, nil, nil
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil, nil, fault.New(fault.NotFound, "There is no picture encoder %s.", path).Change("mmproj", "Check %s.")
	}
	file, err = vision.Open(path)
	if err == nil && model == nil {
		return file, nil, nil
	}
	if err == nil {
		return file, nil, file.FitsHeader(model)
	}
	if cause, _ := fault.Explain(err); o.Vision == "" && errors.Is(err, fault.Unsupported) {
		return nil, []string{cause + " So the model takes no pictures."}, nil
	}
	return nil, nil, err
}

// addEncoder gives a loaded model its encoder, which takes no memory before the first picture.
func (m *Model) addEncoder(lib *llama.Library, file *vision.File, o vision.Options) error {
	_, _, markers := m.weights.Vocabulary.Markers()
	if err := file.Fits(m.weights.RowWidth(), m.weights.TakesGrids(), markers); err != nil {
		return err
	}
	m.encoder = &encoder{Encoder: vision.New(lib, file, o), rowWidth: file.RowWidth()}
	return nil
}

func (e *encoder) stats() VisionStats {
	if e == nil {
		return VisionStats{Why: "The model was loaded without a picture encoder, so it cannot see. Choose one that can, and leave its pictures on."}
	}
	return e.Stats()
}

// forget drops all that is known of earlier pictures. Those that other conversations show are still in their states.
func (e *encoder) forget() {
	if e != nil {
		e.memo.Forget()
		e.Forget()
	}
}

func (e *encoder) close() {
	if e != nil {
		e.Close()
	}
}

// imageInput is one picture of one request.
type imageInput struct {
	encoder *encoder
	layout  vision.Layout
	last    int                    // the index of its last span in the prompt's
	wait    atomic.Pointer[func()] // ends its time in the count of pictures that wait

	mu   sync.Mutex // guards rows: a job that was preempted may ask again before its cancelled encode has returned
	rows []float32  // of all its spans, from the first that is asked for until the last
}

// done takes the picture off the count of those that wait.
func (s *imageInput) done() {
	if end := s.wait.Load(); end != nil {
		(*end)()
	}
}

// justSent returns the pictures that a user has attached to the last message. One that follows a tool's result is how
// Chat Completions clients pass on a tool's picture.
func justSent(messages []chat.Message) []chat.Picture {
	last := len(messages) - 1
	if last < 0 || messages[last].Role != chat.User || last > 0 && messages[last-1].Role == chat.ToolResult {
		return nil
	}
	return messages[last].Pictures
}

// addFile appends a picture. If it does not decode, that fails the request only if it was just sent: an agent repeats
// any other with every turn, and would be stuck for good. The model reads the cause instead.
func (m *Model) addFile(ctx context.Context, p *prompt, file []byte, sent []chat.Picture) error {
	if err := m.mayGoOn(ctx, p); err != nil {
		return err
	}
	decoded, err := m.encoder.memo.Decode(ctx, file)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		m.addPicture(p, decoded)
		return nil
	}
	cause, remedy := fault.Explain(err)
	i := slices.IndexFunc(sent, func(s chat.Picture) bool { return bytes.Equal(s.Data, file) })
	if f, ok := errors.AsType[*fault.Error](err); ok && i >= 0 && len(sent) > 1 {
		f.Cause = strings.Replace(cause, picture.Unnamed, fmt.Sprintf("Picture %d of %d", i+1, len(sent)), 1)
	}
	if i >= 0 {
		return err
	}
	// A decoder's reason may quote the file, so no bracket that could open a marker stays in it.
	p.addText(m.weights.Vocabulary, "(A picture was left out here. "+strings.NewReplacer("<", "", "[", "").Replace(cause)+" "+remedy+")")
	return nil
}

func (m *Model) addPicture(p *prompt, decoded *picture.Picture) {
	s := &imageInput{encoder: m.encoder, layout: m.encoder.Layout(decoded)}
	for i, part := range s.layout.Spans {
		p.addText(m.weights.Vocabulary, part.Before)
		p.addSpan(part.Key, sched.Span{Rows: part.Rows, GridWidth: part.GridWidth, Encode: func(ctx context.Context) ([]float32, error) {
			return s.span(ctx, m.alive, i)
		}})
	}
	p.addText(m.weights.Vocabulary, s.layout.After)
	s.last = len(p.spans) - 1
	p.pictures = append(p.pictures, s)
}

// span returns the rows of one of the picture's spans, and encodes them all if it is the first to be asked for.
func (s *imageInput) span(ctx, alive context.Context, i int) (rows []float32, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(alive, cancel)()
		defer s.done()
		s.rows, err = s.encoder.Encode(ctx, s.layout)
		if alive.Err() != nil {
			return nil, sched.ErrClosed()
		}
		if err != nil {
			return nil, err
		}
	}
	size := s.layout.Spans[i].Rows * s.encoder.rowWidth
	rows = s.rows[i*size:][:size]
	if i == len(s.layout.Spans)-1 {
		s.rows = nil
	}
	return rows, nil
}

// expectPictures tells the encoder's statistics of a prompt that is about to be read from the given token on: the
// pictures before that are hits, and the others wait until they are encoded or done is called.
func (p *prompt) expectPictures(cachedTokens int) (done func()) {
	for _, s := range p.pictures {
		if last := p.spans[s.last]; last.At+last.Rows <= cachedTokens {
			s.encoder.Reused(s.layout)
		} else {
			s.wait.Store(new(s.encoder.Expect()))
		}
	}
	return func() {
		for _, s := range p.pictures {
			s.done()
		}
	}
}
