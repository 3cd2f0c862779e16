//go:build !windows

package clipboard

import (
	"bufio"
	"bytes"
	"errors"
	"os/exec"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"shale/internal/fault"
)

func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
}

func TestReadsARealClipboard(t *testing.T) {
	for _, program := range []string{"Xvfb", "xclip"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs", program)
		}
	}
	server := exec.Command("Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-extension", "GLX", "-screen", "0", "8x8x24")
	out, _ := server.StdoutPipe()
	start(t, server)
	display, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("DISPLAY", ":"+strings.TrimSpace(display))
	const mostBytes = 3 << 20
	if got, err := Read(t.Context(), mostBytes); err != nil || !reflect.DeepEqual(got, Content{}) {
		t.Errorf("got %v and %v from an empty clipboard, want nothing", got, err)
	}

	large := bytes.Repeat([]byte("pixels."), 400_000) // sent in parts
	for _, tc := range []struct {
		target string
		data   []byte
		want   Content
		err    error
	}{
		{"image/png", []byte("pixels"), Content{Picture: []byte("pixels")}, nil},
		{"image/jpeg", large, Content{Picture: large}, nil},
		{"text/uri-list", []byte("file:///a%20b.png\r\n"), Content{Files: []string{"/a b.png"}}, nil},
		{"image/png", bytes.Repeat(large, 2), Content{}, fault.Invalid},
	} {
		owner := exec.Command("xclip", "-quiet", "-selection", "clipboard", "-target", tc.target)
		owner.Stdin = bytes.NewReader(tc.data)
		start(t, owner)
		var got Content
		for err = nil; err == nil && got.Files == nil && got.Picture == nil; { // until xclip has taken the clipboard
			got, err = Read(t.Context(), mostBytes)
		}
		if !errors.Is(err, tc.err) || !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s: got %d bytes, %q and %v, want %d, %q and %v", tc.target, len(got.Picture), got.Files, err, len(tc.want.Picture), tc.want.Files, tc.err)
		}
		_ = owner.Process.Kill()
		_ = owner.Wait()
	}
}
