package setup_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"shale/app/apptest"
	"shale/engine"
	"shale/engine/embed"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/installer/settings"
	"shale/internal/fault"
)

func TestAnEmbeddingModelNeverBecomesTheDefault(t *testing.T) {
	embedder, chat := enginetest.Embedder(t), enginetest.Generate(t, synth.TinyDense())
	apptest.NewHome(t, `{"engine": {"cpu_only": true, "threads": 1}}`)
	t.Setenv("SHALE_RUNTIME", enginetest.Runtime(t))
	a := apptest.Open(t, nil, 16)
	load := func(path string) {
		t.Helper()
		if err := a.Setup.Load(t.Context(), path); err != nil {
			t.Fatal(err)
		}
	}
	wantDefault := func(id string) {
		t.Helper()
		if stored, got := a.Settings.Settings().Model, a.Pool.Default().ID; stored != id || got != id {
			t.Errorf("got %q, stored as %q; want %q", got, stored, id)
		}
	}
	load(embedder)
	wantDefault("")
	load(chat)
	load(embedder)
	wantDefault(chat)
	if err := a.Setup.Install(t.Context(), settings.Settings{Model: embedder, Engine: a.Settings.Settings().Engine}); err != nil {
		t.Fatal(err)
	}
	wantDefault(chat)
	if s := a.Pool.Stats(); !s.Loaded() || len(s.Others) != 1 || s.Others[0].Model.EmbeddingWidth != 384 {
		t.Errorf("got %s with %d others, want both models loaded", s.State, len(s.Others))
	}

	// The file is in none of the folders, so it has a name only while it is loaded.
	request := engine.EmbedRequest{Model: "all-MiniLM-L6-v2", Inputs: []embed.Input{{Text: "a"}}}
	a.Pool.Unload(request.Model)
	if _, err := a.Pool.Embed(t.Context(), request); !errors.Is(err, fault.NotFound) {
		t.Errorf("got %v", err)
	}
	folder := t.TempDir()
	copyFile(t, embedder, filepath.Join(folder, "mine.gguf"))
	if err := a.Setup.SetSetting("model_folders", folder); err != nil {
		t.Fatal(err)
	}
	a.Library.Changed()
	request.Model = ""
	if got, err := a.Pool.Embed(t.Context(), request); err != nil || got.Model != "mine" {
		t.Errorf("got %q, %v", got.Model, err)
	}
	wantDefault(chat)
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	if err == nil {
		err = os.WriteFile(to, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}
