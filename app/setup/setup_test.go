package setup_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"shale/app/apptest"
	"shale/app/hardware"
	"shale/app/setup"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/installer"
	"shale/installer/download"
	packs "shale/installer/runtime"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
)

func TestTheRecommendationSuitsThePC(t *testing.T) {
	apptest.NewHome(t, "")
	for _, c := range []struct {
		ramGiB, cardGiB, diskGiB int64
		want                     string
	}{
		{96, 32, 500, "qwen3.8-iq3_s"}, {48, 12, 500, "qwen3.8-iq3_xxs"}, {32, 12, 500, "qwen3.8-coder-iq1_m"},
		{96, 32, 30, "qwen3.6-ud-q4_k_xl"}, {8, 4, 500, setup.Starter},
	} {
		s := apptest.Open(t, nil, c.ramGiB, apptest.Card(apptest.FirstSlot, "NVIDIA", c.cardGiB))
		s.Setup.DiskBytes = func() (int64, error) { return c.diskGiB * units.GiB, nil }
		if draft, changes, err := s.Setup.Propose(t.Context()); draft.Model != c.want || changes != nil || err != nil {
			t.Errorf("%+v: got %s, %q, %v", c, draft.Model, changes, err)
		}
		for _, o := range s.Setup.Offers(t.Context(), settings.Default()) {
			if o.Fit == installer.FitUnknown || o.Reason == "" || o.Licence == "" || o.Recommended != (o.ID == c.want) {
				t.Errorf("%+v: offered %+v", c, o)
			}
		}
	}
}

func TestRepositoryNamesLeadToTheCatalogsPins(t *testing.T) {
	apptest.NewHome(t, `{"downloads": {"hf_endpoint": "`+refusingHub(t)+`"}}`)
	t.Setenv("HF_ENDPOINT", "")
	s := apptest.Open(t, nil, 64)
	for name, want := range map[string]string{
		"ISTA-DASLab/Qwen3.8-Flash-Next-GSQ-RCO-GGUF:IQ3_XXS": "qwen3.8-iq3_xxs",
		"unsloth/Qwen3.8-Flash-Next-GGUF:UD-Q4_K_XL":          "qwen3.8-unsloth31-ud-q4_k_xl",
		"HuggingFaceTB/SmolVLM-256M-Instruct":                 "starter-vision",
	} {
		if got, err := s.Setup.Inspect(t.Context(), settings.Default().For(name)); got.ID != want || !got.Images || err != nil {
			t.Errorf("%s: got %+v, %v; want %s with images", name, got, err, want)
		}
	}
}

func refusingHub(t *testing.T) string {
	t.Helper()
	hub := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(hub.Close)
	return hub.URL
}

func TestSettingUpAgainKeepsASplitWhileItsCardsAreThere(t *testing.T) {
	apptest.NewHome(t, `{"model": "qwen3.8-q2_0", "engine": {"gpus": ["`+apptest.SecondSlot+`", "`+apptest.FirstSlot+`"], "split": [30, 18]}}`)
	large, small, broken := apptest.Card(apptest.SecondSlot, "AMD", 32), apptest.Card(apptest.FirstSlot, "AMD", 16), apptest.Card(apptest.FirstSlot, "AMD", 16)
	broken.Usable, broken.Problem = false, "Its driver is too old."
	for _, c := range []struct {
		pc    []hardware.Card
		cards []string
		split []int
		says  string
	}{
		{[]hardware.Card{apptest.Card("0000:01:00.0", "Intel", 12), small, large}, []string{apptest.SecondSlot, apptest.FirstSlot}, []int{30, 18}, ""},
		{[]hardware.Card{large}, []string{apptest.SecondSlot}, nil, "The card at 0000:03:00.0 is no longer in this PC. The model now goes on AMD 32 GB."},
		{[]hardware.Card{broken}, nil, nil, "Its driver is too old. Shale chooses the cards again."},
	} {
		s := apptest.Open(t, nil, 64, c.pc...)
		draft, changes, err := s.Setup.Propose(t.Context())
		said := strings.Join(changes, " ")
		if err != nil || !slices.Equal(draft.Engine.Cards, c.cards) || !slices.Equal(draft.Engine.Split, c.split) || !strings.HasSuffix(said, c.says) || (said == "") != (c.says == "") {
			t.Errorf("got %+v, %q, %v; want %v split %v, and %q", draft.Engine, said, err, c.cards, c.split, c.says)
		}
		if p, err := s.Setup.Plan(t.Context(), draft); err != nil || len(p.Parts) != len(c.cards) || c.split != nil && p.Parts[0].Layers != 30 {
			t.Errorf("planned %+v, %v; want %v split %v", p.Parts, err, c.cards, c.split)
		}
	}
}

