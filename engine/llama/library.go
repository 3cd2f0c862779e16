// Package llama binds llama.cpp through yzma: models, their vocabularies and contexts. It turns llama.cpp's
// failures into faults.
package llama

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"shale/engine/ggml"
	_ "shale/engine/llama/fficache" // for its init
	"shale/internal/fault"
)

// Version is the llama.cpp release whose struct layouts yzma mirrors.
const Version = "0.9.0"

// Library is the process's llama.cpp with its backends.
type Library struct {
	*ggml.Library
	CPU ggml.Device
	dir string
	log *logWatcher

	reserve uintptr // see findReserve
}

// loaded mirrors a fact of the process: yzma binds one llama.cpp, which cannot be unloaded.
var loaded struct {
	sync.Mutex
	library *Library
}

// Open loads the runtime pack in dir. Later calls return the same Library, or a fault if they name another pack.
func Open(dir string) (*Library, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("finding the runtime pack: %w", err)
	}
	loaded.Lock()
	defer loaded.Unlock()
	if l := loaded.library; l != nil {
		if l.dir != dir {
			return nil, fault.New(fault.Runtime, "The runtime has changed from %s to %s.", l.dir, dir).Fix("Restart Shale to use it.")
		}
		return l, nil
	}
	loaded.library, err = open(dir)
	return loaded.library, err
}

func open(dir string) (*Library, error) {
	module, err := ggml.OpenChecked(dir, "llama", "llama_version", Version)
	if err != nil {
		return nil, err
	}
	base, err := ggml.Open(dir)
	if err != nil {
		return nil, err
	}
	const remedy = "Run `shale setup` to install the runtime again."
	if err := yzma.Load(dir); err != nil {
		return nil, fault.New(fault.Runtime, "llama.cpp in %s is incomplete: %w.", dir, err).Fix(remedy)
	}
	l := &Library{Library: base, dir: dir, log: watchLog(), reserve: findReserve(module)}
	if err := yzma.Init(); err != nil {
		return nil, fault.New(fault.Runtime, "The backends in %s do not load: %w.", dir, err).Fix(remedy)
	}
	devices := l.Devices()
	cpu := slices.IndexFunc(devices, func(d ggml.Device) bool { return d.Kind == ggml.CPU })
	if cpu < 0 {
		return nil, fault.New(fault.Runtime, "%s holds no CPU backend that loads on this PC.", dir).Fix(remedy)
	}
	l.CPU = devices[cpu]
	return l, nil
}

// Cores is the number of cores worth computing on: physical ones, and on hybrid CPUs the fast ones.
func Cores() int { return int(yzma.Threads()) }

// Threads is a pool of ggml's CPU threads. Builds without OpenMP start threads for every graph unless given one.
type Threads struct {
	pool  yzma.Threadpool
	count int
	cpu   ggml.Device
}

// NewThreads starts a pool. Close it after its users. A busy pool's threads spin between graphs, which pays only if
// the CPU computes in every layer; otherwise they would burn every core while the card works.
func (l *Library) NewThreads(count int, busy bool) (*Threads, error) {
	params := yzma.ThreadpoolParamsDefault(int32(count))
	if !busy {
		params.Poll = 0
	}
	pool, err := yzma.ThreadpoolNew(&params)
	if err != nil {
		return nil, fault.New(fault.Runtime, "Starting %d threads failed: %w.", count, err).Change("engine.threads", "Lower %s.")
	}
	return &Threads{pool: pool, count: count, cpu: l.CPU}, nil
}

// NewStream opens a CPU stream that computes on the pool. The caller closes it.
func (t *Threads) NewStream() (ggml.Stream, error) {
	s, err := t.cpu.NewStream()
	if err == nil {
		s.UseThreads(t.cpu, uintptr(t.pool), t.count)
	}
	return s, err
}

// Close ends the threads.
func (t *Threads) Close() { yzma.ThreadpoolFree(t.pool) }
