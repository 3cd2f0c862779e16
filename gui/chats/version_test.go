package chats

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shale/engine/document"
)

// outline writes turns as "prompt>answer|prompt>answer".
func outline(turns []Turn) string {
	var parts []string
	for _, turn := range turns {
		parts = append(parts, turn.Prompt+">"+turn.Reply.Answer)
	}
	return strings.Join(parts, "|")
}

func exchange(c *Chat, at int, prompt, answer string) {
	c.Ask(at, Message{Prompt: prompt})
	c.Turns[at].Reply.Answer = answer
}

func TestArrowsStepThroughMessagesAndThroughReplies(t *testing.T) {
	var c Chat
	exchange(&c, 0, "a", "1")
	exchange(&c, 1, "next", "2")
	exchange(&c, 0, "b", "3")
	exchange(&c, 0, "a", "4")
	messages, replies := c.Steps(0)
	if messages != (Steps{1, 2, -1, 1}) || replies != (Steps{2, 2, 0, -1}) {
		t.Errorf("got %+v and %+v, want the first of two messages and the second of its two replies", messages, replies)
	}
	c.Show(0, replies.Previous)
	if got, want := outline(c.Turns), "a>1|next>2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNoAnswerIsLostAndEachCanBeSought(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var c Chat
	const answers = 100
	name := func(i int) string { return "<" + strconv.Itoa(i) + ">" }
	for i := range answers {
		before, was := c, outline(everyTurn(c.Turns))
		exchange(&c, random.IntN(len(c.Turns)+1), strconv.Itoa(random.IntN(2)), name(i))
		at := random.IntN(len(c.Turns))
		all, _ := c.Versions(at)
		c.Show(at, random.IntN(len(all)))
		if outline(everyTurn(before.Turns)) != was {
			t.Fatal("a copy of the chat has changed")
		}
	}
	data, err := encode(c)
	must(t, err)
	c, err = decode("a", data)
	must(t, err)
	for i := range answers {
		if at, found := c.Seek(name(i)); !found || c.Turns[at].Reply.Answer != name(i) {
			t.Fatalf("%s is not in %s", name(i), outline(c.Turns))
		}
	}
	if got := len(everyTurn(c.Turns)); got != answers {
		t.Errorf("got %d turns, want %d", got, answers)
	}
}

func filesIn(t *testing.T, s *Store) (paths []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestEveryAttachmentIsStoredAndGoesWithItsChat(t *testing.T) {
	withFile := func(text string) Message {
		return Message{Files: []File{NewFile("a.pdf", document.Document{Text: text, Scans: [][]byte{[]byte("scan of " + text)}})}}
	}
	s, c := Open(t.TempDir()), New(time.Now())
	c.Ask(0, withFile("old version"))
	c.Turns[0].Reply.Answer = "1"
	c.Ask(0, withFile("shown"))
	c.Draft, c.Edit = withFile("draft"), &Edit{Message: withFile("edit")}
	must(t, s.Save(c))
	if got := filesIn(t, s); len(got) != 9 || slices.ContainsFunc(c.contents(), func(c content) bool { return c.inMemory() != nil }) {
		t.Errorf("got %q, want the chat, four texts and four scans, and none of them in memory", got)
	}
	c.Draft = Message{}
	must(t, s.Save(c))
	if got := filesIn(t, s); len(got) != 7 {
		t.Errorf("got %q, want the draft's two files gone", got)
	}
	must(t, s.Delete(c.ID))
	if got := filesIn(t, s); len(got) != 0 {
		t.Errorf("got %q, want nothing", got)
	}
}

func TestLocateFindsTheWordAsItWasWritten(t *testing.T) {
	for text, want := range map[string]string{"die große STRAßE hier": "STRAßE", "ｓｔｒａｓｓｅ": "ｓｔｒａｓｓｅ", "直す strasse strasse": "strasse", "street": ""} {
		if start, end, _ := Locate(text, "strasse"); text[start:end] != want || start != max(0, strings.Index(text, want)) {
			t.Errorf("%s: got %q at %d, want the first %q", text, text[start:end], start, want)
		}
	}
}
