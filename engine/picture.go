package engine

import (
	"context"
	"fmt"
	"strings"

	"shale/engine/chat"
	"shale/engine/llama"
	"shale/engine/picture"
	"shale/engine/vision"
	"shale/fault"
)

// VisionStats describes the image encoder since the load.
type VisionStats = vision.Stats

// eyes is a model's image encoder. Its methods accept nil, which is a model without one.
type eyes struct {
	*vision.Encoder
	rowWidth int
	memo     picture.Memo
}

// addEyes gives a loaded model its encoder, which takes no memory before the first picture.
func (m *model) addEyes(lib *llama.Library, file *vision.File, o vision.Options) error {
	_, _, markers := m.weights.Vocabulary.Markers()
	if err := file.Fits(m.weights.RowWidth(), m.weights.TakesGrids(), markers); err != nil {
		return err
	}
	m.eyes = &eyes{Encoder: vision.New(lib, file, o), rowWidth: file.RowWidth()}
	return nil
}

func (e *eyes) stats() VisionStats {
	if e == nil {
		return VisionStats{Why: "The model was loaded without an image encoder. Choose one that reads pictures, and leave Vision on."}
	}
	return e.Stats()
}

func (e *eyes) close() {
	if e != nil {
		e.Close()
	}
}

// sighting is one picture of one request.
type sighting struct {
	eyes   *eyes
	layout vision.Layout
	last   int       // the index of its last span in the prompt's
	rows   []float32 // of all its spans, from the first that is asked for until the last
	done   func()    // takes it off the count of pictures that wait
}

// tokenize appends a rendered conversation to a prompt. Pictures are decoded and measured here, and not yet encoded.
func (m *model) tokenize(p *prompt, text chat.Prompt) error {
	count := 0
	for _, piece := range text.Pieces {
		if piece.Picture != nil {
			count++
		}
	}
	for _, piece := range text.Pieces {
		if piece.Picture == nil {
			p.addText(m.weights.Vocabulary, piece.Text)
		} else if err := m.addPicture(p, piece.Picture); err != nil {
			return numbered(err, len(p.pictures)+1, count)
		}
		p.addMark(piece.Ends)
	}
	return nil
}

// numbered says which of several pictures a decoder's fault is about.
func numbered(err error, number, count int) error {
	f, ok := err.(*fault.Error) //nolint:errorlint // only a bare fault may be reworded
	if ok && count > 1 {
		f.Cause = strings.Replace(f.Cause, picture.Unnamed, fmt.Sprintf("Picture %d of %d", number, count), 1)
	}
	return err
}

func (m *model) addPicture(p *prompt, file []byte) error {
	if m.alive.Err() != nil {
		return errUnloaded()
	}
	decoded, err := m.eyes.memo.Decode(file)
	if err != nil {
		return err
	}
	s := &sighting{eyes: m.eyes, layout: m.eyes.Layout(decoded), done: func() {}}
	for i, part := range s.layout.Spans {
		p.addText(m.weights.Vocabulary, part.Before)
		p.addSpan(span{key: part.Key, rows: part.Rows, gridWidth: part.GridWidth, encode: func(ctx context.Context) ([]float32, error) {
			return s.span(ctx, m.alive, i)
		}})
	}
	p.addText(m.weights.Vocabulary, s.layout.After)
	s.last, p.pictures = len(p.spans)-1, append(p.pictures, s)
	return nil
}

// span returns the rows of one of the picture's spans, and encodes them all if it is the first to be asked for.
func (s *sighting) span(ctx, alive context.Context, i int) (rows []float32, err error) {
	if s.rows == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(alive, cancel)()
		defer s.done()
		if s.rows, err = s.eyes.Encode(ctx, s.layout); alive.Err() != nil {
			return nil, errUnloaded()
		} else if err != nil {
			return nil, err
		}
	}
	size := s.layout.Spans[i].Rows * s.eyes.rowWidth
	if rows = s.rows[i*size:][:size]; i == len(s.layout.Spans)-1 {
		s.rows = nil
	}
	return rows, nil
}

// watchPictures tells the encoder's statistics of a prompt that is about to be read from the given token on: the
// pictures before that are hits, and the others wait until they are encoded or done is called.
func (p *prompt) watchPictures(cachedTokens int) (done func()) {
	for _, s := range p.pictures {
		if last := p.spans[s.last]; last.at+last.rows <= cachedTokens {
			s.eyes.Reused(s.layout)
		} else {
			s.done = s.eyes.Expect()
		}
	}
	return func() {
		for _, s := range p.pictures {
			s.done()
		}
	}
}
