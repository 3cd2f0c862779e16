// Package mcp lets an agent manage Shale over the Model Context Protocol.
//
// This process loads no model. It asks the running Shale through its API, and leaves a setup or a server to a process
// of its own, so a driver can neither end the session nor write into it.
package mcp

import (
	"context"
	"errors"
	"io"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"shale/installer"
	"shale/installer/agents"
)

// Backend is what the commands of the same names do. Its methods are called concurrently.
type Backend interface {
	// Find asks who has the API's port.
	Find(ctx context.Context) (agents.Server, error)
	// Status describes the running Shale.
	Status(ctx context.Context) (Status, error)
	Models(ctx context.Context) (offers []installer.Offer, chosen string, err error)
	// Plan says what `shale setup --yes` would do with these flags.
	Plan(ctx context.Context, flags []string) (model, plan string, err error)
	// Launch says how to serve a model, or for "" the stored one. It fails if that would begin a download.
	Launch(ctx context.Context, model string) (Launch, error)
	Connect(ctx context.Context, request agents.Request) (agents.Connection, error)
}

// Status is what a running Shale is doing.
type Status struct {
	Text string // all of it, for people
	Work string // in a few words
	Busy bool   // requests run or wait
}

// Launch is a command line that serves a model.
type Launch struct {
	ID   string // as the API names the model
	Args []string
}

// Options say where Shale lives.
type Options struct {
	Home    string
	Version string
}

const instructions = "Shale runs large language models on this PC and serves them over a local API. " +
	"Begin with status. To get a model: models, then install, which first returns a plan for the user to agree to, then start."

// tools are one session's.
type tools struct {
	backend Backend
	home    string
	session context.Context

	changing sync.Mutex // held while a Shale is started or stopped

	mu      sync.Mutex // guards the fields below
	planned plan
	setup   *setup // the latest; nil before the first
}

// Serve answers one client until its input or ctx ends. That ends a setup, but not a Shale that was started.
func Serve(ctx context.Context, b Backend, o Options, in io.Reader, out io.Writer) error {
	session, end := context.WithCancel(ctx)
	t := &tools{backend: b, home: o.Home, session: session}
	defer t.cancelSetup()
	defer end()

	s := sdk.NewServer(&sdk.Implementation{Name: "shale", Version: o.Version}, &sdk.ServerOptions{Instructions: instructions})
	reads, changes := &sdk.ToolAnnotations{ReadOnlyHint: true}, &sdk.ToolAnnotations{IdempotentHint: true}
	add(t, s, t.status, reads, "status", "Say whether Shale is running, with which model, what it is doing, and how an install is getting on.")
	add(t, s, t.models, reads, "models", "List the models on offer and on disk, with their size, how they fit this PC, and the recommendation.")
	add(t, s, t.install, changes, "install", "Set up a model, as `shale setup` does. Without confirm it only returns a plan, with the size of the download: "+
		"show that to the user. With the same answers and confirm it downloads, tests and saves. While that runs, another call reports its progress.")
	add(t, s, t.start, changes, "start", "Start Shale in the background and load an installed model, or load the model of a running Shale. It downloads no model.")
	add(t, s, t.stop, changes, "stop", "End a Shale that start began. Of one that the user began, only free the model's memory until the next request.")
	add(t, s, t.logs, reads, "logs", "Return the last lines of Shale's log.")
	add(t, s, t.benchmark, reads, "benchmark", "Time one request to the running Shale: how fast it reads a prompt and writes a reply.")
	add(t, s, t.connect, changes, "connect", "Show the settings that point a coding agent at Shale, write them into its own file with a backup, or try them.")

	err := s.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: keptOpen{out}})
	if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// notify tells the client of a step, if it has asked for progress.
type notify func(step string)

func add[In, Out any](t *tools, s *sdk.Server, run func(context.Context, In, notify) (Out, error), hints *sdk.ToolAnnotations, name, description string) {
	sdk.AddTool(s, &sdk.Tool{Name: name, Description: description, Annotations: hints},
		func(ctx context.Context, r *sdk.CallToolRequest, in In) (*sdk.CallToolResult, Out, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(t.session, cancel)()
			progress := sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken()}
			out, err := run(ctx, in, func(step string) {
				if progress.ProgressToken != nil && step != "" && step != progress.Message {
					progress.Progress, progress.Message = progress.Progress+1, step
					_ = r.Session.NotifyProgress(ctx, new(progress)) // a client that has gone ends the call
				}
			})
			return nil, out, err
		})
}
