package llama

import (
	"fmt"

	"github.com/hybridgroup/yzma/exp/speculative"
	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"shale/engine/ggml"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// MaxOutputs is the most tokens of one pass whose logits can be asked for. Each costs a row of the vocabulary.
const MaxOutputs = 8

// MostSequences is the limit of ContextOptions.Sequences.
const MostSequences = options.MostParallel

// ContextOptions size a context.
type ContextOptions struct {
	Tokens      int
	ChunkTokens int // the most tokens of one pass
	Int8KV      bool
	Threads     *Threads
	CacheBytes  int64 // the size of llama.cpp's own expert cache; 0 has none
	Snapshots   int   // how many earlier copies of recurrent state to keep, where the architecture can; see Context.Undo
	States      bool  // keep every token's hidden state, for a Head
	Sequences   int   // how many texts it holds at once; 0 means 1
	KVInRAM     bool  // keep KV and recurrent state in RAM; the card still attends, over a copy of each layer's
	StreamedKV  bool  // the tier keeps the keys and values in RAM, and needs attention to be one node
	Embeddings  bool  // the context is for Embed alone

	Substitution *ggml.Substitution // optional, for a model that is on the CPU alone
}

// Context is the model's state after one or more sequences of tokens, which share its room. Its own Read, Len and
// Rewind are those of the first. One goroutine at a time drives it, and its sequences.
type Context struct {
	*Sequence
	Sequences   []*Sequence
	Allocations []Allocation

	model   *Model
	kind    yzma.ContextType
	handle  yzma.Context
	memory  yzma.Memory
	batch   yzma.Batch
	rows    yzma.BatchExt // made for the first embeddings
	chunk   int
	size    int
	written bool // its memory may hold something other than zeros

	recurrent bool // it has state that only a snapshot can take back
	snapshots int
	window    int // of sliding-window attention; 0 without

	snapshotMemory snapshotMemory
}

// NewContext allocates a context.
func (m *Model) NewContext(o ContextOptions) (*Context, error) {
	return m.newContext(o, yzma.ContextTypeDefault)
}

func (m *Model) newContext(o ContextOptions, kind yzma.ContextType) (*Context, error) {
	c := &Context{model: m, kind: kind}
	for id := range max(o.Sequences, 1) {
		c.Sequences = append(c.Sequences, &Sequence{context: c, id: [1]yzma.SeqId{yzma.SeqId(id)}})
	}
	c.Sequence = c.Sequences[0]
	if err := c.Remake(o); err != nil {
		return nil, err
	}
	return c, nil
}

// Remake frees the context and makes it anew, empty, with as many sequences as before. After an error it has no room.
func (c *Context) Remake(o ContextOptions) error {
	c.Release()
	m := c.model
	params := c.params(o)
	var handle yzma.Context
	reason, allocations := m.lib.log.record(func() { handle, _ = yzma.InitFromModel(m.handle, params) })
	if handle == 0 {
		return contextFault(o, reason)
	}
	yzma.AttachThreadpool(handle, uintptr(o.Threads.pool), uintptr(o.Threads.pool))
	if o.States {
		speculative.SetEmbeddingsNextN(handle, true, false)
	}
	c.handle = handle
	c.Allocations = allocations
	c.memory, _ = yzma.GetMemory(handle) // fails only without a context
	c.size = min(o.Tokens, int(yzma.NCtx(handle)))
	c.chunk = int(yzma.NUBatch(handle))
	c.batch = yzma.BatchInit(int32(c.chunk), 0, 1)
	c.snapshots = int(yzma.NRsSeq(handle))
	c.window = int(yzma.ModelNSWA(m.handle))
	// A head's layer attends, whatever the others do.
	c.recurrent = c.kind != yzma.ContextTypeMTP && (c.snapshots > 0 || yzma.ModelIsRecurrent(m.handle) || yzma.ModelIsHybrid(m.handle))
	return nil
}

func (c *Context) params(o ContextOptions) yzma.ContextParams {
	params := yzma.ContextDefaultParams()
	params.NCtx, params.NBatch, params.NUbatch = uint32(o.Tokens), uint32(o.ChunkTokens), uint32(o.ChunkTokens)
	params.NThreads, params.NThreadsBatch = int32(o.Threads.count), int32(o.Threads.count)
	params.NOutputsMax, params.NOutputsMaxPerSeq, params.MoeCacheSize = uint32(max(MaxOutputs, o.Sequences)), MaxOutputs, uint64(o.CacheBytes)
	if o.Sequences > 1 {
		params.NSeqMax, params.KVUnified = uint32(o.Sequences), 1
	}
	params.CtxType, params.NRsSeq = c.kind, uint32(o.Snapshots)
	params.SwaFull = 0 // or a sliding window's KV would be as long as the context
	if o.KVInRAM {
		// llama.cpp's own check would turn flash attention off, and need gigabytes of scores for a long context.
		params.Offload_kqv, params.FlashAttentionType = 0, yzma.FlashAttentionTypeEnabled
	}
	if o.StreamedKV {
		params.FlashAttentionType = yzma.FlashAttentionTypeEnabled
	}
	if o.Int8KV {
		params.TypeK, params.TypeV = yzma.GGMLTypeQ8_0, yzma.GGMLTypeQ8_0
	}
	if s := o.Substitution; s != nil {
		params.CbEval = s.Callback
		params.CbEvalUserData = s.Data
	}
	if o.Embeddings {
		forEmbeddings(&params)
	}
	return params
}

func contextFault(o ContextOptions, reason string) error {
	switch {
	case outOfMemory(reason):
		return fault.New(fault.TooLarge, "There is not enough memory for a context of %s tokens: %s.", units.Count(o.Tokens), reason).
			Change("engine.context", "Lower %s, or close other programs.")
	case o.Int8KV:
		return fault.New(fault.Unsupported, "llama.cpp cannot run this model with int8 KV: %s.", reason).Change("engine.kv", "Set %s to f16.")
	}
	return fault.New(fault.Unsupported, "llama.cpp cannot run this model: %s.", reason).Fix("Choose another model.")
}

// Size is the most tokens that the context holds.
func (c *Context) Size() int { return c.size }

// Chunk is the most tokens that Read takes at once.
func (c *Context) Chunk() int { return c.chunk }

// LimitChunk changes Chunk, up to what the context was made for.
func (c *Context) LimitChunk(tokens int) { c.chunk = max(min(tokens, int(yzma.NUBatch(c.handle))), 1) }

// Undo is how many tokens of a pass Rewind can take back at no loss, if they and the token before them were outputs.
func (c *Context) Undo() int {
	if c.recurrent {
		return c.snapshots
	}
	return MaxOutputs - 1
}

// ReadEach runs one pass in which each sequence reads its token, and keeps the logits of them all. The sequences come
// in the context's order. After an error the context is empty.
func (c *Context) ReadEach(sequences []*Sequence, tokens []Token) error {
	if err := c.admit(len(tokens)); err != nil {
		return err
	}
	for i, s := range sequences {
		if err := c.batch.Add(yzma.Token(tokens[i]), s.position(), s.id[:], true); err != nil {
			return fmt.Errorf("filling a batch: %w", err)
		}
	}
	if err := c.decode(); err != nil {
		return err
	}
	for _, s := range sequences {
		s.length, s.valid = s.length+1, 0
	}
	return nil
}

// decode runs a pass of the context's batch. After an error the context is empty.
func (c *Context) decode() error {
	return c.pass(func() (int32, error) { return yzma.Decode(c.handle, c.batch) })
}

// process is decode for a batch that may have embeddings.
func (c *Context) process(batch yzma.BatchExt) error {
	return c.pass(func() (int32, error) { return yzma.Process(c.handle, yzma.ProcessTypeDecode, batch) })
}

func (c *Context) pass(run func() (status int32, err error)) error {
	c.written = true
	var status int32
	reason, _ := c.model.lib.log.record(func() { status, _ = run() })
	if status == 0 {
		return nil
	}
	c.Clear()
	return fault.New(fault.Runtime, "The model failed to compute: %s.", reason).
		Fix("Close other programs that use the graphics card, and load the model again.")
}

// admit starts a batch, if one of so many tokens fits.
func (c *Context) admit(tokens int) error {
	if tokens == 0 || tokens > c.chunk || tokens > c.Room() {
		return fmt.Errorf("reading %d tokens with room for %d: out of the context's range", tokens, c.Room())
	}
	return c.batch.Clear()
}

// Room is how many more tokens the sequences can take together.
func (c *Context) Room() int {
	room := c.size
	for _, s := range c.Sequences {
		room -= s.length
	}
	return room
}

// Logits waits for the last pass and returns the logits after one of its tokens: 0 is the last, 1 the one before.
// They are valid until the next Read.
func (c *Context) Logits(fromEnd int) ([]float32, error) {
	logits, err := yzma.GetLogitsIth(c.handle, int32(-1-fromEnd), c.model.Vocabulary.size)
	if err != nil || logits == nil {
		return nil, fault.New(fault.Unsupported, "The model gives no logits.").Fix("Choose a model that writes text.")
	}
	return logits, nil
}

// Wait returns when the device has finished the last pass.
func (c *Context) Wait() { _ = yzma.Synchronize(c.handle) } // fails only without a context

// Clear empties every sequence. It also zeroes the memory, since attention spreads a NaN even from a cell that is free.
func (c *Context) Clear() {
	c.Wait()
	if c.written { // a KV in RAM may have gigabytes
		_ = yzma.MemoryClear(c.memory, true) // fails only for a model that keeps no state
		c.written = false
	}
	c.forget()
}

// ClearBlank is Clear after passes of which nothing was computed, so that the memory still holds zeros.
func (c *Context) ClearBlank() {
	c.Wait()
	_ = yzma.MemoryClear(c.memory, false) // as in Clear
	c.written = false
	c.forget()
}

func (c *Context) forget() {
	for _, s := range c.Sequences {
		s.length, s.valid, s.lags = 0, 0, nil
	}
}

// Release frees the context's memory, and leaves it empty and without room until Remake.
func (c *Context) Release() {
	if c.handle == 0 {
		return
	}
	c.Wait()
	_ = yzma.BatchExtFree(c.rows) // fails only without a batch
	_ = yzma.Free(c.handle)       // as Wait
	_ = yzma.BatchFree(c.batch)
	c.handle = 0
	c.memory = 0
	c.rows = 0
	c.size = 0
	c.written = false
	c.Allocations = nil
	c.forget()
}

// Close frees the context.
func (c *Context) Close() { c.Release() }
