package gui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"shale/gui/chats"
)

func (h *harness) exchange(prompt, reply string) {
	h.say(prompt)
	h.emit(answer(reply))
	h.end(nil)
}

func (h *harness) control(key fyne.KeyName) {
	h.sendShortcut(&desktop.CustomShortcut{KeyName: key, Modifier: fyne.KeyModifierShortcutDefault})
}

func (h *harness) sendShortcut(s fyne.Shortcut) {
	h.window.Canvas().Focused().(fyne.Shortcutable).TypedShortcut(s)
	h.settle()
}

// wantStored compares the chats on the disk, newest first, each written as "prompt>answer|prompt>answer".
func (h *harness) wantStored(want ...string) {
	h.t.Helper()
	entries, _ := h.chat.store.Find(h.t.Context(), "")
	var got []string
	for _, entry := range entries {
		c, _ := h.chat.store.Load(entry.ID)
		var turns []string
		for _, turn := range c.Turns {
			turns = append(turns, turn.Prompt+">"+turn.Reply.Answer)
		}
		got = append(got, strings.Join(turns, "|"))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		h.t.Errorf("got %q on the disk, want %q", got, want)
	}
}

func storeLongChat(t testing.TB, dir string, turns int) chats.Entry {
	c := chats.New(time.Date(1999, 1, 1, 0, 0, turns, 0, time.UTC))
	c.Title = fmt.Sprint("Long ", turns)
	for i := range turns {
		text := fmt.Sprintf("Answer %d. %s\n\n```go\nprintln(%d)\n```\n\n- one\n- two", i, strings.Repeat("Some **words** follow. ", 20), i)
		c.Turns = append(c.Turns, chats.Turn{Message: chats.Message{Prompt: fmt.Sprintf("Question %d?", i)}, Reply: chats.Reply{Answer: text, Finish: "stop"}})
	}
	if err := chats.Open(dir).Save(c); err != nil {
		t.Fatal(err)
	}
	return c.Entry()
}

func TestChatOutlivesTheWindow(t *testing.T) {
	options := Options{ChatsDir: t.TempDir()}
	withWindow(t, options, func(h *harness) {
		h.click("Options")
		h.say("Be brief.")
		h.exchange("first", "one")
		h.press(fyne.KeyF2)
		h.say("Numbers")
		h.say("second")
		h.wantStored("first>one|second>")
		h.Hide()
		h.run(checkpointInterval)
		h.emit(answer("tw"))
		h.wantStored("first>one|second>tw")
		h.emit(answer("o"))
	})
	withWindow(t, options, func(h *harness) {
		h.click("Numbers")
		h.wantShown("second two", "Stopped")
		h.say("third")
		h.wantRequests("system:Be brief.|user:first|assistant:one|user:second|assistant:two|user:third")
	})
}

func TestNewChatsTakeTheSystemPromptOfTheSettings(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.backend.store("system_prompt", "Old.")
		h.run(2 * listInterval)
		h.exchange("a", "1")
		h.backend.store("system_prompt", "New.")
		h.run(2 * listInterval)
		h.exchange("b", "2")
		h.control(fyne.KeyN)
		h.say("c")
		h.wantRequests("system:Old.|user:a", "system:Old.|user:a|assistant:1|user:b", "system:New.|user:c")
	})
}

func TestReplyGoesOnWhileAnotherChatShows(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("old", "earlier")
		h.control(fyne.KeyN)
		h.say("new")
		h.emit(answer("half"))
		h.control(fyne.KeyDown)
		h.emit(answer(" and more"))
		h.wantShown("earlier", "Send")
		h.wantAbsent("half")
		h.control(fyne.KeyUp)
		h.wantShown("half and more", "Stop")
		h.end(nil)
		h.wantStored("new>half and more", "old>earlier")
	})
}

func TestEditAndAnswerAgain(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("a", "1")
		h.exchange("b", "2")
		h.control(fyne.KeyR)
		h.emit(answer("3"))
		h.end(nil)
		h.write("draft")
		h.chat.edit(0)
		h.wantShown("a new version")
		h.press(fyne.KeyEscape)
		h.wantStored("a>1|b>3")

		h.chat.edit(0)
		h.exchange("!", "4")
		h.wantRequests("user:a", "user:a|assistant:1|user:b", "user:a|assistant:1|user:b", "user:a!")
		h.wantStored("a!>4")
		h.wantShown("draft")
	})
}

