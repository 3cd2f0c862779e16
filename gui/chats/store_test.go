package chats

import (
	"bytes"
	"errors"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shale/internal/fault"
)

const sampleID = "20300101-120000-sample00"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sampleFile(t *testing.T) []byte {
	data, err := os.ReadFile("testdata/version1/" + sampleID + ending)
	must(t, err)
	return data
}

func saved(t *testing.T, s *Store, minute int, turns ...Turn) Chat {
	t.Helper()
	c := New(time.Date(2030, 1, 1, 12, minute, 0, 0, time.UTC))
	c.Turns = turns
	must(t, s.Save(c))
	return c
}

func names(entries []Entry) string {
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name)
	}
	return strings.Join(all, "|")
}

// The sample is what the first release wrote. Never change it: every later release must open it.
func TestOpensVersion1(t *testing.T) {
	s := Open("testdata/version1")
	got, err := s.Load(sampleID)
	must(t, err)
	picture := got.Turns[0].Pictures[0]
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	want := Chat{ID: sampleID, Title: "Colours", System: "Answer briefly.", Created: noon, Updated: noon.Add(5 * time.Minute), Turns: []Turn{
		{Message: Message{Prompt: "What colour is this? 直す 简体 한글", Pictures: []Picture{{SHA256: picture.SHA256, Name: "red.png"}}}, Reply: Reply{
			Thinking: "All of it is one colour.", Answer: "It is **red**.", Finish: "stop",
			Model: "starter-vision", ContextTokens: 8192, PromptTokens: 90, ReplyTokens: 14, ReplyMillis: 650,
		}},
		{Message: Message{Prompt: "Why?"}, Reply: Reply{Finish: "failed", Cause: "The queue is full.", Remedy: "Wait a moment."}},
		{Message: Message{Prompt: "Go on"}, Reply: Reply{Answer: "Cut o"}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	data, err := s.ReadPicture(picture)
	must(t, err)
	_, err = png.Decode(bytes.NewReader(data))
	must(t, err)

	migrated := Open(t.TempDir())
	must(t, migrated.Save(got))
	if again, err := migrated.Load(sampleID); err != nil || !reflect.DeepEqual(again, want) {
		t.Errorf("saved and opened again: got %+v and %v, want %+v", again, err, want)
	}
}

func TestVersion1KeepsItsEditAndGetsAWayOutOfAFullContext(t *testing.T) {
	got, err := decode("a", []byte(`{"version": 1, "edit": {"turn": 1, "prompt": "changed", "pictures": [{"sha256": "ab", "name": "a.png"}]},
		"turns": [{"prompt": "a", "reply": {"answer": "half", "finish": "length"}}, {"prompt": "b", "reply": {"finish": "failed",
		"cause": "The prompt is too long: it has 9,000 tokens.", "remedy": "Load the model with a larger --context."}}]}`))
	want := Chat{Edit: &Edit{1, Message{Prompt: "changed", Pictures: []Picture{{SHA256: "ab", Name: "a.png"}}}}, Turns: []Turn{
		{Message: Message{Prompt: "a"}, Reply: Reply{Answer: "half", Finish: "length", Full: true}},
		{Message: Message{Prompt: "b"}, Reply: Reply{Finish: "failed", Full: true}},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

// This sample too must never change.
func TestOpensVersion2(t *testing.T) {
	s := Open("testdata/version2")
	got, err := s.Load(sampleID)
	must(t, err)
	if text, err := s.ReadFile(got.Turns[0].Files[0]); err != nil || text != "The code is 7391." || outline(got.Turns) != "a>2|b>3" {
		t.Errorf("got %q and %v in %s", text, err, outline(got.Turns))
	}
	written, err := encode(got)
	must(t, err)
	sample, err := os.ReadFile("testdata/version2/" + sampleID + ending)
	must(t, err)
	if !bytes.Equal(written, bytes.ReplaceAll(sample, []byte("\r"), nil)) {
		t.Errorf("got %s, want the sample again, or else a new version", written)
	}
}

func TestFileFromAWindowsEditorOpens(t *testing.T) {
	want, err := decode("a", sampleFile(t))
	must(t, err)
	got, err := decode("a", append([]byte("\ufeff"), bytes.ReplaceAll(sampleFile(t), []byte("\n"), []byte("\r\n"))...))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestUnreadableFileIsReportedAndKept(t *testing.T) {
	for name, tc := range map[string]struct {
		text string
		want fault.Kind
	}{
		"cut off":           {string(sampleFile(t)[:200]), fault.Damaged},
		"empty":             {"", fault.Damaged},
		"zeroed":            {strings.Repeat("\x00", 500), fault.Damaged},
		"other JSON":        {`{"version": 1}`, fault.Damaged},
		"later":             {`{"version": 3, "turns": []}`, fault.Unsupported},
		"later, new shapes": {`{"turns": {"a": 1}, "created": "Monday", "version": 3}`, fault.Unsupported},
		"empty version":     {`{"version": 2, "turns": [{"later": [[]]}]}`, fault.Damaged},
	} {
		t.Run(name, func(t *testing.T) {
			s := Open(t.TempDir())
			picture := NewPicture("a.png", []byte("pixels"))
			saved(t, s, 0, Turn{Message: Message{Prompt: "whole"}})
			doomed := saved(t, s, 1, Turn{Message: Message{Pictures: []Picture{picture}}})
			path := filepath.Join(s.dir, "0"+ending)
			must(t, os.WriteFile(path, []byte(tc.text), 0o600))
			must(t, s.Delete(doomed.ID))

			found, problems := s.Find(t.Context(), "")
			if names(found) != "whole" || len(problems) != 1 || !errors.Is(problems[0], tc.want) || !strings.Contains(problems[0].Error(), path) {
				t.Errorf("got %q and %v, want the whole chat and a %s fault with the path", names(found), problems, tc.want)
			}
			if err := s.Save(Chat{ID: "0"}); !errors.Is(err, tc.want) {
				t.Errorf("saving over it: got %v, want %s", err, tc.want)
			}
			if data, _ := os.ReadFile(path); string(data) != tc.text {
				t.Errorf("got %q, want the file unchanged", data)
			}
			if _, err := s.ReadPicture(Picture{SHA256: picture.SHA256}); err == nil {
				t.Error("the deleted chat's picture was kept")
			}
		})
	}
}

func TestMangledFilesOpenOrAreFaults(t *testing.T) {
	random, sample := rand.New(rand.NewPCG(1, 2)), sampleFile(t)
	for range 500 {
		data := slices.Clone(sample)
		for range 1 + random.IntN(3) {
			data[random.IntN(len(data))] = byte(random.IntN(256))
		}
		c, err := decode("a", data)
		if err == nil {
			Open("testdata/version1").Markdown(c)
		} else if !errors.Is(err, fault.Damaged) && !errors.Is(err, fault.Unsupported) {
			t.Fatalf("got %v for %q, want a fault", err, data)
		}
	}
}

func TestPicturesAreStoredOnceAndGoWithTheirLastChat(t *testing.T) {
	s := Open(t.TempDir())
	shared, own := NewPicture("a.png", []byte("shared")), NewPicture("a.png", []byte("own"))
	first := saved(t, s, 0, Turn{Message: Message{Pictures: []Picture{shared, own}}})
	second := saved(t, s, 1, Turn{Message: Message{Pictures: []Picture{NewPicture("b.png", []byte("shared"))}}})
	must(t, os.WriteFile(filepath.Join(s.dir, "."+first.ID+ending+".123.tmp"), nil, 0o600))
	for i, id := range []string{first.ID, second.ID, ""} {
		if entries, _ := os.ReadDir(filepath.Join(s.dir, picturesFolder)); len(entries) != 2-i {
			t.Errorf("after %d deletions: got %d pictures, want %d", i, len(entries), 2-i)
		}
		if id != "" {
			must(t, s.Delete(id))
		}
	}
	if entries, _ := os.ReadDir(s.dir); len(entries) != 1 {
		t.Errorf("got %v, want only the pictures' folder", entries)
	}
}

func TestAnUnreadableChatKeepsItsPicturesUntilAllAreDeleted(t *testing.T) {
	s := Open(t.TempDir())
	sent, edited := NewPicture("a.png", []byte("sent")), NewPicture("b.png", []byte("edited"))
	c := saved(t, s, 0, Turn{Message: Message{Pictures: []Picture{sent}}})
	c.Edit = &Edit{Message: Message{Pictures: []Picture{edited}}}
	must(t, s.Save(c))
	path := filepath.Join(s.dir, c.ID+ending)
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, data[10:], 0o600))
	must(t, s.Delete(saved(t, s, 1, Turn{Message: Message{Pictures: []Picture{sent, edited}}}).ID))
	for _, p := range []Picture{sent, edited} {
		_, err := s.ReadPicture(Picture{SHA256: p.SHA256})
		must(t, err)
	}

	for _, name := range []string{"notes.txt", ".a.json.1.tmp", filepath.Join(picturesFolder, "."+sent.SHA256+".1.tmp")} {
		must(t, os.WriteFile(filepath.Join(s.dir, name), nil, 0o600))
	}
	must(t, s.DeleteAll())
	files, _ := fileNames(s.dir)
	pictures, _ := fileNames(filepath.Join(s.dir, picturesFolder))
	if !slices.Equal(files, []string{"notes.txt"}) || len(pictures) != 0 {
		t.Errorf("got %q and %q, want only the file that is not Shale's", files, pictures)
	}
}

func TestDamagedPictureIsAFaultUntilItIsSentAgain(t *testing.T) {
	s := Open(t.TempDir())
	picture := NewPicture("a.png", []byte("pixels"))
	c := saved(t, s, 0, Turn{Message: Message{Pictures: []Picture{picture}}})
	must(t, os.WriteFile(filepath.Join(s.dir, picturesFolder, picture.SHA256), []byte("pix"), 0o600))
	for _, name := range []string{picture.SHA256, "../" + c.ID + ending, ""} {
		if _, err := s.ReadPicture(Picture{SHA256: name}); !errors.Is(err, fault.Damaged) {
			t.Errorf("%q: got %v, want it damaged", name, err)
		}
	}
	c.Turns[0].Pictures = []Picture{NewPicture("a.png", []byte("pixels"))}
	must(t, s.Save(c))
	_, err := s.ReadPicture(Picture{SHA256: picture.SHA256})
	must(t, err)
}

func TestFind(t *testing.T) {
	s := Open(t.TempDir())
	saved(t, s, 0, Turn{Message: Message{Prompt: "Hiking"}}, Turn{Message: Message{Prompt: "more"}, Reply: Reply{Answer: "At the end of the long Straße is a café."}})
	saved(t, s, 2, Turn{Message: Message{Prompt: "バグを直す"}, Reply: Reply{Thinking: "secret", Answer: "The end"}})
	saved(t, s, 1, Turn{Message: Message{Pictures: []Picture{NewPicture("cat.png", []byte("x"))}}})
	for query, want := range map[string]string{
		"": "バグを直す|cat.png|Hiking", " END ": "バグを直す|Hiking", "end hiking": "Hiking", "STRASSE": "Hiking", "cafe\u0301": "Hiking",
		"直す": "バグを直す", "ｃａｔ": "cat.png", "secret": "", "c.t": "",
	} {
		if found, _ := s.Find(t.Context(), query); names(found) != want {
			t.Errorf("%q: got %q, want %q", query, names(found), want)
		}
	}
	if found, _ := s.Find(t.Context(), "café"); found[0].Word != "café" || found[0].Excerpt != "…is a café." {
		t.Errorf("got %+v, want the word and those before the match", found[0])
	}
}

// Windows lets nobody open a file while it is being replaced, or remove one while it is being read.
func TestAChatIsReadAndListedWhileOthersSaveAndDelete(t *testing.T) {
	s := Open(t.TempDir())
	kept := saved(t, s, 0, Turn{Message: Message{Prompt: "kept"}})
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	readers.Go(func() {
		for !done.Load() {
			found, problems := s.Find(t.Context(), "kept")
			_, err := s.Load(kept.ID)
			if len(found) != 1 || problems != nil || err != nil {
				t.Errorf("found %d chats, with %v and %v; want the one that stays", len(found), problems, err)
				return
			}
		}
	})
	for minute := range 30 {
		must(t, s.Save(kept))
		passing := saved(t, s, minute+1, Turn{Message: Message{Prompt: "passing"}})
		must(t, s.Delete(passing.ID))
	}
}
