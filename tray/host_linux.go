package tray

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	watcherName = "org.kde.StatusNotifierWatcher"
	watcherPath = "/StatusNotifierWatcher"
	hostTimeout = 500 * time.Millisecond
)

// host is the part of the desktop that shows tray icons. Stock GNOME and many window managers have none.
type host struct{ bus *dbus.Conn }

func openHost() (*host, error) {
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return nil, fmt.Errorf("finding the session bus: %w", err)
	}
	if err = bus.Auth(nil); err == nil {
		err = bus.Hello()
	}
	if err != nil {
		return nil, fmt.Errorf("joining the session bus: %w", errors.Join(err, bus.Close()))
	}
	return &host{bus}, nil
}

// present asks the watcher, which may run with no panel to show its icons.
func (h *host) present() bool {
	ctx, cancel := context.WithTimeout(context.Background(), hostTimeout)
	defer cancel()
	var registered bool
	err := h.bus.Object(watcherName, watcherPath).CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get",
		dbus.FlagNoAutoStart, watcherName, "IsStatusNotifierHostRegistered").Store(&registered)
	return err == nil && registered
}

func (h *host) close() { _ = h.bus.Close() }
