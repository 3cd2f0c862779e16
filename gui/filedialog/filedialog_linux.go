package filedialog

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/godbus/dbus/v5"
)

// The portal is called without Fyne's binding for it, which turns a "+" in a name into a space, panics when a dialog
// fails, and cannot be cancelled.
const (
	portalName       = "org.freedesktop.portal.Desktop"
	portalPath       = "/org/freedesktop/portal/desktop"
	chooserInterface = "org.freedesktop.portal.FileChooser"
	requestInterface = "org.freedesktop.portal.Request"

	// startPatience is how long the portal may take to start.
	startPatience = 8 * time.Second
	// folderVersion is the first version of the interface that can ask for a folder.
	folderVersion = 3
)

// The portal's response codes. Any other is a failure, but GTK's backend also gives one for a dialog closed with Esc.
const (
	chosen    = 0
	cancelled = 1
)

// failsWithin tells a dialog that could not be shown from one that a person has closed.
const failsWithin = 500 * time.Millisecond

// filter is the portal's a(sa(us)): a name, and patterns of kind 0, which are globs.
type filter struct {
	Name     string
	Patterns []pattern
}

type pattern struct {
	Kind uint32
	Glob string
}

// Ask blocks until the user has chosen or ctx ends. It returns no paths if the user has cancelled.
func Ask(ctx context.Context, r Request) (paths []string, err error) {
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNone, err)
	}
	defer bus.Close() // the portal then closes a dialog that is still open

	signals := make(chan *dbus.Signal, 8)
	request, err := open(ctx, bus, r, signals)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNone, err)
	}
	opened := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case signal, connected := <-signals:
			if !connected {
				return nil, ErrNone
			}
			if signal.Path == request {
				return readResponse(signal, time.Since(opened))
			}
		}
	}
}

// open listens for the response before it asks, since that may come at once.
func open(ctx context.Context, bus *dbus.Conn, r Request, signals chan<- *dbus.Signal) (request dbus.ObjectPath, err error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if err := bus.Auth(nil); err != nil {
		return "", err
	}
	if err := bus.Hello(); err != nil {
		return "", err
	}
	bus.Signal(signals)
	if err := bus.AddMatchSignalContext(ctx, dbus.WithMatchInterface(requestInterface), dbus.WithMatchMember("Response")); err != nil {
		return "", err
	}
	portal := bus.Object(portalName, portalPath)
	var version uint32
	if err := portal.CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, chooserInterface, "version").Store(&version); err != nil {
		return "", err
	}
	if r.Kind == Folder && version < folderVersion {
		return "", errors.New("the portal cannot ask for a folder")
	}
	var parent string
	if r.X11Parent != 0 {
		parent = fmt.Sprintf("x11:%x", r.X11Parent)
	}
	method, options := callFor(r)
	err = portal.CallWithContext(ctx, chooserInterface+"."+method, 0, parent, r.Title, options).Store(&request)
	return request, err
}

func callFor(r Request) (method string, options map[string]dbus.Variant) {
	options = map[string]dbus.Variant{}
	if r.Ending != "" {
		glob := "*" + r.Ending
		options["filters"] = dbus.MakeVariant([]filter{{glob, []pattern{{Glob: glob}}}, {"All files", []pattern{{Glob: "*"}}}})
	}
	if r.Kind == Save {
		options["current_name"] = dbus.MakeVariant(r.Name)
		if home, err := os.UserHomeDir(); err == nil { // GTK would start in the portal's working folder
			options["current_folder"] = dbus.MakeVariant([]byte(home + "\x00"))
		}
		return "SaveFile", options
	}
	options["multiple"] = dbus.MakeVariant(r.Kind == Files)
	options["directory"] = dbus.MakeVariant(r.Kind == Folder)
	return "OpenFile", options
}

func readResponse(signal *dbus.Signal, openFor time.Duration) (paths []string, err error) {
	var code uint32
	var results map[string]dbus.Variant
	if err := dbus.Store(signal.Body, &code, &results); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNone, err)
	}
	if code != chosen && code != cancelled && openFor < failsWithin {
		return nil, ErrNone
	}
	if code != chosen {
		return nil, nil
	}
	uris, _ := results["uris"].Value().([]string)
	for _, uri := range uris {
		address, err := url.Parse(uri)
		if err != nil || address.Scheme != "file" {
			return nil, fmt.Errorf("%w for %s, which is no file of this computer", ErrNone, uri)
		}
		paths = append(paths, address.Path)
	}
	return paths, nil
}
