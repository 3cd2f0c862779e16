package gui

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/installer"
	"shale/installer/hub"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
)

const fakeRepo = "maker/Smol-GGUF"

// hubModels are the sizes in fakeRepo, and then a repository of safetensors.
func hubModels() (all []installer.Model) {
	for i, variant := range []string{"Q2_K", "Q3_K_M", "Q4_K_M", "Q6_K", "Q8_0", "F32"} {
		bytes := []int64{2, 3, 4, 6, 8, 200}[i] * units.GiB
		all = append(all, installer.Model{ID: fakeRepo + ":" + variant, Name: "Smol " + variant, Variant: variant, Bytes: bytes, MissingBytes: bytes})
	}
	return append(all, installer.Model{ID: "maker/Plain", Name: "Plain", Bytes: 200 * units.GiB, MissingBytes: 200 * units.GiB})
}

func (b *fakeBackend) SearchHub(_ context.Context, words string) ([]hub.Hit, error) {
	switch words {
	case "smollm":
		return []hub.Hit{{Repo: fakeRepo, Downloads: 12345}}, nil
	case "offline":
		return nil, fault.New(fault.Network, "There is no connection.").Fix("Try again.")
	}
	return nil, nil
}

func (b *fakeBackend) Sizes(ctx context.Context, draft settings.Settings) (offers []installer.Offer, err error) {
	for _, m := range hubModels() {
		if draft.Model == fakeRepo && m.Variant != "" {
			m.Family = fakeRepo
			offers = append(offers, b.judge(ctx, m, draft))
		}
	}
	return offers, nil
}

func (b *fakeBackend) Inspect(ctx context.Context, draft settings.Settings) (installer.Offer, error) {
	for _, m := range hubModels() {
		if m.ID == draft.Model || m.ID == draft.Model+":Q4_K_M" {
			return b.judge(ctx, m, draft), nil
		}
	}
	return installer.Offer{}, fault.New(fault.NotFound, "There is no model %s.", draft.Model).Fix("Check the spelling.")
}

func (b *fakeBackend) DownloadRoom() (string, int64, error) {
	return "/data/models", 300 * units.GiB, nil
}

func (b *fakeBackend) OpenFolder(folder string) (string, int, error) {
	if folder == "/one" {
		return "/one/m.gguf", 0, nil
	}
	b.locked(func() { b.addOwn(3000) })
	return "", 3000, nil
}

// addOwn adds models of Ollama's.
func (pc *fakePC) addOwn(count int) {
	for i := range count {
		name := fmt.Sprintf("llama%d:8b", i)
		pc.models = append(pc.models, installer.Model{ID: "/manifests/" + name, Name: name, ShortName: name, Bytes: units.GiB, Installed: true, Own: true, App: "Ollama"})
	}
}

func (h *harness) search(words string) {
	h.models.finder.words.SetText("")
	h.window.Canvas().Focus(h.models.finder.words)
	h.say(words)
}

func TestASearchLeadsToTheSizeThatIsClicked(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Models")
		h.search("offline")
		h.wantShown("There is no connection. Try again.")
		h.search("nothing")
		h.wantShown("No model has that name.")
		h.search("smollm")
		h.click("Smol-GGUF by maker · 12,345 downloads a month*")
		h.wantShown("Smallest 2.0 GiB · Q2_K Fits Balanced 4.0 GiB · Q4_K_M Fits Best 8.0 GiB · Q8_0 Fits All 6 sizes",
			"Speed: 20 to 45 tokens a second", "Estimate", "Download: 4.0 GiB 300.0 GiB is free in /data/models Another drive…", "Auto 8K Where")
		h.click("All 6 sizes")
		h.wantShown("F32 200.0 GiB Too large")
		h.click("Q6_K*")
		h.wantShown("Smallest")
		h.click("Download 6.0 GiB and start")
		h.wantCalls("install " + fakeRepo + ":Q6_K")
	})
}

func TestAGuessShowsNoFiguresAndRefusesNothing(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Models")
		h.search("maker/Plain")
		h.wantShown("Fit unknown", "so that is a guess", "Auto Where")
		for _, figure := range []string{"available", "Speed", "tokens of a chat", "Details"} {
			h.wantAbsent(figure)
		}
		h.click("Download 200.0 GiB and start")
		h.wantCalls("install maker/Plain")
	})
}

func TestThousandsOfModelsAreFilteredAndTheLoadedOneIsMarked(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Models")
		h.models.finder.openFolder("/one")
		h.settle()
		h.models.finder.openFolder("/many")
		h.settle()
		h.wantShown("The 3,000 models in /many are now listed.")
		h.window.Canvas().Focus(h.models.filter)
		h.say("OLLAMA 2999")
		h.wantShown("llama2999:8b 1.0 GiB · from Ollama Verify Load")
		h.wantAbsent("Delete")
		h.click("Load")
		h.setStats(engine.Stats{State: engine.Ready, Model: engine.Info{ID: "llama2999:8b"}})
		h.wantShown("from Ollama Verify In use")
		h.wantCalls("load /one/m.gguf", "load /manifests/llama2999:8b")
	})
}

func TestTheFirstSetupOffersTheOtherAppsModels(t *testing.T) {
	withPC(t, Options{}, func(b *fakeBackend) { b.addOwn(5) }, func(h *harness) {
		h.wantShown("Already on this computer")
		h.wantAbsent("llama4:8b")
		h.click("2 more")
		h.click("llama4:8b*")
		h.click("Continue")
		h.wantAbsent("Download:")
		h.click("Start")
		h.wantCalls("install /manifests/llama4:8b")
	})
}

func TestTheTitlesOfSizes(t *testing.T) {
	for sizes, want := range map[string]string{
		"Q2":             "Q2:Smallest",
		"Q2 Q4":          "Q2:Smallest Q4:Best",
		"Q2 Q3 Q4 Q8":    "Q2:Smallest Q4:Balanced Q8:Best",
		"Q2 Q4 Q8 X F16": "Q2:Smallest Q4:Balanced Q8:Best",
		"X":              "X:Smallest",
	} {
		var f family
		for i, name := range strings.Fields(sizes) {
			f = append(f, installer.Offer{Model: installer.Model{ID: name, Variant: name, Bytes: int64(i)}})
			if name == "X" {
				f[i].Fit = installer.TooLarge
			}
		}
		var got []string
		for _, id := range slices.Sorted(maps.Keys(f.titles())) {
			got = append(got, id+":"+f.titles()[id])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", sizes, got, want)
		}
	}
}

func TestNoContextIsOfferedBeyondTheModelsOwn(t *testing.T) {
	for trained, want := range map[int][]int{0: {0}, 4096: {0, 4096}, 40960: {0, 8192, 32768, 40960}, 1 << 20: {0, 8192, 32768, 131072, 262144}} {
		if got := contextChoices(trained); !slices.Equal(got, want) {
			t.Errorf("%d: got %v, want %v", trained, got, want)
		}
	}
}
