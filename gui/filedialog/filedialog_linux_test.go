package filedialog

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
	"github.com/godbus/dbus/v5/prop"
)

// privateBus starts a session bus that can start no services, so that no real dialog opens.
func privateBus(t *testing.T) *dbus.Conn {
	t.Helper()
	if _, err := exec.LookPath("dbus-daemon"); err != nil {
		t.Skip("dbus-daemon is not installed")
	}
	config := filepath.Join(t.TempDir(), "bus.conf")
	check(t, os.WriteFile(config, []byte(`<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
		<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`), 0o600))
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--config-file", config, "--nofork", "--print-address")
	output, err := daemon.StdoutPipe()
	check(t, err)
	check(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	address, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", strings.TrimSpace(address))
	bus, err := dbus.ConnectSessionBus()
	check(t, err)
	t.Cleanup(func() { _ = bus.Close() })
	return bus
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// portal responds before its call returns, and after a response to somebody else.
type portal struct {
	bus   *dbus.Conn
	code  uint32
	uris  []string
	asked chan map[string]dbus.Variant
}

func (p portal) OpenFile(_, _ string, options map[string]dbus.Variant) (dbus.ObjectPath, *dbus.Error) {
	const request = portalPath + "/request/1"
	p.asked <- options
	respond := func(path dbus.ObjectPath, code uint32, uris []string) {
		_ = p.bus.Emit(path, requestInterface+".Response", code, map[string]dbus.Variant{"uris": dbus.MakeVariant(uris)})
	}
	respond(request+"0", chosen, []string{"file:///other"})
	respond(request, p.code, p.uris)
	return request, nil
}

func TestAFilterHasThePortalsSignature(t *testing.T) {
	if _, options := callFor(Request{Ending: ".txt"}); options["filters"].Signature().String() != "a(sa(us))" {
		t.Errorf("got %v", options)
	}
}

func TestThePortalsAnswerBecomesPaths(t *testing.T) {
	bus := privateBus(t)
	if _, err := Ask(t.Context(), Request{}); !errors.Is(err, ErrNone) {
		t.Errorf("without a portal: got %v, want ErrNone", err)
	}
	_, err := prop.Export(bus, portalPath, prop.Map{chooserInterface: {"version": {Value: uint32(folderVersion)}}})
	check(t, err)
	_, err = bus.RequestName(portalName, dbus.NameFlagDoNotQueue)
	check(t, err)
	for name, c := range map[string]struct {
		kind       Kind
		code       uint32
		uris, want []string
	}{
		"files":     {Files, chosen, []string{"file:///a/c++%20notes.txt", "file:///%E6%97%A5%25"}, []string{"/a/c++ notes.txt", "/日%"}},
		"a folder":  {Folder, chosen, []string{"file:///home/.lmstudio"}, []string{"/home/.lmstudio"}},
		"cancelled": {File, cancelled, []string{"file:///a"}, nil},
	} {
		p := portal{bus, c.code, c.uris, make(chan map[string]dbus.Variant, 1)}
		check(t, bus.Export(p, portalPath, chooserInterface))
		got, err := Ask(t.Context(), Request{Kind: c.kind, Ending: ".txt"})
		if err != nil || !slices.Equal(got, c.want) {
			t.Fatalf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
		options := <-p.asked
		if options["directory"].Value() != (c.kind == Folder) {
			t.Errorf("%s: got the options %v", name, options)
		}
	}
}
