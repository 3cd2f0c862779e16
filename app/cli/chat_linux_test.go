//go:build !nogui && cgo

package cli

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"shale/engine/document/documenttest"
	"shale/engine/enginetest"
	"shale/gui/chats"
)

// storedChat returns the only chat, or an empty one.
func storedChat(t *testing.T) (c chats.Chat) {
	store := chats.Open(filepath.Join(os.Getenv("SHALE_HOME"), "chats"))
	if entries, _ := store.Find(t.Context(), ""); len(entries) == 1 {
		c, _ = store.Load(entries[0].ID)
	}
	return c
}

// openChat starts Shale, and returns once its chat shows.
func openChat(t *testing.T, display string, env ...string) *screen {
	startWindow(t, display, env...)
	s := findWindow(t, display)
	s.xdotool("windowfocus", "--sync", strconv.Itoa(int(s.window)))
	waitUntil(t, "the chat", func() bool { return s.shows(200, 720, 0x1d242c) })
	return s
}

// askAbout drops a file, sends a question, and returns the answer, which is the chat's so-manieth.
func (s *screen) askAbout(name string, data []byte, question string, turns int) string {
	path := filepath.Join(s.t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		s.t.Fatal(err)
	}
	s.drop(path)
	s.xdotool("type", question+"\r")
	var c chats.Chat
	waitUntil(s.t, "the answer about "+name, func() bool {
		c = storedChat(s.t)
		return len(c.Turns) == turns && c.Turns[turns-1].Reply.Finish != ""
	})
	s.t.Logf("%s %q", question, c.Turns[turns-1].Reply.Answer)
	return c.Turns[turns-1].Reply.Answer
}

// clickUntil clicks again while the window may still be catching up with the disk.
func (s *screen) clickUntil(x, y int, what string, done func(chats.Chat) bool) {
	waitUntil(s.t, what, func() bool {
		if done(storedChat(s.t)) {
			return true
		}
		s.click(x, y)
		s.xdotool("mousemove", "--sync", "0", "0", "sleep", "2")
		return false
	})
}

func TestDroppedFilesAreAnsweredAndVersionsOutliveARestart(t *testing.T) {
	const footerY, againX, backX = 215, 390, 284 // of the first reply, which has one line
	enginetest.Long(t)
	useRuntime(t)
	if code, _, stderr := runMain("", "settings", "model", enginetest.Starter(t)); code != 0 {
		t.Fatal(stderr)
	}
	display := virtualDisplay(t)
	notes, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte("Notes\r\nThe code of the locker is 7391.\r\n"))
	trip := documenttest.PDF(documenttest.Text("The ferry leaves from pier 58 at noon."))
	var first string

	t.Run("before", func(t *testing.T) {
		s := openChat(t, display)
		s.click(390, 702) // Options, for a temperature of 0
		s.xdotool("sleep", "2", "key", "Tab", "type", "0\r")
		first = s.askAbout("my notes.txt", notes, "What is the code of the locker?", 1)
		second := s.askAbout("trip.pdf", trip, "From which pier does the ferry leave?", 2)
		if !strings.Contains(first, "7391") || !strings.Contains(second, "58") {
			t.Errorf("got %q and %q, want the code and the pier", first, second)
		}
		s.clickUntil(againX, footerY, "a second version", func(c chats.Chat) bool { return len(c.Turns[0].Earlier) == 1 })
		waitUntil(t, "its end", func() bool { return storedChat(t).Turns[0].Reply.Finish != "" })
		s.xdotool("type", "unsent")
		waitUntil(t, "the draft", func() bool { return storedChat(t).Draft.Prompt == "unsent" })
	})

	t.Run("after", func(t *testing.T) {
		s := openChat(t, display)
		waitUntil(t, "the chat to open by itself", func() bool { return s.shows(1020, 139, 0x252e38) })
		s.clickUntil(backX, footerY, "the first version", func(c chats.Chat) bool { return len(c.Turns[0].Later) == 1 })
		if c := storedChat(t); len(c.Turns) != 2 || c.Turns[0].Reply.Answer != first || c.Draft.Prompt != "unsent" {
			t.Errorf("got %+v, want the first answer, the turn after it and the draft", c)
		}
	})
}
