//go:build !nogui && cgo

package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shale/engine/enginetest"
	"shale/gui/chats"
	"shale/installer/found/foundtest"
)

// answeringModels names the model of each stored chat whose first reply is whole.
func answeringModels(t *testing.T) (names []string) {
	store := chats.Open(filepath.Join(os.Getenv("SHALE_HOME"), "chats"))
	entries, _ := store.Find(t.Context(), "")
	for _, entry := range entries {
		c, err := store.Load(entry.ID)
		if err != nil || len(c.Turns) == 0 {
			continue
		}
		if reply := c.Turns[0].Reply; reply.Finish != "" && reply.Answer != "" {
			names = append(names, reply.Model)
		}
	}
	return names
}

func TestEachOtherAppsModelIsInTheMenuAndAnswers(t *testing.T) {
	const menuX, menuY, firstItemY, itemHeight = 290, 28, 65, 39
	enginetest.Long(t)
	useRuntime(t)
	home := foundtest.Home(t)
	want := foundtest.All(t, home, enginetest.Smol(t))
	if code, _, stderr := runMain("", "settings", "model", want[0]); code != 0 {
		t.Fatal(stderr)
	}
	s := openChat(t, virtualDisplay(t), "HOME="+home)
	for i := range want {
		s.xdotool("key", "ctrl+n", "sleep", "2")
		s.click(menuX, menuY)
		s.xdotool("sleep", "2")
		s.click(menuX, firstItemY+i*itemHeight)
		s.xdotool("sleep", "2", "type", "Say hello.\r")
		waitUntil(t, "an answer", func() bool { return len(answeringModels(t)) > i })
	}
	got := answeringModels(t)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got answers from %q, want one from each of %q", got, want)
	}
}
