package daemon

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shale/app/apptest"
	"shale/engine/enginetest"
	"shale/gui/chats"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/units"
)

// testdata/version1 is a home that the release 580e575 wrote. Its commands downloaded two generated models and a part of
// a third, changed the settings and answered once; its package chats saved the chat. Only the path in mmproj is edited.
// Never write it anew with a later Shale.
func openVersion1(t *testing.T) (*daemon, *apptest.Hub) {
	t.Helper()
	runtime := enginetest.Runtime(t)
	path := apptest.NewHome(t, "")
	must(t, os.Remove(path))
	must(t, os.CopyFS(filepath.Dir(path), os.DirFS("testdata/version1")))
	t.Setenv("SHALE_RUNTIME", runtime)
	content, err := os.ReadFile("testdata/version1/models/first-f16-7738d0fa6268/first-F16.gguf")
	must(t, err)
	hub := apptest.NewHub(t, map[string][]byte{"later": bytes.Replace(content, []byte("Tiny dense"), []byte("Tiny later"), 1)})
	return opened(t, settings.Overrides{"engine.cpu_only": "true"}), hub
}

func wantVersion1Settings(t *testing.T, stored settings.Settings) {
	t.Helper()
	own, other := stored.For(first), stored.For(second)
	if own.MMProj != "/models/mmproj.gguf" || own.Engine.CacheBytes != units.GiB || !slices.Equal(own.Engine.Split, []int{1}) {
		t.Errorf("the chosen model has %+v, want its encoder, cache and split", own)
	}
	if other.MMProj != "" || other.Engine.CacheBytes != 0 || other.Engine.Split != nil {
		t.Errorf("the other model has %+v, want none of the chosen one's", other)
	}
	if other.Engine.ContextTokens != 512 || other.API.Key != "sample-key" || other.SystemPrompt != "Answer briefly." {
		t.Errorf("got %+v, want the context, the key and the system prompt", other)
	}
}

func wantVersion1Chat(t *testing.T, store *chats.Store) {
	t.Helper()
	found, problems := store.Find(t.Context(), "colour")
	if len(found) != 1 || problems != nil {
		t.Fatalf("found the chats %+v with %v, want one", found, problems)
	}
	chat, err := store.Load(found[0].ID)
	must(t, err)
	picture, err := store.ReadPicture(chat.Turns[0].Pictures[0])
	must(t, err)
	if size, err := png.DecodeConfig(bytes.NewReader(picture)); err != nil || size.Width != 8 || chat.Turns[0].Reply.Answer != "Blue." {
		t.Errorf("got %+v with a picture of %+v and %v, want the answer and 8 pixels", chat, size, err)
	}
}

func TestAHomeOfTheFirstReleaseOpensWhole(t *testing.T) {
	d, hub := openVersion1(t)
	if err, unknown := d.Settings.SettingsErr(), d.Settings.UnknownSettings(); err != nil || unknown != nil {
		t.Fatalf("the settings have %v and %q, want no complaint", err, unknown)
	}
	wantVersion1Settings(t, d.Settings.Settings())
	wantVersion1Chat(t, chats.Open(filepath.Join(d.Store.Dir(), "chats")))

	must(t, <-d.start(t.Context(), d.Settings.InEffect().Model))
	for name, want := range map[string]string{"": first, "second": second} {
		if got, err := d.Pool.Generate(t.Context(), hello(name), nil); err != nil || got.Model != want || got.ContextTokens != 512 {
			t.Errorf("%q: got %+v and %v, want an answer from %s", name, got, err, want)
		}
		if hashed, err := d.Setup.Verify(t.Context(), want, nil); hashed != 1 || err != nil {
			t.Errorf("%s: %d files match their SHA-256, with %v", want, hashed, err)
		}
	}
	if !slices.ContainsFunc(d.Setup.Models(), func(m installer.Model) bool { return m.ID == later && m.Partial && m.Bytes-m.MissingBytes == 10_000 }) {
		t.Errorf("got the models %+v, want the unfinished download with its 10,000 bytes", d.Setup.Models())
	}
	if asked := hub.Requests.Load(); asked != 0 {
		t.Errorf("the hub got %d requests, want none", asked)
	}

	// The download goes on, and the switch to it saves the settings in today's format.
	must(t, d.Setup.Load(t.Context(), later))
	wantVersion1Settings(t, apptest.Open(t, nil, 16).Settings.Settings())
}
