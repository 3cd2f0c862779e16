package hardware

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"time"

	"shale/internal/fault"
)

// patience is how long a child may stay silent. A first start compiles kernels.
const patience = 3 * time.Minute

// cudaPatience is longer, since for a card that the pack has no machine code for, the driver compiles all of it.
const cudaPatience = 15 * time.Minute

// listPatience is the same for a child that only starts the drivers.
const listPatience = time.Minute

// ask has a child do a job, and passes on its messages until take reports the last. A child that crashes or stays
// silent for too long is an error.
func ask(ctx context.Context, j job, patience time.Duration, take func(message) (last bool)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	messages, ended, err := start(ctx, j)
	if err != nil {
		return fault.New(fault.Runtime, "The process that tries the graphics driver does not start: %w.", err).
			Fix("Check that no security program blocks Shale.")
	}
	const remedy = "Update the graphics driver, and restart the computer."
	for {
		select {
		case m := <-messages:
			if m.Failure != "" {
				return fault.New(fault.Runtime, "%s", m.Failure)
			}
			if take(m) {
				awaitExit(ctx, ended)
				return nil
			}
		case how := <-ended:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return fault.New(fault.Runtime, "The runtime or the graphics driver crashed (%s).", how).Fix(remedy)
		case <-time.After(patience):
			return fault.New(fault.Runtime, "The graphics driver did not answer within %v.", patience).Fix(remedy)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitExit lets a child give its memory back before anyone reads what is free. One that hangs in a driver may never.
func awaitExit(ctx context.Context, ended <-chan string) {
	select {
	case <-ended:
	case <-ctx.Done():
	case <-time.After(5 * time.Second):
	}
}

// start runs a child until ctx ends. After its last message, ended tells how it ended.
func start(ctx context.Context, j job) (_ <-chan message, ended <-chan string, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, self, childFlag)
	hideWindow(cmd)
	input, inputErr := cmd.StdinPipe() // Wait closes both
	output, outputErr := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	messages, end := make(chan message), make(chan string, 1)
	go func() {
		_ = json.NewEncoder(input).Encode(j) // fails if the child is gone, which Wait reports
		words := relay(ctx, output, messages)
		_ = cmd.Wait() // ProcessState says the same
		end <- strings.TrimSuffix(fmt.Sprintf("%v: %s", cmd.ProcessState, words), ": ")
	}()
	return messages, end, nil
}

// relay passes on the messages in a child's output, and returns the line that says most of a crash.
func relay(ctx context.Context, output io.Reader, messages chan<- message) (words string) {
	crashed := false
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		line = strings.TrimSpace(line)
		var m message
		if text, marked := strings.CutPrefix(line, messageMark); marked && json.Unmarshal([]byte(text), &m) == nil {
			select {
			case messages <- m:
			case <-ctx.Done():
			}
		} else if line != "" {
			slog.Debug(line, "from", "probe")
			if !crashed { // what follows the first sign of a crash is its stacks
				words, crashed = fmt.Sprintf("%.200s", line), startsCrash(line)
			}
		}
		if err != nil {
			return words
		}
	}
}

func startsCrash(line string) bool {
	for _, sign := range []string{"SIG", "Exception 0x", "panic:", "fatal error:", "GGML_ASSERT", "what():", "CUDA error", "ROCm error"} {
		if strings.Contains(line, sign) {
			return true
		}
	}
	return false
}

func list(ctx context.Context, runtimeDir string) (found listing, err error) {
	err = ask(ctx, job{Runtime: runtimeDir}, listPatience, func(m message) bool {
		if m.Listing != nil {
			found = *m.Listing
		}
		return m.Listing != nil
	})
	return found, err
}
