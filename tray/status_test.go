package tray

import (
	"bytes"
	"context"
	"encoding/binary"
	"image/png"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/engine"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/telemetry"
)

const apiURL = "http://127.0.0.1:8080/v1"

type fakeBackend struct {
	stored string
	cards  []telemetry.Card
	jobs   []installer.JobStatus

	mu    sync.Mutex
	stats engine.Stats
}

func (b *fakeBackend) set(stats engine.Stats)      { b.mu.Lock(); defer b.mu.Unlock(); b.stats = stats }
func (b *fakeBackend) Stats() engine.Stats         { b.mu.Lock(); defer b.mu.Unlock(); return b.stats }
func (b *fakeBackend) CancelLoad()                 { b.UnloadAll() }
func (b *fakeBackend) Jobs() []installer.JobStatus { return b.jobs }
func (b *fakeBackend) UnloadAll()                  { b.set(engine.Stats{State: engine.Unloaded}) }

func (b *fakeBackend) API() (string, error)          { return apiURL, nil }
func (b *fakeBackend) InEffect() settings.Settings   { return settings.Settings{Model: b.stored} }
func (b *fakeBackend) Telemetry() telemetry.Snapshot { return telemetry.Snapshot{Cards: b.cards} }

func (b *fakeBackend) Title(name string) string {
	return strings.Replace(name, "starter", "Small One", 1)
}

func twoCards() []telemetry.Card {
	return []telemetry.Card{
		{
			Name: "RTX 5070", LoadPercent: telemetry.Known(34.0), TemperatureCelsius: telemetry.Known(61.0),
			VRAMUsedBytes: telemetry.Known[int64](9 << 30), VRAMTotalBytes: telemetry.Known[int64](12 << 30),
		},
		{Name: "Arc B70", VRAMTotalBytes: telemetry.Known[int64](32 << 30)},
	}
}

func (b *fakeBackend) Retry(context.Context) error {
	b.set(engine.Stats{State: engine.Ready, Model: engine.Info{ID: "starter"}})
	return nil
}

func TestStatusThroughAModelsLife(t *testing.T) {
	backend := &fakeBackend{}
	r := reader{backend: backend}
	type words struct {
		state                 engine.State
		model, detail, action string
		deed                  deed
	}
	own := engine.Info{ID: "own", Path: "/models/own.gguf"}
	for _, step := range []struct {
		stats engine.Stats
		want  words
	}{
		{engine.Stats{State: engine.Unloaded},
			words{engine.Unloaded, "No model loaded", "Idle", "Set up a model…", setUp}},
		{engine.Stats{State: engine.Loading, Model: own, Progress: engine.Progress{Step: "Reading", DoneBytes: 1, TotalBytes: 4}},
			words{engine.Loading, "own", "25% · Reading", "Cancel loading", cancelLoad}},
		{engine.Stats{State: engine.Working, Model: own, Active: engine.Usage{ReplyTokens: 11, ReplyTime: time.Second}},
			words{engine.Working, "own", "Working · 10.0 tokens/s", "Unload the model to free its memory", unload}},
		{engine.Stats{State: engine.Ready, Model: own, History: []engine.Record{{Usage: engine.Usage{ReplyTokens: 21, ReplyTime: time.Second}}}},
			words{engine.Ready, "own", "Ready · last reply 20.0 tokens/s", "Unload the model to free its memory", unload}},
		{engine.Stats{State: engine.Unloaded},
			words{engine.Unloaded, "No model loaded", "Idle", "Load own", load}},
		{engine.Stats{State: engine.Unloaded, Model: own, Suspended: true},
			words{engine.Unloaded, "No model loaded", "Suspended · the next request loads the model", "Load own", load}},
		{engine.Stats{State: engine.Ready, Model: own, Outage: fault.New(fault.Unavailable, "The card is full.")},
			words{engine.Failed, "own", "Cannot answer · The card is full.", "Unload the model to free its memory", unload}},
		{engine.Stats{State: engine.Ready, Model: own, Err: fault.NotFound},
			words{engine.Ready, "own", "Ready · another model failed to load", "Unload the model to free its memory", unload}},
		{engine.Stats{State: engine.Failed, Err: fault.New(fault.Damaged, "It is\ncut \xff off.").Fix("Get it again.")},
			words{engine.Failed, "No model loaded", "It is cut \ufffd off.", "Try the failed load again", load}},
	} {
		backend.set(step.stats)
		s := r.read()
		if got := (words{s.state, s.model, s.detail, s.action, s.deed}); got != step.want {
			t.Errorf("got %+v, want %+v", got, step.want)
		}
	}
}

func TestNamesAreNotReadAsAccessKeys(t *testing.T) {
	for goos, want := range map[string]string{"linux": "R&D-Q4__K", "windows": "R&&D-Q4_K"} {
		if got := literal("R&D-Q4_K", goos); got != want {
			t.Errorf("%s: got %q, want %q", goos, got, want)
		}
	}
}

func TestEachStateHasItsOwnWindowsIcon(t *testing.T) {
	seen := map[string]engine.State{}
	for _, state := range []engine.State{engine.Unloaded, engine.Loading, engine.Ready, engine.Working, engine.Failed} {
		ico, err := encodeIcon(state, "windows")
		if err != nil {
			t.Fatal(err)
		}
		size, offset := binary.LittleEndian.Uint32(ico[14:]), binary.LittleEndian.Uint32(ico[18:])
		icon, err := png.Decode(bytes.NewReader(ico[offset : offset+size]))
		if err != nil || icon.Bounds().Dx() != int(ico[6]) {
			t.Errorf("%s: the ICO header does not describe its image: %v", state, err)
		}
		if twin, ok := seen[string(ico)]; ok {
			t.Errorf("%s looks like %s", state, twin)
		}
		seen[string(ico)] = state
	}
}

func TestOtherModelsAndDownloadsGetALineEach(t *testing.T) {
	backend := &fakeBackend{jobs: []installer.JobStatus{{Step: download.Step{Name: "Downloading large", DoneBytes: 1, TotalBytes: 4}}}}
	small := engine.Stats{State: engine.Ready, Model: engine.Info{ID: "small"}}
	backend.set(engine.Stats{State: engine.Ready, Model: engine.Info{ID: "starter"}, Others: []engine.Stats{small}})
	s := (&reader{backend: backend}).read()
	if want := [maxBeside]string{"small · Ready", "25% · Downloading large"}; s.beside != want || s.action != "Unload all models" {
		t.Errorf("got %q and %q, want %q", s.beside, s.action, want)
	}
}
