package vision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/picture"
	"shale/internal/fault"
	"shale/internal/units"
)

const (
	defaultCacheBytes = 256 * units.MiB
	defaultIdle       = 2 * time.Minute
	timesKept         = 60
)

// Options say how an encoder runs. Zero values take the defaults.
type Options struct {
	Card       *ggml.Device // nil runs it on the CPU
	Fallback   string       // why there is no Card although one was wanted
	Threads    int
	MaxTokens  int // from LeastTokens to MostTokens; by default CPUTokens or GPUTokens
	CacheBytes int64
	Idle       time.Duration // how long its memory is kept after the last picture
}

// Encoder encodes one picture at a time. Its methods are safe for concurrent use.
type Encoder struct {
	lib     *llama.Library
	file    *File
	options Options

	turn    chan struct{} // its holder owns the fields below
	session *session
	idle    *time.Timer
	used    time.Time
	broken  bool // the card has failed, and not for want of memory
	closed  bool

	mu    sync.Mutex // guards the fields below
	stats Stats
	cache cache
}

// New returns an encoder that takes no memory before its first picture. The caller closes it.
func New(lib *llama.Library, f *File, o Options) *Encoder {
	o.Threads, o.Idle = cmp.Or(o.Threads, llama.Cores()), cmp.Or(o.Idle, defaultIdle)
	if o.Card != nil {
		o.MaxTokens = cmp.Or(o.MaxTokens, GPUTokens)
	}
	o.MaxTokens = cmp.Or(o.MaxTokens, CPUTokens)
	e := &Encoder{lib: lib, file: f, options: o, turn: make(chan struct{}, 1), cache: cache{budgetBytes: cmp.Or(o.CacheBytes, defaultCacheBytes)}}
	e.stats = Stats{Enabled: true, File: f.Path, FileBytes: f.stamp.bytes, Projector: f.Projector, MaxTokens: o.MaxTokens}
	e.place(o.Card, o.Fallback)
	return e
}

// Layout fits a picture under the encoder's cap. The cap stays if the CPU takes over, so that a conversation's
// pictures keep their place in the caches.
func (e *Encoder) Layout(p *picture.Picture) Layout { return e.file.Layout(p, e.options.MaxTokens) }

// Encode returns the rows of all a layout's spans. The caller must not change them.
func (e *Encoder) Encode(ctx context.Context, l Layout) ([]float32, error) {
	if rows := e.cached(l); rows != nil {
		return rows, nil
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if e.closed {
		return nil, fault.New(fault.NoModel, "The model was unloaded.").Fix("Load one and send the picture again.")
	}
	if rows := e.cached(l); rows != nil { // another request had the same picture
		return rows, nil
	}
	runtime.LockOSThread() // drivers keep state for each thread that calls them
	defer runtime.UnlockOSThread()
	defer e.rest()
	began := time.Now()
	rows, err := e.encode(ctx, l)
	e.update(func(s *Stats) {
		if err == nil && ctx.Err() != nil { // under the lock, so that Forget comes either before this or after the put
			rows, err = nil, ctx.Err()
		}
		switch took := time.Since(began); {
		case err == nil:
			e.cache.put(entry{l.key, rows})
			s.count(l, false, took)
			s.Times, s.Err = append(s.Times[max(len(s.Times)+1-timesKept, 0):], took), nil
		case ctx.Err() == nil:
			s.Failures, s.Err = s.Failures+1, err
		}
	})
	return rows, err
}

// encode tries the card, if it may, and then the CPU.
func (e *Encoder) encode(ctx context.Context, l Layout) ([]float32, error) {
	card := e.options.Card
	if card != nil && !e.broken && (e.session == nil || e.session.device == *card) {
		rows, err := e.encodeOn(ctx, card, l)
		if _, elsewhere := errors.AsType[*fault.Error](err); err == nil || ctx.Err() != nil || elsewhere {
			return rows, err
		}
		e.broken = !errors.Is(err, errNoRoom)
		note := fmt.Sprintf("Pictures are read on the CPU instead of %s, because %v.", card.Description, err)
		slog.Warn(note)
		e.update(func(s *Stats) { s.Failures++ })
		e.place(nil, note)
	}
	rows, err := e.encodeOn(ctx, &e.lib.CPU, l)
	switch _, explained := errors.AsType[*fault.Error](err); {
	case err == nil || ctx.Err() != nil || explained:
		return rows, err
	case errors.Is(err, errNoRoom):
		return nil, fault.New(fault.TooLarge, "The picture encoder needs %s of RAM, which is not free.", units.Bytes(e.file.MemoryBytes(e.options.MaxTokens))).
			Change("engine.image_tokens", "Close other programs, or lower %s.")
	}
	return nil, fault.New(fault.Runtime, "The picture encoder failed on the CPU: %w.", err).Fix("Download its mmproj file again.")
}

func (e *Encoder) encodeOn(ctx context.Context, device *ggml.Device, l Layout) (rows []float32, err error) {
	if e.session == nil {
		// Past what is free, Windows would page the card's memory out instead of refusing.
		if free, _ := device.Memory(); device.Kind != ggml.CPU && free < e.file.MemoryBytes(e.options.MaxTokens) {
			return nil, errNoRoom
		}
		s, err := start(ctx, e.lib, e.file, *device, e.options.Threads)
		if err != nil {
			return nil, err
		}
		e.session = s
		e.update(func(s *Stats) { s.Up, s.Starts, s.MemoryBytes = true, s.Starts+1, e.session.bytes() })
		if device.Kind != ggml.CPU {
			e.place(device, "")
		}
	}
	for _, pixels := range e.file.pixels(l) {
		span, err := e.session.encode(ctx, pixels)
		if err != nil {
			if !errors.Is(err, ctx.Err()) {
				e.stop()
			}
			return nil, err
		}
		if rows == nil {
			rows = span
		} else {
			rows = slices.Concat(rows, span) // leaves no spare capacity for the cache to overlook
		}
	}
	e.update(func(s *Stats) { s.MemoryBytes = e.session.bytes() })
	return rows, nil
}

// rest has the memory given back unless another picture comes in time.
func (e *Encoder) rest() {
	if e.used = time.Now(); e.idle != nil {
		e.idle.Stop()
	}
	e.idle = time.AfterFunc(e.options.Idle, func() {
		e.turn <- struct{}{}
		defer func() { <-e.turn }()
		if time.Since(e.used) >= e.options.Idle {
			e.stop()
		}
	})
}

func (e *Encoder) stop() {
	if e.session == nil {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	e.session.close()
	e.session = nil
	e.update(func(s *Stats) { s.Up, s.Stops, s.MemoryBytes = false, s.Stops+1, 0 })
}

// Close waits for the picture under way, so cancel that first, and frees all memory.
func (e *Encoder) Close() {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	if e.closed = true; e.idle != nil {
		e.idle.Stop()
	}
	e.stop()
}
