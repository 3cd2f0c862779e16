package tier

import (
	"errors"
	"slices"

	"shale/engine/ggml"
	"shale/engine/kernel"
	"shale/engine/tier/transfer"
	"shale/internal/fault"
)

// StreamedKV says how a context's keys and values reach the card from RAM. Its zero value keeps them on the card.
type StreamedKV struct {
	HotCells      int // of each layer, on the card
	PassTokens    int // the most of a pass
	PinLimitBytes int64
}

// kvState is what the tier knows of its context's streamed KV.
type kvState struct {
	StreamedKV
	attended [][2]*ggml.Tensor // the keys and values of each layer
	written  bool              // by the card
	unknown  error             // why they cannot be streamed
	stream   *transfer.KVStream
}

// Attach gives the tier the next context that is made. That computes nothing until Start, or for a later one, Resume.
func (t *Tier) Attach(kv StreamedKV) {
	t.closeKV()
	t.kv = kvState{StreamedKV: kv}
	t.proxy.TrackCompute(t)
	if kv.HotCells > 0 {
		t.proxy.HostKV(kv.PinLimitBytes)
	}
}

// Suspend comes before the context is closed for another. The card must be idle. The cache shrinks to its smallest,
// to make room, until Resize.
func (t *Tier) Suspend() {
	t.endPrefill()
	for _, event := range t.events() { // on Vulkan they point into the context's stream
		event.Synchronize()
	}
	t.endLoan()
	t.suspended = true
	_ = t.allocate(t.SmallestBytes()) // it keeps the chunk that it has, and allocates nothing
}

// Resume follows the making of the context that Attach was for.
func (t *Tier) Resume() error {
	t.suspended = false
	return t.openKV()
}

// surveyKV learns the layers that attend from the graphs that a new context reserves.
func (t *Tier) surveyKV(nodes []*ggml.Tensor) {
	kv := &t.kv
	if kv.HotCells == 0 || kv.stream != nil || kv.unknown != nil {
		return
	}
	kv.written = kv.written || slices.ContainsFunc(nodes, t.proxy.HoldsKV)
	var attentions []*ggml.Tensor
	attentions, kv.unknown = t.reader.Attentions(nodes, t.proxy.HoldsKV)
	for _, n := range attentions {
		if planes := [2]*ggml.Tensor{n.Src[1].Owner(), n.Src[2].Owner()}; !slices.Contains(kv.attended, planes) {
			kv.attended = append(kv.attended, planes)
		}
	}
}

func (t *Tier) openKV() (err error) {
	kv := &t.kv
	if kv.unknown == nil && kv.written && len(kv.attended) == 0 {
		kv.unknown = errors.New("the card leaves its attention to the CPU")
	}
	if kv.unknown != nil {
		return fault.New(fault.Unsupported, "The expert tier cannot stream this model's KV: %w.", kv.unknown)
	}
	if len(kv.attended) == 0 {
		return nil
	}
	shape := transfer.KVShape{HotCells: kv.HotCells, PassTokens: kv.PassTokens, DecodeTokens: DecodeTokens, Each: t.each}
	kv.stream, err = transfer.NewKVStream(t.lib.Library, t.proxy, t.staging, kv.attended, shape)
	kv.stream.Uploaded = t.prefill.kvUploaded
	t.launcher.KV = kv.stream
	return err
}

// each shares out work among the threads that compute the CPU's experts, which spin between two layers.
func (t *Tier) each(count int, part func(int)) {
	var team *kernel.Team
	if t.cpu != nil {
		team = t.cpu.team
	}
	team.Each(count, part)
}

func (t *Tier) countKV() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.KVReads += t.kv.stream.Reads
	t.stats.KVHits += t.kv.stream.Hits
	t.kv.stream.KVCounts = transfer.KVCounts{}
}

func (t *Tier) closeKV() {
	if t.kv.stream != nil {
		t.kv.stream.Close()
		t.kv.stream = nil
		t.launcher.KV = nil
	}
}

// ForgetKV follows any change of the context's KV but a pass's. The card must be idle.
func (t *Tier) ForgetKV() {
	if t.kv.stream != nil {
		t.kv.stream.Forget()
	}
}

// KVBytes is what streaming the KV takes of the card.
func (t *Tier) KVBytes() int64 {
	if t.kv.stream == nil {
		return 0
	}
	return t.kv.stream.Bytes()
}
