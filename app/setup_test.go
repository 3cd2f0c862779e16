package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shale/installer/download"
	packs "shale/installer/runtime"

	"github.com/spf13/pflag"

	"shale/app/hardware"
	"shale/engine"
	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

const firstSlot, secondSlot = "0000:03:00.0", "0000:07:00.0"

func cardIn(slot, vendor string, gib int64) hardware.Card {
	return hardware.Card{PCI: slot, Driver: "1", Usable: true, Card: plan.Card{
		Key: slot, Name: fmt.Sprintf("%s %d GB", vendor, gib), Vendor: vendor, FreeBytes: gib * units.GiB, TotalBytes: gib * units.GiB,
	}}
}

// serviceOn opens a service in the test's home that takes this for its PC.
func serviceOn(t *testing.T, flags overrides, ramGiB int64, cards ...hardware.Card) *service {
	t.Helper()
	s, err := openService(flags, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.findCards = func(context.Context, string) hardware.Survey {
		return hardware.Survey{OS: "linux", Cards: cards, TotalRAMBytes: ramGiB * units.GiB, FreeRAMBytes: (ramGiB - 4) * units.GiB}
	}
	s.selfTest = func(context.Context, string, []string) error { return nil }
	s.diskBytes = func() (int64, error) { return 500 * units.GiB, nil }
	return s
}

func newHome(t *testing.T, settingsText string) (path string) {
	t.Helper()
	home := filepath.Join(t.TempDir(), "测试 é")
	path = filepath.Join(home, "settings.json")
	t.Setenv("SHALE_HOME", home)
	t.Setenv("SHALE_RUNTIME", "")
	t.Setenv("SHALE_API_KEY", "")
	if err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(path, []byte(cmp.Or(settingsText, "{}")), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryEngineOptionIsASettingWithAFlag(t *testing.T) {
	var stored options.Engine
	for _, v := range reflect.ValueOf(&stored).Elem().Fields() {
		switch v.Kind() {
		case reflect.String:
			v.SetString("x")
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		default:
			v.Set(reflect.ValueOf(1).Convert(v.Type()))
		}
	}
	for field, v := range reflect.ValueOf(stored).Fields() {
		if v.IsZero() {
			t.Errorf("no setting reaches Options.%s", field.Name)
		}
	}
	flagged := map[string]bool{}
	serveCommand().Flags().VisitAll(func(f *pflag.Flag) {
		if o, ok := f.Value.(override); ok {
			flagged[o.key] = true
		}
	})
	for _, key := range settings.Keys() {
		if strings.HasPrefix(key, "engine.") && !flagged[key] {
			t.Errorf("%s has no flag", key)
		}
	}
}

func TestTheRecommendationSuitsThePC(t *testing.T) {
	newHome(t, "")
	for _, c := range []struct {
		ramGiB, cardGiB, diskGiB int64
		want                     string
	}{
		{96, 32, 500, "qwen3.8-iq3_s"}, {48, 12, 500, "qwen3.8-iq3_xxs"}, {32, 12, 500, "qwen3.8-coder-iq1_m"},
		{96, 32, 30, "qwen3.6-ud-q4_k_xl"}, {8, 4, 500, starter},
	} {
		s := serviceOn(t, nil, c.ramGiB, cardIn(firstSlot, "NVIDIA", c.cardGiB))
		s.diskBytes = func() (int64, error) { return c.diskGiB * units.GiB, nil }
		if draft, changes, err := s.Propose(t.Context()); draft.Model != c.want || changes != nil || err != nil {
			t.Errorf("%+v: got %s, %q, %v", c, draft.Model, changes, err)
		}
		for _, o := range s.Offers(t.Context(), settings.Default()) {
			if o.Fit == installer.FitUnknown || o.Reason == "" || o.Licence == "" || o.Recommended != (o.ID == c.want) {
				t.Errorf("%+v: offered %+v", c, o)
			}
		}
	}
}

func TestRepositoryNamesLeadToTheCatalogsPins(t *testing.T) {
	newHome(t, `{"downloads": {"hf_endpoint": "`+refusingHub(t)+`"}}`)
	t.Setenv("HF_ENDPOINT", "")
	s := serviceOn(t, nil, 64)
	for name, want := range map[string]string{
		"ISTA-DASLab/Qwen3.8-Flash-Next-GSQ-RCO-GGUF:IQ3_XXS": "qwen3.8-iq3_xxs",
		"unsloth/Qwen3.8-Flash-Next-GGUF:UD-Q4_K_XL":          "qwen3.8-unsloth31-ud-q4_k_xl",
		"HuggingFaceTB/SmolVLM-256M-Instruct":                 "starter-vision",
	} {
		if got, err := s.Inspect(t.Context(), settings.Default().For(name)); got.ID != want || !got.Images || err != nil {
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
	newHome(t, `{"model": "qwen3.8-q2_0", "engine": {"gpus": ["`+secondSlot+`", "`+firstSlot+`"], "split": [30, 18]}}`)
	large, small, broken := cardIn(secondSlot, "AMD", 32), cardIn(firstSlot, "AMD", 16), cardIn(firstSlot, "AMD", 16)
	broken.Usable, broken.Problem = false, "Its driver is too old."
	for _, c := range []struct {
		pc    []hardware.Card
		cards []string
		split []int
		says  string
	}{
		{[]hardware.Card{cardIn("0000:01:00.0", "Intel", 12), small, large}, []string{secondSlot, firstSlot}, []int{30, 18}, ""},
		{[]hardware.Card{large}, []string{secondSlot}, nil, "The card at 0000:03:00.0 is no longer in this PC. The model now goes on AMD 32 GB."},
		{[]hardware.Card{broken}, nil, nil, "Its driver is too old. Shale chooses the cards again."},
	} {
		s := serviceOn(t, nil, 64, c.pc...)
		draft, changes, err := s.Propose(t.Context())
		said := strings.Join(changes, " ")
		if err != nil || !slices.Equal(draft.Engine.Cards, c.cards) || !slices.Equal(draft.Engine.Split, c.split) || !strings.HasSuffix(said, c.says) || (said == "") != (c.says == "") {
			t.Errorf("got %+v, %q, %v; want %v split %v, and %q", draft.Engine, said, err, c.cards, c.split, c.says)
		}
		if p, err := s.Plan(t.Context(), draft); err != nil || len(p.Parts) != len(c.cards) || c.split != nil && p.Parts[0].Layers != 30 {
			t.Errorf("planned %+v, %v; want %v split %v", p.Parts, err, c.cards, c.split)
		}
	}
}

func TestAPackThatFailsGivesWayToTheNext(t *testing.T) {
	runtime := enginetest.Runtime(t)
	newHome(t, "")
	s := serviceOn(t, nil, 16, cardIn(firstSlot, "NVIDIA", 8))
	withCard := s.findCards
	s.findCards = func(ctx context.Context, dir string) hardware.Survey {
		pc := withCard(ctx, dir)
		if dir == runtime {
			pc.Cards = nil
		}
		return pc
	}
	s.getPack = func(_ context.Context, backend string, _ []packs.CUDACard, _ *download.Tracker) (string, error) {
		if backend == "cuda" {
			return "", fault.New(fault.Network, "There is no connection.").Fix("Connect.")
		}
		return map[string]string{"vulkan": "vulkan", "cpu": runtime}[backend], nil
	}
	s.selfTest = func(_ context.Context, _ string, keys []string) error {
		if slices.Equal(keys, []string{firstSlot}) {
			return fault.New(fault.Runtime, "The card computes nonsense.").Fix("Update.")
		}
		return nil
	}
	draft := settings.Default().For(enginetest.Generate(t, synth.TinyDense()))
	draft.Engine.Cards, draft.Pack = []string{firstSlot}, "cuda"
	if err := s.Install(t.Context(), draft); err != nil {
		t.Fatal(err)
	}
	notes := strings.Join(s.Stats().Model.Notes, " ")
	for _, want := range []string{"cuda runtime is passed over. There is no connection.", "vulkan runtime is passed over. The card computes nonsense.", "uses the cpu runtime"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q: %s", want, notes)
		}
	}
	if got := s.Settings(); got.Model != draft.Model || got.Pack != "" || got.Engine.Cards != nil {
		t.Errorf("saved %+v, want the model without the pack and the card that failed", got)
	}
}

func TestAFailedSetupSavesNothingAndCanBeRepeated(t *testing.T) {
	runtime := enginetest.Runtime(t)
	newHome(t, "")
	t.Setenv("SHALE_RUNTIME", runtime)
	s := serviceOn(t, overrides{"engine.cpu_only": "true"}, 16)
	failure := errors.New("the self-test failed")
	s.selfTest = func(context.Context, string, []string) error { return failure }
	draft := settings.Default().For(enginetest.Generate(t, synth.TinyDense()))
	draft.Engine.ContextTokens = 512
	if err := s.Install(t.Context(), draft); !errors.Is(err, failure) || s.Stats().State != engine.Failed || s.Settings().Model != "" {
		t.Fatalf("got %v with %+v stored, want the failure and nothing", err, s.Settings())
	}
	failure = nil
	if err := s.Load(t.Context(), ""); err != nil || !reflect.DeepEqual(s.Settings(), draft) || s.Stats().Model.ContextTokens != 512 {
		t.Errorf("again: got %v with %+v stored; want the draft, without the flag", err, s.Settings())
	}
}

func TestSetupInATerminalAndFromStrata(t *testing.T) {
	runtime := enginetest.Runtime(t)
	path := newHome(t, `{"mine": 1}`)
	t.Setenv("SHALE_RUNTIME", runtime)
	model := enginetest.Generate(t, synth.TinyQwen35MoE())
	code, stdout, stderr := runMain("no such model\r\n\""+model+"\"\r\nmaybe\r\nn\r\n", "setup", "--ask", "--cpu")
	if saved, _ := os.ReadFile(path); code != 0 || stdout != "" || string(saved) != `{"mine": 1}` ||
		!strings.Contains(stderr, "There is no file") || !strings.Contains(stderr, "neither yes nor no") || !strings.Contains(stderr, "qwen3.8-iq3_s") {
		t.Fatalf("declined: code %d, stdout %q, settings %s, stderr:\n%s", code, stdout, saved, stderr)
	}

	config := filepath.Join(filepath.Dir(model), "strata-tiny.json")
	if err := os.WriteFile(config, []byte("\ufeff"+`{"gpu": "7,8", "api_key": "k", "args": ["--native", "`+filepath.Base(model)+`", "--max-context", "1024", "--kv", "f16"]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	code, stdout, stderr = runMain("", "setup", "--yes", "--import", config, "--cpu", "--print", "model")
	if code != 0 || stdout != model+"\n" || !strings.Contains(stderr, "chooses the cards again") || !strings.Contains(stderr, "context of 1,024") {
		t.Fatalf("imported: code %d, stdout %q, stderr:\n%s", code, stdout, stderr)
	}
	if got := serviceOn(t, nil, 16).Settings(); got.Model != model || got.API.Key != "k" || !got.Engine.CPUOnly || got.Engine.ContextTokens != 1024 {
		t.Errorf("saved %+v", got)
	}
	_, stdout, _ = runMain("", "models", "--json")
	var listed []installer.Offer
	if err := json.Unmarshal([]byte(stdout), &listed); err != nil || !slices.ContainsFunc(listed, func(o installer.Offer) bool { return o.ID == model && o.Own && o.Fit == installer.Fits }) {
		t.Errorf("the list lacks the model: %v in %s", err, stdout)
	}
	if code, _, stderr := runMain("", "models", "delete", model); code != exitFailed || !strings.Contains(stderr, "your own file") {
		t.Errorf("deleting the user's file: code %d, %s", code, stderr)
	}
	if code, stdout, _ := runMain("", "models", "verify", model); code != 0 || !strings.Contains(stdout, "sound header") {
		t.Errorf("verifying: code %d, %s", code, stdout)
	}
}

func TestBrokenSettingsAreToldAndKeptWhileShaleRuns(t *testing.T) {
	runtime := enginetest.Runtime(t)
	const broken = "{\r\n\"engine\": {\"context\": 512,\r\n\"kv\": \"q4\", \"cpu_only\": true}}"
	path := newHome(t, broken)
	t.Setenv("SHALE_RUNTIME", runtime)
	for _, args := range []string{"settings", "settings api.port 9", "setup --yes"} {
		if code, _, stderr := runMain("", strings.Fields(args)...); code != exitFailed || !strings.Contains(stderr, `line 3: "q4" is not a KV format`) {
			t.Errorf("%s: code %d, %s", args, code, stderr)
		}
	}
	s := serviceOn(t, nil, 16)
	err := s.Load(t.Context(), enginetest.Generate(t, synth.TinyDense()))
	if m := s.Stats().Model; err != nil || m.ContextTokens != 512 || !strings.Contains(strings.Join(m.Notes, " "), "not saved") {
		t.Errorf("got %+v, %v; want the sound settings in effect, and a note", m, err)
	}
	if saved, _ := os.ReadFile(path); string(saved) != broken {
		t.Errorf("the file is now %s", saved)
	}
}

func TestFlagsOverrideUntilTheUserChangesTheSetting(t *testing.T) {
	newHome(t, `{"model": "a", "mmproj": "of-a", "engine": {"context": 1000, "gpus": "0,1", "split": "1,2"}}`)
	s := serviceOn(t, overrides{"model": "b", "engine.context": "2k", "engine.cpu_only": "true"}, 16)
	if got := s.InEffect(); got.Model != "b" || got.MMProj != "" || got.Engine.ContextTokens != 2048 || got.Engine.Cards != nil {
		t.Errorf("in effect: %+v", got)
	}
	if err := s.SetSetting("engine.context", "4096"); err != nil {
		t.Fatal(err)
	}
	if now, stored := s.InEffect(), s.Settings(); now.Engine.ContextTokens != 4096 || !now.Engine.CPUOnly || stored.Engine.CPUOnly || stored.Model != "a" {
		t.Errorf("in effect: %+v; stored: %+v", now, stored)
	}
}

func TestARunningAPITakesAKeyThatACommandHasSet(t *testing.T) {
	newHome(t, `{"api": {"port": 0}}`)
	s := serviceOn(t, nil, 16)
	if err := s.listen(); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var follower sync.WaitGroup
	follower.Go(func() { s.follow(ctx) })
	defer follower.Wait()
	defer stop()
	url, _ := s.API()
	open := ask(t, http.MethodGet, url+"/models", "")
	if code, _, stderr := runMain("", "settings", "api.key", "secret"); code != 0 {
		t.Fatal(stderr)
	}
	if _, listed, _ := runMain("", "settings"); strings.Contains(listed, "secret") {
		t.Errorf("the list shows the key:\n%s", listed)
	}
	for deadline := time.Now().Add(time.Minute); !strings.Contains(ask(t, http.MethodGet, url+"/models", ""), "key"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the API still asks for no key")
		}
	}
	if strings.Contains(open, "key") {
		t.Errorf("it asked for a key before there was one: %s", open)
	}
}
