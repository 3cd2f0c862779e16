package chat

import (
	"strings"

	"shale/engine/chat/format"
)

// stopper ends a text before the first stop string to be completed.
type stopper struct {
	stops []string
	held  string // what may be the start of one
	stop  string // the one that was found
}

func newStopper(stops []string) stopper {
	var s stopper
	for _, stop := range stops {
		if stop != "" {
			s.stops = append(s.stops, strings.ToValidUTF8(stop, replacement))
		}
	}
	return s
}

// write returns the text that is certain to come before any stop.
func (s *stopper) write(text string) string {
	text = s.held + text
	// The stop that ends first wins, since a reader of single bytes would never see a later one. Of two that end
	// together, the longer wins.
	start, end, certain := 0, len(text)+1, len(text)
	for _, stop := range s.stops {
		if i := strings.Index(text, stop); i >= 0 && (i+len(stop) < end || (i+len(stop) == end && i < start)) {
			start, end, s.stop = i, i+len(stop), stop
		}
		certain = min(certain, format.Unfinished(text, stop))
	}
	if s.stop != "" {
		s.held = ""
		return text[:start]
	}
	s.held = text[certain:]
	return text[:certain]
}

func (s *stopper) release() string {
	text := s.held
	s.held = ""
	return text
}
