package engine

import (
	"shale/engine/chat"
	"shale/engine/vision"
)

// VisionStats describes the image encoder since the load.
type VisionStats = vision.Stats

// eyes is a model's image encoder. Its methods accept nil, which is a model without one.
type eyes struct{}

func (*eyes) stats() VisionStats { return VisionStats{} }

func (*eyes) close() {}

// tokenize appends a rendered conversation to a prompt.
func (m *model) tokenize(p *prompt, text chat.Prompt) error {
	for _, piece := range text.Pieces {
		p.addText(m.weights.Vocabulary, piece.Text)
		p.addMark(piece.Ends)
	}
	return nil
}

// sighting is one picture of one request.
type sighting struct{}

// watchPictures tells the encoder's statistics of a prompt that is about to be read from the given token on.
func (p *prompt) watchPictures(cachedTokens int) (done func()) { return func() {} }