func TestAPackThatFailsGivesWayToTheNext(t *testing.T) {
	runtime := enginetest.Runtime(t)
	apptest.NewHome(t, "")
	s := apptest.Open(t, nil, 16, apptest.Card(apptest.FirstSlot, "NVIDIA", 8))
	withCard := s.Setup.FindCards
	s.Setup.FindCards = func(ctx context.Context, dir string) hardware.Survey {
		pc := withCard(ctx, dir)
		if dir == runtime {
			pc.Cards = nil
		}
		return pc
	}
	s.Setup.GetPack = func(_ context.Context, backend string, _ []packs.CUDACard, _ *download.Tracker) (string, error) {
		if backend == "cuda" {
			return "", fault.New(fault.Network, "There is no connection.").Fix("Connect.")
		}
		return map[string]string{"vulkan": "vulkan", "cpu": runtime}[backend], nil
	}
	s.Setup.SelfTest = func(_ context.Context, _ string, keys []string) error {
		if slices.Equal(keys, []string{apptest.FirstSlot}) {
			return fault.New(fault.Runtime, "The card computes nonsense.").Fix("Update.")
		}
		return nil
	}
	draft := settings.Default().For(enginetest.Generate(t, synth.TinyDense()))
	draft.Engine.Cards, draft.Pack = []string{apptest.FirstSlot}, "cuda"
	if err := s.Setup.Install(t.Context(), draft); err != nil {
		t.Fatal(err)
	}
	notes := strings.Join(s.Pool.Stats().Model.Notes, " ")
	for _, want := range []string{"cuda runtime is passed over. There is no connection.", "vulkan runtime is passed over. The card computes nonsense.", "uses the cpu runtime"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q: %s", want, notes)
		}
	}
	if got := s.Settings.Settings(); got.Model != draft.Model || got.Pack != "" || got.Engine.Cards != nil {
		t.Errorf("saved %+v, want the model without the pack and the card that failed", got)
	}
}

func TestAFailedSetupSavesNothingAndCanBeRepeated(t *testing.T) {
	runtime := enginetest.Runtime(t)
	apptest.NewHome(t, "")
	t.Setenv("SHALE_RUNTIME", runtime)
	s := apptest.Open(t, settings.Overrides{"engine.cpu_only": "true"}, 16)
	failure := errors.New("the self-test failed")
	s.Setup.SelfTest = func(context.Context, string, []string) error { return failure }
	draft := settings.Default().For(enginetest.Generate(t, synth.TinyDense()))
	draft.Engine.ContextTokens = 512
	if err := s.Setup.Install(t.Context(), draft); !errors.Is(err, failure) || s.Pool.Stats().State != engine.Failed || s.Settings.Settings().Model != "" {
		t.Fatalf("got %v with %+v stored, want the failure and nothing", err, s.Settings.Settings())
	}
	failure = nil
	if err := s.Setup.Retry(t.Context()); err != nil || s.Settings.Settings().Engine.ContextTokens != 512 || s.Settings.Settings().Engine.CPUOnly || s.Pool.Stats().Model.ContextTokens != 512 {
		t.Errorf("again: got %v with %+v stored; want the draft, without the flag", err, s.Settings.Settings())
	}
}

func TestFlagsOverrideUntilTheUserChangesTheSetting(t *testing.T) {
	apptest.NewHome(t, `{"model": "a", "mmproj": "of-a", "engine": {"context": 1000, "gpus": "0,1", "split": "1,2"}}`)
	s := apptest.Open(t, settings.Overrides{"model": "b", "engine.context": "2k", "engine.cpu_only": "true"}, 16)
	if got := s.Settings.InEffect(); got.Model != "b" || got.MMProj != "" || got.Engine.ContextTokens != 2048 || got.Engine.Cards != nil {
		t.Errorf("in effect: %+v", got)
	}
	if err := s.Setup.SetSetting("engine.context", "4096"); err != nil {
		t.Fatal(err)
	}
	if now, stored := s.Settings.InEffect(), s.Settings.Settings(); now.Engine.ContextTokens != 4096 || !now.Engine.CPUOnly || stored.Engine.CPUOnly || stored.Model != "a" {
		t.Errorf("in effect: %+v; stored: %+v", now, stored)
	}
}
