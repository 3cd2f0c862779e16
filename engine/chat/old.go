package chat

// Render is Prepare with only an effort.
func (t *Template) Render(messages []Message, effort Effort) (Prompt, error) {
	p, err := t.Prepare(messages, Options{Effort: effort})
	for _, piece := range p.Pieces {
		p.Parts = append(p.Parts, piece.Text)
	}
	return p, err
}

// NewStream starts a reply without tools.
func NewStream(thinking bool, stops []string) *Stream { return newStream(thinking, reading{}, stops) }
