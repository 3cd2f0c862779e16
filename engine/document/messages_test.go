package document

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shale/engine/chat"
	"shale/engine/document/documenttest"
	"shale/internal/fault"
)

// outline writes a message with the first byte of each picture in its place.
func outline(m chat.Message) string {
	text := m.Text
	for _, p := range slices.Backward(m.Pictures) {
		text = text[:p.At] + "<" + strings.ToValidUTF8(string(p.Data[:1]), "scan") + ">" + text[p.At:]
	}
	return text
}

func TestFilesBecomeTextAndPicturesInTheirPlaces(t *testing.T) {
	m := chat.Message{
		Text:     "onetwo",
		Pictures: []chat.Picture{{At: 1, Data: []byte("a")}, {At: 3, Data: []byte("b")}, {At: 4, Data: []byte("c")}},
		Files: []chat.File{
			{At: 3, Pictures: 1, Name: "a.pdf", Data: documenttest.PDF(red)},
			{At: 3, Pictures: 2, Name: "b.txt", Data: []byte("\ufeffnotes\r\n")},
		},
	}
	var memo Memo
	for sees, scan := range map[bool]string{
		true: "File: a.pdf<scan>", false: "[A file was left out here. a.pdf is a scan: its pages are pictures, which the model cannot see.]",
	} {
		got, err := memo.Expand(t.Context(), []chat.Message{m}, sees)
		if want := "o<a>ne\n\n" + scan + "<b>\n\nFile: b.txt\n```\nnotes\n```\n\nt<c>wo"; err != nil || outline(got[0]) != want {
			t.Errorf("got %q and %v, want %q", outline(got[0]), err, want)
		}
	}
	if len(memo.known) != 1 {
		t.Errorf("the memo has %d entries, want the one PDF", len(memo.known))
	}
	m.Files[0].Fresh = true
	_, err := memo.Expand(t.Context(), []chat.Message{m}, false)
	wantFault(t, err, fault.Invalid, "is a scan")
}

func TestAConversationsFilesAreLimited(t *testing.T) {
	for _, files := range [][]chat.File{
		slices.Repeat([]chat.File{{Data: []byte("a")}}, MaxFiles+1),
		slices.Repeat([]chat.File{{Data: []byte(strings.Repeat("a", MaxTextBytes))}}, MaxReadBytes/MaxTextBytes+1),
	} {
		if _, err := new(Memo).Expand(t.Context(), []chat.Message{{Files: files}}, true); !errors.Is(err, fault.Invalid) {
			t.Errorf("%d files: got %v, want a refusal", len(files), err)
		}
	}
}

func TestTheMemoAnswersWithoutAReaderAndStaysSmall(t *testing.T) {
	var memo Memo
	data := []byte("%PDF- cut off")
	for i := range 5 {
		memo.keep(memoEntry{digest: sha256.Sum256(data), name: strconv.Itoa(i), document: Document{Text: strings.Repeat("a", memoBytes/3)}})
	}
	for name, known := range map[string]bool{"1": false, "4": true} {
		if _, err := memo.Read(t.Context(), name, data); (err == nil) != known {
			t.Errorf("file %s: got %v, want it known: %t", name, err, known)
		}
	}
}