func TestSearchOpensTheMatchAndOnlyWhatIsInSightIsBuilt(t *testing.T) {
	dir := t.TempDir()
	storeLongChat(t, dir, 250)
	storeLongChat(t, dir, 2)
	withWindow(t, Options{ChatsDir: dir}, func(h *harness) {
		h.wantShown("Long 250 Long 2")
		h.control(fyne.KeyF)
		h.write("120?")
		h.settle()
		h.wantShown("Long 250 Question 120?")
		h.wantAbsent("Long 2 ")
		h.press(fyne.KeyReturn)
		h.wantShown("Question 120? Answer 120.")
		h.wantAbsent("Question 119?")
		h.wantAbsent("Question 124?")
		h.click("Jump to the end")
		h.wantShown("println ( 249 )")
		h.control(fyne.KeyF)
		h.say("zzz")
		h.wantShown("No chat matches")
	})
}

func TestSearchShowsAMatchDeepInALongTurnOrInAnotherVersion(t *testing.T) {
	dir, c := t.TempDir(), chats.New(time.Now())
	filler := strings.Repeat("Filler.\n\n", 150)
	c.Ask(0, chats.Message{Prompt: "Start\n" + filler + "my Zebra\n" + filler})
	c.Turns[0].Reply.Answer = filler + "an old Quartz\n\n" + filler
	c.Ask(0, c.Turns[0].Message)
	c.Turns[0].Reply.Answer = filler + "a **Mango**\n\n" + filler
	if err := chats.Open(dir).Save(c); err != nil {
		t.Fatal(err)
	}
	withWindow(t, Options{ChatsDir: dir}, func(h *harness) {
		for _, word := range []string{"Mango", "Zebra", "Quartz"} {
			h.control(fyne.KeyF)
			h.chat.list.search.SetText(strings.ToLower(word))
			h.settle()
			h.press(fyne.KeyReturn)
			if got := textOf(h.chat.transcript.feed); !strings.Contains(got, word) || h.chat.transcript.selection.Text() != word {
				t.Errorf("got %q on the screen, want %s in it and selected", got, word)
			}
		}
	})
}

func TestExportThenDeleteDuringAReply(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("keep: a/b?", "this")
		h.browsed = t.TempDir()
		h.chat.export()
		h.settle()
		h.click("Save")
		if text, err := os.ReadFile(filepath.Join(h.browsed, "Chat keep a b.md")); !strings.Contains(string(text), "## Model\n\nthis") {
			t.Errorf("got %q (%v), want the chat in a file that Windows allows", text, err)
		}
		h.say("more")
		h.chat.askToDelete()
		h.click("Cancel")
		h.wantStored("keep: a/b?>this|more>")
		h.chat.askToDelete()
		h.click("Delete")
		h.wantStored()
		h.wantAbsent("keep")
	})
}

func TestUnreadableChatsAreNamedBesideTheOthers(t *testing.T) {
	dir := t.TempDir()
	storeLongChat(t, dir, 1)
	if err := os.WriteFile(filepath.Join(dir, "later.json"), []byte(`{"version": 99}`), 0o600); err != nil {
		t.Fatal(err)
	}
	withWindow(t, Options{ChatsDir: dir}, func(h *harness) {
		h.wantShown("Long 1")
		h.click("1 chat cannot be opened")
		h.wantShown("Update Shale")
	})
}

func TestFailedSaveIsShownAndMadeUpFor(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "chats")
	withWindow(t, Options{ChatsDir: dir}, func(h *harness) {
		if err := os.WriteFile(dir, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		h.exchange("a", "1")
		h.wantShown("Copy error")
		if err := os.Remove(dir); err != nil {
			t.Fatal(err)
		}
		h.exchange("b", "2")
		h.wantAbsent("Copy error")
		h.wantStored("a>1|b>2")
	})
}
