package awake

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

// logind hands out one lock, and like the real one outside a session, none on sleep itself.
type logind struct{ lock dbus.UnixFD }

func (l logind) Inhibit(what, _, _, mode string) (dbus.UnixFD, *dbus.Error) {
	if what != "idle" || mode != "block" {
		return 0, dbus.MakeFailedError(os.ErrPermission)
	}
	return l.lock, nil
}

func TestSleepIsHeldOffOnlyWhileOn(t *testing.T) {
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--session", "--nofork", "--print-address")
	out, _ := daemon.StdoutPipe()
	if err := daemon.Start(); err != nil {
		t.Skip("dbus-daemon is not installed")
	}
	t.Cleanup(func() { _ = daemon.Wait() })
	address, _ := bufio.NewReader(out).ReadString('\n')
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", strings.TrimSpace(address))
	var g Guard
	g.Set(true) // a PC without logind
	g.Set(false)

	bus, err := dbus.Connect(strings.TrimSpace(address))
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	held, lock, _ := os.Pipe()
	defer held.Close()
	_, err = bus.RequestName("org.freedesktop.login1", 0)
	if err := errors.Join(err, bus.Export(logind{dbus.UnixFD(lock.Fd())}, "/org/freedesktop/login1", "org.freedesktop.login1.Manager")); err != nil {
		t.Fatal(err)
	}
	g.Set(true)
	g.Set(true)
	_ = lock.Close()
	read := func(wait time.Duration) error {
		_ = held.SetReadDeadline(time.Now().Add(wait))
		_, err := held.Read(make([]byte, 1))
		return err
	}
	if err := read(100 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want the lock held", err)
	}
	if g.Set(false); !errors.Is(read(time.Minute), io.EOF) {
		t.Error("the lock is still held")
	}
}
