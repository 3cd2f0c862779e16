package document

import (
	"context"
	"errors"
	"slices"
	"strings"

	"shale/engine/chat"
	"shale/internal/fault"
	"shale/internal/units"
)

// The limits of all files of one conversation.
const (
	MaxFiles     = 64
	MaxReadBytes = 32 * units.MiB // of the text and the scans that they give
)

// Expand returns messages in which each file has become its text, and for a model that sees, its scans. A file that
// cannot be read fails only if it is fresh: a client repeats any other with every turn, and would be stuck for good. The
// model reads the cause instead.
func (m *Memo) Expand(ctx context.Context, messages []chat.Message, sees bool) ([]chat.Message, error) {
	files := 0
	for _, message := range messages {
		files += len(message.Files)
	}
	switch {
	case files == 0:
		return messages, nil
	case files > MaxFiles:
		return nil, fault.New(fault.Invalid, "The conversation has %s files, and the limit is %d.", units.Count(files), MaxFiles).Fix("Send fewer.")
	}
	e := expander{memo: m, sees: sees}
	messages = slices.Clone(messages)
	for i, message := range messages {
		var err error
		if messages[i], err = e.expand(ctx, message); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

type expander struct {
	memo      *Memo
	sees      bool
	readBytes int
}

// expand sets each file off by blank lines.
func (e *expander) expand(ctx context.Context, m chat.Message) (chat.Message, error) {
	if len(m.Files) == 0 {
		return m, nil
	}
	var text strings.Builder
	var pictures []chat.Picture
	write := func(part string) {
		if text.Len() > 0 && part != "" {
			text.WriteString("\n\n")
		}
		text.WriteString(part)
	}
	taken, rest := 0, m.Pictures
	copyUpTo := func(end, ownPictures int) {
		write(m.Text[taken:end])
		for len(m.Pictures)-len(rest) < ownPictures {
			pictures = append(pictures, chat.Picture{At: text.Len() - (end - rest[0].At), Data: rest[0].Data})
			rest = rest[1:]
		}
		taken = end
	}
	for _, file := range m.Files {
		copyUpTo(file.At, file.Pictures)
		quoted, scans, err := e.read(ctx, file)
		if err != nil {
			return m, err
		}
		write(quoted)
		for _, scan := range scans {
			pictures = append(pictures, chat.Picture{At: text.Len(), Data: scan})
		}
	}
	copyUpTo(len(m.Text), len(m.Pictures))
	m.Text, m.Pictures, m.Files = text.String(), pictures, nil
	return m, nil
}

func (e *expander) read(ctx context.Context, file chat.File) (quoted string, scans [][]byte, err error) {
	d, err := e.memo.Read(ctx, file.Name, file.Data)
	if err == nil && d.Text == "" && !e.sees {
		err = fault.New(fault.Invalid, "%s is a scan: its pages are pictures, which the model cannot see.", file.Name).
			Fix("Use a model that reads pictures, or a copy of the PDF with text in it.")
	}
	if err != nil && (file.Fresh || ctx.Err() != nil || errors.Is(err, fault.Runtime)) {
		return "", nil, err
	}
	if err != nil {
		cause, _ := fault.Explain(err)
		return "[A file was left out here. " + cause + "]", nil, nil
	}
	if !e.sees {
		d.Scans = nil
	}
	e.readBytes += d.bytes()
	if e.readBytes > MaxReadBytes {
		return "", nil, fault.New(fault.Invalid, "The conversation's files hold more than the limit of %s of text and scans.", units.Bytes(MaxReadBytes)).
			Fix("Send fewer.")
	}
	return Quote(file.Name, d.Text), d.Scans, nil
}
