// Package backend says what the window asks of the rest of the app. It links no toolkit, so that a build without a
// window can name these types too.
//
// The window calls every interface here on goroutines of its own, several at a time.
package backend

import (
	"context"

	"shale/engine"
	"shale/telemetry"
)

// Service is all that the window can ask for.
type Service interface {
	Engine
	Library
	Settings
	Setup
	Doctor
	Connector
	// API returns the address that clients use, if there is one, and why it is not the one asked for. It is cheap enough to poll.
	API() (url string, err error)
	// LANURLs are the API's addresses for other computers, while it is shared.
	LANURLs() []string
}

// Installed is a model that a request can name. Stats.Of says what it is doing.
type Installed struct {
	Name          string // for Request.Model
	ID            string // as in Library.Models
	Title         string // for people
	ContextTokens int    // 0 if only a load can tell
	TakesPictures bool
	Default       bool
}

// Engine is the models at work, and the machine that they run on.
type Engine interface {
	// Load makes a catalog id, a path or a Hugging Face name the default model, and downloads it if need be. It blocks;
	// Jobs has the download, and Stats the load and its failure. An empty ref loads the default again.
	Load(ctx context.Context, ref string) error
	// Retry repeats the load or the setup whose failure Stats shows.
	Retry(ctx context.Context) error
	// CancelLoad ends the load that Stats shows. The default model from before goes on.
	CancelLoad()
	// Wake loads the model with that name, unless it is loaded. The default stays the default.
	Wake(ctx context.Context, name string) error
	// Suspend frees the model with that name until its next request. It fails while the model is answering.
	Suspend(name string) error
	// Unload frees the model with that name, or for "" the default.
	Unload(name string)
	// UnloadAll frees every model.
	UnloadAll()
	// Installed lists the models that a Request.Model can name, the default first. It reads the disk.
	Installed() []Installed
	// Title is the default model's name for people. Any other name comes back as it is. It is cheap enough to poll.
	Title(name string) string
	// Generate loads the request's model if need be, and blocks until the reply ends.
	// When ctx ends it returns the partial result and ctx's error.
	Generate(ctx context.Context, request engine.Request, emit func(engine.Event)) (engine.Result, error)
	// Count returns the tokens of a request's prompt, also past the context.
	Count(ctx context.Context, request engine.Request) (int, error)
	// Forget removes from the prompt cache all that the requests of a Request.Owner have left there.
	Forget(owner string) error
	// ClearPrompts empties the prompt cache.
	ClearPrompts() error
	// PromptDiskBytes is the size of the prompt cache's files. It reads the disk.
	PromptDiskBytes() int64
	// Stats describes the default model, and lists the others. It is cheap enough to poll.
	Stats() engine.Stats
	// Telemetry is the latest sample of the machine. It is cheap enough to poll.
	Telemetry() telemetry.Snapshot
	// TelemetryHistory is the last minute's samples, oldest first.
	TelemetryHistory() []telemetry.Snapshot
	// Heat is the expert tier's map for the model with that name, or the zero Heat if that does not use the tier.
	Heat(name string) engine.Heat
}

// Options is the rest of the app, as the window and the tray see it.
type Options struct {
	Version  string
	ChatsDir string // the folder of the stored chats
	// WindowFile keeps the theme, the window's size and the open chat. It may be empty.
	WindowFile string

	// Hidden starts the app in the tray. The window opens all the same if no tray shows the icon.
	Hidden bool
	// Raise brings the window to the front for each value received. It may be nil, and is never closed.
	Raise <-chan struct{}
	// OnQuit is called as soon as the user quits, before the loads and replies under way are waited for.
	OnQuit func()
	// Notices are shown above every page until they are dismissed.
	Notices []Notice
	// Report writes the zip for a bug report, which may take a minute. It may be nil.
	Report func(ctx context.Context) (path string, err error)
}

// Notice is news that belongs to no page, such as a restart after a crash.
type Notice struct {
	Title, Text string
}
