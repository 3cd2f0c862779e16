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
	Vendor string // asks only which of this make's cards the user's variables leave visible

	Runtime       string
	Device        string // ggml's name; empty asks for the listing
	VulkanIndex   string // makes that device the only one, and so the one that memory is pinned for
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
	Name        string // ggml's
	Card        plan.Card
	VulkanIndex string // empty if unknown
}

// message is one line of a child's answer. An empty one shows that it is still at work.
type message struct {
	Listing *listing      `json:",omitempty"`
	Result  *probe.Result `json:",omitempty"`
	Shown   []string      `json:",omitempty"`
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
	if j.Vendor != "" {
		shown, err := shownByDriver(j.Vendor)
		if err == nil {
			send(message{Shown: shown})
		}
		return err
	}
	if j.VulkanIndex != "" {
		setVariable(ggml.VulkanDevices, j.VulkanIndex)
		j.Device = ggml.Vulkan + "0"
	}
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
	cards := runner.Cards(lib)
	for i, index := range vulkanIndices(cards) {
		l.Devices = append(l.Devices, device{cards[i].Device.Name, cards[i].Card, index})
	}
	return l
}
