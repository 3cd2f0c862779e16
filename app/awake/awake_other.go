//go:build !windows

package awake

import (
	"context"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"
)

// hold takes a lock of logind, which lasts while its descriptor is open.
func hold() (release func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer bus.Close()
	logind := bus.Object("org.freedesktop.login1", "/org/freedesktop/login1")
	// Outside a desktop session, logind allows only the second.
	for _, what := range []string{"idle:sleep", "idle"} {
		var lock dbus.UnixFD
		if err = logind.CallWithContext(ctx, "org.freedesktop.login1.Manager.Inhibit", 0, what, "Shale", reason, "block").Store(&lock); err == nil {
			syscall.CloseOnExec(int(lock))
			return func() { _ = syscall.Close(int(lock)) }, nil
		}
	}
	return nil, err
}
