package llama

import (
	"fmt"

	"github.com/hybridgroup/yzma/exp/speculative"
	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"shale/fault"
	"shale/units"
)

// MaxOutputs is the most tokens of one pass whose logits can be asked for. Each costs a row of the vocabulary.
const MaxOutputs = 8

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
	KVInRAM     bool  // keep KV and recurrent state in RAM, and attend on the CPU
}

// Context is one sequence of tokens and the model's state after them. One goroutine at a time drives it.
type Context struct {
	Allocations []Allocation

	model  *Model
	handle yzma.Context
	memory yzma.Memory
	batch  yzma.Batch
	chunk  int
	size   int
	length int

	recurrent bool // it has state that only a snapshot can take back
	snapshots int
	valid     int // how many snapshots are of the present text
}

// NewContext allocates a context.
func (m *Model) NewContext(o ContextOptions) (*Context, error) {
	c, err := m.newContext(o, yzma.ContextTypeDefault)
	if err == nil && o.States {
		speculative.SetEmbeddingsNextN(c.handle, true, false)
	}
	return c, err
}

func (m *Model) newContext(o ContextOptions, kind yzma.ContextType) (*Context, error) {
	params := yzma.ContextDefaultParams()
	params.NCtx, params.NBatch, params.NUbatch = uint32(o.Tokens), uint32(o.ChunkTokens), uint32(o.ChunkTokens)
	params.NThreads, params.NThreadsBatch = int32(o.Threads.count), int32(o.Threads.count)
	params.NOutputsMax, params.NOutputsMaxPerSeq, params.MoeCacheSize = MaxOutputs, MaxOutputs, uint64(o.CacheBytes)
	params.CtxType, params.NRsSeq = kind, uint32(o.Snapshots)
	if o.KVInRAM {
		params.Offload_kqv = 0
	}
	if o.Int8KV {
		params.TypeK, params.TypeV = yzma.GGMLTypeQ8_0, yzma.GGMLTypeQ8_0
	}
	m.lib.log.take()
	handle, _ := yzma.InitFromModel(m.handle, params)
	reason, allocations := m.lib.log.take()
	if handle == 0 {
		return nil, contextFault(o, reason)
	}
	yzma.AttachThreadpool(handle, uintptr(o.Threads.pool), uintptr(o.Threads.pool))
	memory, _ := yzma.GetMemory(handle) // fails only without a context
	chunk, snapshots := int(yzma.NUBatch(handle)), int(yzma.NRsSeq(handle))
	return &Context{
		Allocations: allocations, model: m, handle: handle, memory: memory, chunk: chunk,
		size: min(o.Tokens, int(yzma.NCtx(handle))), batch: yzma.BatchInit(int32(chunk), 0, 1),
		snapshots: snapshots, recurrent: snapshots > 0 || yzma.ModelIsRecurrent(m.handle) || yzma.ModelIsHybrid(m.handle),
	}, nil
}

func contextFault(o ContextOptions, reason string) error {
	switch {
	case outOfMemory(reason):
		return fault.New(fault.TooLarge, "There is not enough memory for a context of %s tokens: %s.", units.Count(o.Tokens), reason).
			Fix("Lower it with --context, or close other programs.")
	case o.Int8KV:
		return fault.New(fault.Unsupported, "llama.cpp cannot run this model with int8 KV: %s.", reason).Fix("Use --kv f16.")
	}
	return fault.New(fault.Unsupported, "llama.cpp cannot run this model: %s.", reason).Fix("Choose another model.")
}

// Size is the most tokens that the context holds.
func (c *Context) Size() int { return c.size }

// Chunk is the most tokens that Read takes at once.
func (c *Context) Chunk() int { return c.chunk }

// Undo is how many tokens of a pass Rewind can take back at no loss, if they and the token before them were outputs.
func (c *Context) Undo() int {
	if c.recurrent {
		return c.snapshots
	}
	return MaxOutputs - 1
}

// Len is the number of tokens read.
func (c *Context) Len() int { return c.length }

// Read runs one pass over tokens, and keeps the logits of the last outputs of them. It may return before the device
// has finished. After an error the context is empty.
func (c *Context) Read(tokens []Token, outputs int) error {
	if len(tokens) == 0 || len(tokens) > c.chunk || c.length+len(tokens) > c.size || outputs > min(len(tokens), MaxOutputs) {
		return fmt.Errorf("reading %d tokens with %d outputs after %d: out of the context's range", len(tokens), outputs, c.length)
	}
	if err := c.fill(tokens, outputs); err != nil {
		return fmt.Errorf("filling a batch: %w", err)
	}
	if status, _ := yzma.Decode(c.handle, c.batch); status != 0 {
		return c.failure()
	}
	c.length, c.valid = c.length+len(tokens), min(c.snapshots, outputs-1)
	return nil
}

// failure empties the context after a pass has failed, and says why it did.
func (c *Context) failure() error {
	reason, _ := c.model.lib.log.take()
	c.Rewind(0)
	return fault.New(fault.Runtime, "The model failed to compute: %s.", reason).
		Fix("Close other programs that use the graphics card, and load the model again.")
}

func (c *Context) fill(tokens []Token, outputs int) error {
	if err := c.batch.Clear(); err != nil {
		return err
	}
	sequence := []yzma.SeqId{0}
	for i, t := range tokens {
		if err := c.batch.Add(yzma.Token(t), yzma.Pos(c.length+i), sequence, i >= len(tokens)-outputs); err != nil {
			return err
		}
	}
	return nil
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

// Rewind forgets all but the first tokens. Recurrent state goes back only once after a pass, as far as Undo says;
// otherwise a model that has any forgets them all: see Len.
func (c *Context) Rewind(keep int) {
	if keep > 0 && keep >= c.length {
		return
	}
	// llama.cpp would also restore a snapshot that the last pass did not write, which is of some older text.
	possible := !c.recurrent || c.length-keep <= c.valid
	c.valid = 0
	if keep > 0 && possible {
		if ok, _ := yzma.MemorySeqRm(c.memory, 0, yzma.Pos(keep), -1); ok {
			c.length = keep
			return
		}
	}
	c.Wait()
	_ = yzma.MemoryClear(c.memory, true) // fails only for a model that keeps no state
	c.length = 0
}

// Close frees the context.
func (c *Context) Close() {
	c.Wait()
	_ = yzma.Free(c.handle) // as Wait
	_ = yzma.BatchFree(c.batch)
	c.handle = 0
}
