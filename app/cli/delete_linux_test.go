//go:build !nogui && cgo

package cli

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shale/app/apptest"
	"shale/engine/enginetest"
	"shale/engine/llama"
)

// holders lists the files of the Shale home that hold a text, plainly or as the model's tokens.
func holders(t *testing.T, v llama.Vocabulary, text string) (paths []string) {
	t.Helper()
	tokens, _ := binary.Append(nil, binary.LittleEndian, v.Encode(nil, text))
	home := os.DirFS(os.Getenv("SHALE_HOME"))
	err := fs.WalkDir(home, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(home, path)
		if bytes.Contains(data, []byte(text)) || bytes.Contains(data, tokens) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// reused is how many tokens of a message the server does not have to read.
func reused(t *testing.T, url, text string) int {
	t.Helper()
	body := apptest.Ask(t, http.MethodPost, url+"/chat/completions", fmt.Sprintf(`{"messages":[{"role":"user","content":%q}],"max_tokens":1}`, text))
	var reply struct {
		Usage struct {
			Details *struct {
				Cached int `json:"cached_tokens"`
			} `json:"prompt_tokens_details"`
		}
	}
	if err := json.Unmarshal([]byte(body), &reply); err != nil || reply.Usage.Details == nil {
		t.Fatalf("got %s, want a reply", body)
	}
	return reply.Usage.Details.Cached
}

// storedChats returns the text of all chats' files.
func storedChats() (text string) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("SHALE_HOME"), "chats", "*.json"))
	for _, path := range paths {
		data, _ := os.ReadFile(path) // it may just have been deleted
		text += string(data)
	}
	return text
}

// send writes a message in a new chat, and stops its reply once that has begun.
func (s *screen) send(url, text string) {
	s.xdotool("type", text+"\r")
	waitUntil(s.t, "a reply", func() bool {
		return strings.Contains(storedChats(), `"finish"`) || strings.Contains(apptest.Ask(s.t, http.MethodGet, url+"/status", ""), "writing")
	})
	s.xdotool("key", "Escape")
	waitUntil(s.t, "its end", func() bool { return strings.Contains(storedChats(), `"finish"`) })
}

// deleteChat goes through the header's menu and the question that follows.
func (s *screen) deleteChat() {
	const (
		surface, danger = 0x1d242c, 0xff8a80 // of the dark theme
		buttonX         = 682                // within the Delete button, before its text
	)
	s.click(937, 27)
	waitUntil(s.t, "the menu", func() bool { return s.shows(884, 165, surface) && s.shows(884, 195, surface) })
	s.click(900, 143)
	buttonY := 0
	waitUntil(s.t, "the question", func() bool {
		for buttonY = 380; buttonY < 480 && !s.shows(buttonX, buttonY, danger); {
			buttonY += 10
		}
		return buttonY < 480
	})
	s.click(buttonX+10, buttonY+5)
	waitUntil(s.t, "the chat to go", func() bool { return storedChats() == "" })
}

func TestADeletedChatIsGoneFromTheHomeAndTheCache(t *testing.T) {
	const (
		first  = "Zebra quartz 7391 opens the locker by the pool."
		second = "Mango velvet 5024 opens the safe in the attic."
	)
	useRuntime(t)
	model, err := enginetest.Library(t).Load(t.Context(), enginetest.Smol(t), llama.ModelOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	if code, _, stderr := runMain("", "settings", "model", enginetest.Smol(t)); code != 0 {
		t.Fatal(stderr)
	}
	display := virtualDisplay(t)

	t.Run("in the window", func(t *testing.T) {
		url := "http://127.0.0.1:" + startWindow(t, display)
		s := findWindow(t, display)
		s.xdotool("windowfocus", "--sync", strconv.Itoa(int(s.window)))
		waitUntil(t, "the chat", func() bool { return s.shows(200, 720, 0x1d242c) })

		// This one is on the disk when it is deleted, and no model is loaded.
		s.send(url, first)
		apptest.Ask(t, http.MethodPost, url+"/unload?wait=1", "")
		if got := holders(t, model.Vocabulary, first); len(got) != 2 {
			t.Fatalf("the message is in %q, want it in a chat and in a prompt file", got)
		}
		s.deleteChat()
		if got := reused(t, url+"/v1", first); got != 0 {
			t.Errorf("repeating the first message reused %d tokens", got)
		}

		// This one is in the context, from where quitting would write it.
		s.send(url, second)
		s.deleteChat()
		s.xdotool("key", "ctrl+q")
		waitUntil(t, "the API to close", func() bool {
			code, _, _ := runMain("", "status", "--port", strings.TrimPrefix(url, "http://127.0.0.1:"))
			return code != 0
		})
	})

	if got := holders(t, model.Vocabulary, second); len(got) != 0 {
		t.Errorf("the second message is still in %q", got)
	}
	s := startServing(t, "--context", "256", "--threads", "1")
	url := s.ready()
	const other = "Nobody has ever written this."
	if opening, got := reused(t, url, other), reused(t, url, second); opening == 0 || got != opening {
		t.Errorf("repeating the second message reused %d tokens, want only the %d of the template's opening", got, opening)
	}
	_ = s.cmd.Process.Signal(os.Interrupt)
	s.end()
}
