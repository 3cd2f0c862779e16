package synth

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"

	"shale/engine/gguf"
)

// recipe says how to draw a tensor's weights.
type recipe struct {
	typ     gguf.Type
	pattern pattern
	scale   float64
}

type pattern int

const (
	constant pattern = iota // every weight is the scale
	noise                   // the scale multiplies normal numbers, or is that of each quantized block
	walk                    // embeddings that drift from one token to the next
	gains                   // 1 plus scale times a normal number for each channel, the same in every stream
	hashes                  // rows of distinct whole numbers below the scale
)

// gainSpread makes each layer's router see the residual stream differently. Random layers barely change that stream,
// so with equal gains the next layer's experts could be guessed far better than a real model's.
const gainSpread = 0.25

// drift sets the locality of routing. Token t's embedding is part slow AR(1) walk and part noise.
type drift struct {
	share       float64 // the walk's, of the variance
	correlation float64 // from one token to the next
}

// A large model repeats stretches of a pool of weights, since drawing 44 GB would be slower than the disk.
const (
	poolBytes  = 32 << 20
	poolTokens = 1 << 14
)

// Text returns the token at a position of the text on which a full-size model routes like a real model on real text. Every
// 16,384 positions it takes the same walk through the embeddings again, with tokens that it has not had.
func Text(position int) int32 {
	const rounds = 6 // that fit the smallest vocabulary
	return int32(position%poolTokens + position/poolTokens%rounds*2*poolTokens)
}

// Other returns another token for the place of one of Text: it fits the text as well, and has experts of its own.
func Other(token int32) int32 { return token + poolTokens }

// filler draws the weights of one file.
type filler struct {
	tensors []tensor
	rng     *rand.Rand
	pools   map[recipe][]byte // nil if every weight is drawn afresh
	// poolBlocks is the size of each pool, or 0 for about poolBytes.
	poolBlocks int64
}

func newFiller(tensors []tensor, pooled bool) *filler {
	f := &filler{tensors: tensors, rng: rand.New(rand.NewPCG(1, 2))}
	if pooled {
		f.pools = map[recipe][]byte{}
	}
	return f
}

func (f *filler) write(i int, w io.Writer) error {
	t := f.tensors[i]
	blockBytes := t.Type.RowBytes(t.Type.BlockWeights())
	if f.pools != nil && t.pattern != constant && t.pattern != gains {
		return f.repeat(t, blockBytes, w)
	}
	data := f.draw(t, t.Bytes()/blockBytes)
	if t.zero != nil {
		for block := range t.Bytes() / blockBytes {
			if at := block * t.Type.BlockWeights(); t.zero(at/t.Shape[0], at%t.Shape[0]) {
				clear(data[block*blockBytes:][:blockBytes])
			}
		}
	}
	_, err := w.Write(data)
	return err
}

func (f *filler) repeat(t tensor, blockBytes int64, w io.Writer) error {
	blocks := cmp.Or(f.poolBlocks, poolBytes/max(blockBytes, 8))
	if t.pattern == walk {
		blocks = 2 * poolTokens * t.Shape[0]
	}
	if f.pools[t.recipe] == nil {
		f.pools[t.recipe] = f.draw(t, blocks)
	}
	for left := t.Bytes(); left > 0; {
		stretch := f.pools[t.recipe]
		if t.pattern == noise {
			stretch = stretch[f.rng.Int64N(blocks/2)*blockBytes:]
		}
		n, err := w.Write(stretch[:min(left, int64(len(stretch)))])
		if err != nil {
			return err
		}
		left -= int64(n)
	}
	return nil
}

func (f *filler) draw(t tensor, blocks int64) []byte {
	le := binary.LittleEndian
	data := make([]byte, 0, t.Type.RowBytes(blocks*t.Type.BlockWeights()))
	if t.pattern == walk {
		return f.appendWalk(data, t.drift, t.Shape[0], blocks/t.Shape[0])
	}
	if t.pattern == hashes {
		return f.appendHashes(data, t)
	}
	if t.pattern == gains {
		for range blocks / streams {
			data = le.AppendUint32(data, math.Float32bits(float32(1+t.scale*f.rng.NormFloat64())))
		}
		return bytes.Repeat(data, streams)
	}
	for range blocks {
		switch {
		case t.pattern == constant:
			data = le.AppendUint32(data, math.Float32bits(float32(t.scale)))
		case t.Type == gguf.F32:
			data = le.AppendUint32(data, math.Float32bits(float32(t.scale*f.rng.NormFloat64())))
		case t.Type == gguf.BF16:
			data = le.AppendUint16(data, uint16(math.Float32bits(float32(t.scale*f.rng.NormFloat64()))>>16))
		default:
			data = f.appendBlock(data, t.recipe)
		}
	}
	return data
}

// appendWalk adds that many embeddings. The second half has the slow part of the first, and other noise.
func (f *filler) appendWalk(data []byte, d drift, width, tokens int64) []byte {
	state := make([]float64, width)
	for i := range state {
		state[i] = f.rng.NormFloat64()
	}
	step, slow, fast := math.Sqrt(1-d.correlation*d.correlation), math.Sqrt(d.share), math.Sqrt(1-d.share)
	var others []byte
	for range tokens / 2 {
		for i := range state {
			state[i] = d.correlation*state[i] + step*f.rng.NormFloat64()
			data = binary.LittleEndian.AppendUint16(data, half(slow*state[i]+fast*f.rng.NormFloat64()))
			others = binary.LittleEndian.AppendUint16(others, half(slow*state[i]+fast*f.rng.NormFloat64()))
		}
	}
	return append(data, others...)
}

func (f *filler) appendHashes(data []byte, t tensor) []byte {
	for range t.Shape[1] {
		for _, n := range f.rng.Perm(int(t.scale))[:t.Shape[0]] {
			data = binary.LittleEndian.AppendUint32(data, uint32(n))
		}
	}
	return data
}
