package gui

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"shale/gui/chats"
)

const chatterDir = "SHALE_TEST_CHATTER_DIR"

func chatterAnswer(prompt string) string { return strings.Repeat(prompt+" ", 500) }

// chatter talks in the first stored chat until it is killed, and prints each message that the page holds for finished.
func chatter(t *testing.T, dir string) {
	withWindow(t, Options{ChatsDir: dir}, func(h *harness) {
		h.chat.list.step(1)
		h.settle()
		c := h.chat.chat
		for i := 0; ; i++ {
			prompt := fmt.Sprintf("%d-%d", os.Getpid(), i)
			m := chats.Message{Prompt: prompt, Pictures: []chats.Picture{chats.NewPicture("a", []byte(prompt))}}
			c.change(func(now *chats.Chat) { now.Ask(len(now.Turns), m) })
			c.reply = h.chat.generate(c, replyState{}, -1) // without frames, so that nearly all the time goes to saving
			h.backend.events <- answer(chatterAnswer(prompt))
			h.backend.endings <- nil
			for c.busy() {
				runtime.Gosched()
			}
			fmt.Println("finished", prompt)
		}
	})
}

func TestKillLosesNoFinishedMessage(t *testing.T) {
	if dir := os.Getenv(chatterDir); dir != "" {
		chatter(t, dir)
	}
	kills := 2
	if os.Getenv("SHALE_TEST_LONG") != "" {
		kills = 50
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	finished := map[string]bool{}
	for range kills {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKillLosesNoFinishedMessage$")
		child.Env, child.Stderr = append(os.Environ(), chatterDir+"="+dir, "TMPDIR="+t.TempDir()), os.Stderr // it never cleans up
		out, _ := child.StdoutPipe()
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		var kill *time.Timer
		for lines := bufio.NewScanner(out); lines.Scan(); {
			prompt, ok := strings.CutPrefix(lines.Text(), "finished ")
			if !ok {
				t.Fatalf("got %q from the child", lines.Text())
			}
			if finished[prompt] = true; kill == nil {
				kill = time.AfterFunc(time.Duration(random.Int64N(int64(60*time.Millisecond))), func() { _ = child.Process.Kill() })
			}
		}
		if err := child.Wait(); kill == nil {
			t.Fatalf("got %v from the child, want it to finish a message", err)
		}
		wantAllStored(t, chats.Open(dir), finished)
	}
	t.Logf("%d kills, %d finished messages, none lost", kills, len(finished))
}

func wantAllStored(t *testing.T, store *chats.Store, finished map[string]bool) {
	t.Helper()
	entries, problems := store.Find(t.Context(), "")
	if len(entries) != 1 || len(problems) > 0 {
		t.Fatalf("got %d chats and %v, want one whole chat", len(entries), problems)
	}
	c, _ := store.Load(entries[0].ID)
	found := 0
	for _, turn := range c.Turns {
		if _, err := store.ReadPicture(turn.Pictures[0]); err != nil {
			t.Fatal(err)
		}
		if finished[turn.Prompt] && turn.Reply.Answer == chatterAnswer(turn.Prompt) && turn.Reply.Finish == "stop" {
			found++
		}
	}
	if found != len(finished) {
		t.Fatalf("got %d finished messages on the disk, want %d", found, len(finished))
	}
}
