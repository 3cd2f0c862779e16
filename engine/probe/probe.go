// Package probe tries a device out: its memory, its link and its kernels. A faulty driver can end or hang the process
// that does so, so the app calls it only in a child process.
package probe

import (
	"fmt"

	"shale/engine/ggml"
	"shale/engine/llama"
)

// Step names a probe.
type Step string

// The probes, in the order in which they run.
const (
	Allocation Step = "allocation"
	Bandwidth  Step = "bandwidth"
	Kernels    Step = "expert kernels"
	Replay     Step = "graph replay"
)

// Result is what one probe found.
type Result struct {
	Step    Step   `json:"step"`
	Problem string `json:"problem,omitempty"` // a sentence; empty if the probe passed

	AskedBytes int64 `json:"asked_bytes,omitempty"` // Allocation
	GivenBytes int64 `json:"given_bytes,omitempty"`

	PinnedBytesPerS float64 `json:"pinned_bytes_per_s,omitempty"` // Bandwidth; 0 if no memory can be pinned, and on the CPU
	PlainBytesPerS  float64 `json:"plain_bytes_per_s,omitempty"`  // from ordinary memory; on the CPU, all cores reading it

	Runs       int      `json:"runs,omitempty"`        // Kernels and Replay: results compared with the reference
	WorstError float64  `json:"worst_error,omitempty"` // relative to the reference's size
	Types      []string `json:"types,omitempty"`       // the types of weights that were tried
	Lacking    []string `json:"lacking,omitempty"`     // those without a kernel
	Vector     []string `json:"vector,omitempty"`      // on the CPU, those that Shale's own vector kernels were tried on too
}

// Steps lists the probes of a full test, or of a quick one that only shows whether the device computes right.
func Steps(full bool) []Step {
	if full {
		return []Step{Allocation, Bandwidth, Kernels, Replay}
	}
	return []Step{Allocation, Kernels}
}

// Options say how far to go.
type Options struct {
	Full bool
	// AllocateBytes is how much Allocation asks for; it asks for a little if this is less.
	AllocateBytes int64
	// Alive is called between the pieces of a long probe. It may be nil.
	Alive func()
}

// prober holds what the probes of one device share.
type prober struct {
	Options
	lib    *llama.Library
	device ggml.Device
	stream ggml.Stream
}

// Run runs one probe.
func Run(lib *llama.Library, device ggml.Device, step Step, o Options) Result {
	r := Result{Step: step}
	if o.Alive == nil {
		o.Alive = func() {}
	}
	stream, err := device.NewStream()
	if err != nil {
		r.Problem = err.Error()
		return r
	}
	defer stream.Close()
	p := prober{o, lib, device, stream}
	switch step {
	case Allocation:
		err = p.allocate(&r)
	case Bandwidth:
		err = p.timeCopies(&r)
	case Kernels:
		err = p.checkKernels(&r)
	case Replay:
		err = p.checkReplay(&r)
	default:
		err = fmt.Errorf("there is no probe %q", step)
	}
	if err != nil {
		r.Problem = err.Error()
	}
	return r
}
