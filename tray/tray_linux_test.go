package tray

import (
	"bufio"
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/godbus/dbus/v5/prop"

	"shale/engine"
)

const patience = 10 * time.Second

// panel plays the desktop's part on a private session bus.
type panel struct {
	t          *testing.T
	bus        *dbus.Conn
	registered chan string
	menu       dbus.BusObject
}

func (p *panel) RegisterStatusNotifierItem(sender dbus.Sender, _ string) *dbus.Error {
	p.registered <- string(sender)
	return nil
}

func (p *panel) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func newPanel(t *testing.T) *panel {
	t.Helper()
	if _, err := exec.LookPath("dbus-daemon"); err != nil {
		t.Skip("dbus-daemon is not installed")
	}
	p := &panel{t: t, registered: make(chan string, 20)}
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--session", "--nofork", "--print-address")
	output, err := daemon.StdoutPipe()
	p.check(err)
	p.check(daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	address, err := bufio.NewReader(output).ReadString('\n')
	p.check(err)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", strings.TrimSpace(address))
	p.bus, err = dbus.ConnectSessionBus()
	p.check(err)
	return p
}

func (p *panel) appear() {
	p.check(p.bus.Export(p, watcherPath, watcherName))
	_, err := prop.Export(p.bus, watcherPath, prop.Map{watcherName: {"IsStatusNotifierHostRegistered": {Value: true}}})
	p.check(err)
	// systray misses a watcher that appears just after its first try, so the panel comes back until it is noticed.
	for range 20 {
		_, err = p.bus.RequestName(watcherName, dbus.NameFlagDoNotQueue)
		p.check(err)
		select {
		case item := <-p.registered:
			p.menu = p.bus.Object(item, "/StatusNotifierMenu")
			return
		case <-time.After(patience / 20):
			_, err = p.bus.ReleaseName(watcherName)
			p.check(err)
		}
	}
	p.t.Fatal("the icon did not register")
}

// clickUntil clicks an item once it is in the menu, and again until done: systray drops a click while its reader is busy.
func (p *panel) clickUntil(label string, done func() bool) {
	p.t.Helper()
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for end := time.Now().Add(patience); !done(); <-tick.C {
		if time.Now().After(end) {
			p.t.Fatalf("the menu has no %q, or it does nothing", label)
		}
		if id, ok := p.items()[label]; ok {
			p.check(p.menu.Call("com.canonical.dbusmenu.Event", 0, id, "clicked", dbus.MakeVariant(""), uint32(0)).Err)
		}
	}
}

// items returns the ids of the items that can be seen, by label.
func (p *panel) items() map[string]int32 {
	p.t.Helper()
	var ids []int32
	for id := range int32(maxCards + maxBeside + 10) {
		ids = append(ids, id+1)
	}
	var items []struct {
		ID         int32
		Properties map[string]dbus.Variant
	}
	p.check(p.menu.Call("com.canonical.dbusmenu.GetGroupProperties", 0, ids, []string{}).Store(&items))
	shown := map[string]int32{}
	for _, item := range items {
		if label, ok := item.Properties["label"].Value().(string); ok && item.Properties["visible"].Value() != false {
			shown[label] = item.ID
		}
	}
	return shown
}

func receive(t *testing.T, from <-chan string) string {
	t.Helper()
	select {
	case got := <-from:
		return got
	case <-time.After(patience):
		t.Fatal("nothing happened")
		return ""
	}
}

func heard(actions <-chan string, want string) func() bool {
	return func() bool {
		for len(actions) > 0 {
			if <-actions == want {
				return true
			}
		}
		return false
	}
}

// systray serves one icon in a process's life, so this test cannot be repeated with -count.
func TestOnASessionBus(t *testing.T) {
	p := newPanel(t)
	backend, actions := &fakeBackend{stored: "starter", cards: twoCards(), stats: engine.Stats{State: engine.Unloaded}}, make(chan string, 256)
	icon := New(backend, Options{
		OnOpen: func() { actions <- "open" },
		OnCopy: func(text string) { actions <- text },
		OnQuit: func() { actions <- "quit" },
	})
	ctx, cancel := context.WithCancel(t.Context())
	icon.Start(ctx)
	defer icon.Close()
	defer cancel()
	if icon.Hosted() {
		t.Error("hosted before there is a panel")
	}
	p.appear()
	if !icon.Hosted() {
		t.Error("not hosted by the panel")
	}

	p.clickUntil("Load Small One", func() bool { return backend.Stats().Model.ID == "starter" })
	p.clickUntil("Unload the model to free its memory", func() bool { return backend.Stats().State == engine.Unloaded })
	for _, line := range []string{"RTX 5070 · 34% · 9.0 GiB of 12.0 GiB · 61 °C", "Arc B70"} {
		if items := p.items(); items[line] == 0 || items[""] != 0 {
			t.Errorf("got the menu %v, want %q in it and no empty line", items, line)
		}
	}
	p.clickUntil("Copy API address", heard(actions, apiURL))
	p.clickUntil("Open Shale", heard(actions, "open"))
	p.clickUntil("Quit", heard(actions, "quit"))

	p.check(p.bus.Close())
	for receive(t, actions) != "open" {
		t.Log("a repeated click came late")
	}
}

func TestAHiddenStartOpensTheWindowWhereThereIsNoBus(t *testing.T) {
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
	opened := false
	icon := New(&fakeBackend{}, Options{Hidden: true, OnOpen: func() { opened = true }})
	icon.Start(t.Context())
	defer icon.Close()
	if !opened || icon.Hosted() {
		t.Errorf("got opened %t and hosted %t, want a window and no icon", opened, icon.Hosted())
	}
}
