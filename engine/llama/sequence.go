package llama

import (
	"fmt"

	yzma "github.com/hybridgroup/yzma/pkg/llama"
)

// Sequence is one text of a context.
type Sequence struct {
	context *Context
	id      [1]yzma.SeqId
	length  int
	valid   int   // how many of llama.cpp's own snapshots are of the present text
	lags    []lag // one for each grid of embeddings, in order
}

// lag says by how much positions trail the count of tokens, from a length on.
type lag struct{ From, By int32 }

// Len is the number of tokens read, embedding rows included.
func (s *Sequence) Len() int { return s.length }

// position is that of the next token.
func (s *Sequence) position() yzma.Pos {
	if len(s.lags) == 0 {
		return yzma.Pos(s.length)
	}
	return yzma.Pos(int32(s.length) - s.lags[len(s.lags)-1].By)
}

// Read runs one pass over tokens, and keeps the logits of the last outputs of them. It may return before the device
// has finished. After a failed pass the whole context is empty.
func (s *Sequence) Read(tokens []Token, outputs int) error {
	c := s.context
	if outputs > min(len(tokens), MaxOutputs) {
		return fmt.Errorf("reading %d tokens with %d outputs: out of the context's range", len(tokens), outputs)
	}
	if err := c.admit(len(tokens)); err != nil {
		return err
	}
	first := s.position()
	for i, t := range tokens {
		if err := c.batch.Add(yzma.Token(t), first+yzma.Pos(i), s.id[:], i >= len(tokens)-outputs); err != nil {
			return fmt.Errorf("filling a batch: %w", err)
		}
	}
	if err := c.decode(); err != nil {
		return err
	}
	s.length, s.valid = s.length+len(tokens), min(c.snapshots, outputs-1)
	return nil
}

// ReadRows reads embeddings in place of tokens, in as many passes as they need. With a gridWidth they are a grid for
// a model with positions on several axes, and the sequence can never end inside them. After an error, Clear the context.
func (s *Sequence) ReadRows(values []float32, rows, gridWidth int) (err error) {
	c := s.context
	width, rope := int(yzma.ModelNEmbdInp(c.model.handle)), yzma.ModelRopeType(c.model.handle)
	if rows == 0 || rows > c.Room() || len(values) != rows*width || gridWidth > 0 && rope != yzma.RoPETypeMROPE && rope != yzma.RoPETypeIMROPE {
		return fmt.Errorf("reading %d values as %d rows in a grid of width %d: they do not suit the model", len(values), rows, gridWidth)
	}
	if c.rows == 0 {
		if c.rows, err = yzma.BatchExtInit(c.handle); err != nil {
			return fmt.Errorf("making a batch for embeddings: %w", err)
		}
	}
	first := s.position()
	for from := 0; from < rows; from += c.chunk {
		_ = yzma.BatchExtClear(c.rows) // fails only without a batch
		for i := from; i < min(from+c.chunk, rows); i++ {
			if err := s.addRow(values[i*width:][:width], first, i, gridWidth); err != nil {
				return fmt.Errorf("filling a batch with embeddings: %w", err)
			}
		}
		if err := c.process(c.rows); err != nil {
			return err
		}
	}
	s.length, s.valid = s.length+rows, 0
	if gridWidth > 0 {
		next := int(first) + max(gridWidth, (rows+gridWidth-1)/gridWidth)
		s.lags = append(s.lags, lag{From: int32(s.length), By: int32(s.length - next)})
	}
	return nil
}

// addRow adds row i of those that begin at the position first.
func (s *Sequence) addRow(row []float32, first yzma.Pos, i, gridWidth int) error {
	batch := s.context.rows
	at, err := yzma.BatchExtAddEmbd(batch, s.id[0], row, len(row))
	if err != nil {
		return err
	}
	if gridWidth == 0 {
		p := first + yzma.Pos(i)
		return yzma.BatchExtSetPos(batch, at, p, p, p)
	}
	return yzma.BatchExtSetPos(batch, at, first, first+yzma.Pos(i/gridWidth), first+yzma.Pos(i%gridWidth))
}

// Floor is the least length but 0 that Rewind can reach at any time.
func (s *Sequence) Floor() int {
	c := s.context
	if c.recurrent {
		return s.length
	}
	if c.window > 0 {
		if oldest, _ := yzma.MemorySeqPosMin(c.memory, s.id[0]); oldest > 0 {
			return min(s.length, s.length-int(s.position()-oldest)+c.window)
		}
	}
	return 0
}

// Rewind forgets all but the first tokens. Recurrent state goes back only once after a pass, as far as Undo says.
// Otherwise a length below Floor empties the sequence: see Len.
func (s *Sequence) Rewind(keep int) {
	if keep > 0 && keep >= s.length {
		return
	}
	// llama.cpp would also restore a snapshot that the last pass did not write, which is of some older text.
	if keep > 0 && (s.length-keep <= s.valid || keep >= s.Floor()) && s.cut(keep) {
		return
	}
	if c := s.context; len(c.Sequences) == 1 || !s.cut(0) {
		c.Clear()
	}
}

// cut removes the tokens after keep from llama.cpp's memory, and reports whether it could.
func (s *Sequence) cut(keep int) bool {
	s.length, s.valid = keep, 0
	for len(s.lags) > 0 && int(s.lags[len(s.lags)-1].From) > keep {
		s.lags = s.lags[:len(s.lags)-1]
	}
	ok, _ := yzma.MemorySeqRm(s.context.memory, s.id[0], s.position(), -1)
	return ok
}
