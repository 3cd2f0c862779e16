package hardware

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/probe"
	"shale/engine/runner"
)

// childFlag starts a child. It is a flag so that a test binary that lacks RunChild refuses it, and does not run its
// tests again.
const childFlag = "--probe-child"

// messageMark starts the child's own lines, since drivers write to its output too.
const messageMark = "shale-probe: "

// job is what a child is asked, on its input.
type job struct {
	Runtime       string
	Device        string // ggml's name; empty asks for the listing
	Steps         []probe.Step
	Full          bool
	AllocateBytes int64
}

// listing is what a pack offers.
type listing struct {
	CPU      string
	Backends []string
	Devices  []device
	Problems []string
}

type device struct {
	Name string // ggml's
	Card plan.Card
}

// message is one line of a child's answer. An empty one shows that it is still at work.
type message struct {
	Listing *listing      `json:",omitempty"`
	Result  *probe.Result `json:",omitempty"`
	Failure string        `json:",omitempty"`
}

// RunChild does a child's job if args, the command line without the program's name, is that of a child.
// The caller then exits with the code. A test binary that probes calls it in TestMain.
func RunChild(args []string) (exitCode int, isChild bool) {
	if len(args) != 1 || args[0] != childFlag {
		return 0, false
	}
	ShowAllCards()
	send := func(m message) {
		line, _ := json.Marshal(m) // every number in it is finite
		fmt.Printf("\n%s%s\n", messageMark, line)
	}
	var j job
	err := json.NewDecoder(os.Stdin).Decode(&j)
	if err == nil {
		done := make(chan error, 2)
		go func() { done <- j.run(send) }()
		go func() { // the input ends when the parent does
			_, _ = io.Copy(io.Discard, os.Stdin)
			done <- io.EOF
		}()
		err = <-done
	}
	if err != nil {
		send(message{Failure: err.Error()})
		return 1, true
	}
	return 0, true
}

func (j job) run(send func(message)) error {
	lib, err := llama.Open(j.Runtime)
	if err != nil {
		return err
	}
	if j.Device == "" {
		send(message{Listing: listDevices(lib)})
		return nil
	}
	devices := lib.Devices()
	i := slices.IndexFunc(devices, func(d ggml.Device) bool { return d.Name == j.Device })
	if i < 0 {
		return fmt.Errorf("the runtime no longer offers %s", j.Device)
	}
	for _, step := range j.Steps {
		result := probe.Run(lib, devices[i], step, probe.Options{Full: j.Full, AllocateBytes: j.AllocateBytes, Alive: func() { send(message{}) }})
		send(message{Result: &result})
	}
	return nil
}

func listDevices(lib *llama.Library) *listing {
	l := &listing{CPU: lib.CPU.Description, Backends: lib.Backends(), Problems: lib.BackendProblems()}
	for _, c := range runner.Cards(lib) {
		l.Devices = append(l.Devices, device{c.Device.Name, c.Card})
	}
	return l
}
