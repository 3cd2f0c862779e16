package settings

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func follow(t *testing.T, text string, flags Overrides) *Live {
	t.Helper()
	t.Setenv("SHALE_API_KEY", "")
	l := Follow(t.TempDir(), flags, func(Settings) error { return nil })
	if err := os.WriteFile(l.SettingsPath(), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return l
}

func save(t *testing.T, l *Live, change func(*Settings) error) {
	t.Helper()
	if err := l.Change(change); err != nil {
		t.Fatal(err)
	}
}

func choose(model string) func(*Settings) error {
	return func(s *Settings) error { return s.SetDefault("model", model) }
}

func asTyped(name string) string { return name }

// gist lists the values that the tests of models' own settings vary.
func gist(s Settings) string {
	return strings.Join([]string{s.Model, s.MMProj, s.Get("engine.split"), s.Get("engine.context"), s.Get("engine.kv")}, "|")
}

func wantGist(t *testing.T, s Settings, want string) {
	t.Helper()
	if got := gist(s); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASwitchOfModelKeepsEachModelsSettings(t *testing.T) {
	l := follow(t, `{"version": 1, "model": "a", "mmproj": "of-a", "engine": {"split": [3, 4], "context": 1000}}`, nil)
	wantGist(t, l.InEffect(), "a|of-a|3,4|1000|")
	save(t, l, choose("b.v2"))
	wantGist(t, l.InEffect(), "b.v2|||1000|")
	save(t, l, func(s *Settings) error { return s.SetDefault("mmproj", "of-b") })
	save(t, l, func(s *Settings) error { return s.SetOwn("b.v2", "engine.context", "auto") })
	save(t, l, choose("A"))
	wantGist(t, l.InEffect(), "A|of-a|3,4|1000|")
	wantGist(t, l.InEffectFor("b.v2", asTyped), "b.v2|of-b|||")
	save(t, l, func(s *Settings) error { return s.Inherit("b.v2", "context") })
	save(t, l, func(s *Settings) error { return s.SetDefault("mmproj", "") })
	wantGist(t, l.InEffectFor("b.v2", asTyped), "b.v2|of-b||1000|")
	wantGist(t, l.InEffect(), "A||3,4|1000|")
}

func TestFlagsGoBeforeAModelsOwnSettings(t *testing.T) {
	const file = `{"model": "a", "engine": {"context": 1000}, "models": {"a": {"context": "2k", "kv": "INT8"}, "short": {"split": "1,2"}}}`
	l := follow(t, file, Overrides{"engine.context": "4k", "engine.split": "5,6"})
	wantGist(t, l.Settings(), "a|||2048|int8")
	wantGist(t, l.InEffect(), "a||5,6|4096|int8")
	wantGist(t, l.InEffectFor("owner/short", func(name string) string { return "owner/" + name }), "owner/short||1,2|4096|")
	save(t, l, func(s *Settings) error { return s.SetDefault("engine.context", "512") })
	wantGist(t, l.InEffect(), "a||5,6|512|int8")
	save(t, l, choose("b"))
	wantGist(t, l.InEffect(), "b|||512|")
}

func TestASetupsChoicesBecomeItsModelsOwn(t *testing.T) {
	l := follow(t, `{"model": "a", "models": {"a": {"context": "128k"}}}`, nil)
	base := l.Settings()
	draft := base.For("b")
	wantGist(t, draft, "b||||")
	draft.Engine.ContextTokens = 512
	draft.Engine.Threads = 3
	save(t, l, func(s *Settings) error {
		s.Merge(base, draft)
		return nil
	})
	wantGist(t, l.InEffect(), "b|||512|")
	if a := l.InEffectFor("a", asTyped); a.Engine.ContextTokens != 131072 || a.Engine.Threads != 3 {
		t.Errorf("the first model has %+v, want its context and the PC's threads", a.Engine)
	}
	wantGist(t, l.InEffectFor("c", asTyped), "c||||")
}

func TestModelsAsPeopleWriteThem(t *testing.T) {
	l := follow(t, "\ufeff{\r\n\"models\": {\r\n\"a\": {\r\n// long chats\r\n\"Engine.Context\": \"128k\", \"colour\": 1, \"kv\": null,},\r\n\"b\": null}}", nil)
	save(t, l, func(s *Settings) error { return s.SetOwn("a", "kv", "int8") })
	wantGist(t, l.InEffectFor("a", asTyped), "a|||131072|int8")
	text, _ := os.ReadFile(l.SettingsPath())
	for _, kept := range []string{"// long chats", `"128k"`, "colour"} {
		if !strings.Contains(string(text), kept) {
			t.Errorf("the file has lost %s:\n%s", kept, text)
		}
	}
	if got := l.UnknownSettings(); len(got) != 1 || !strings.Contains(got[0], "models.a.colour") {
		t.Errorf("unknown settings = %q, want the one", got)
	}
	for file, want := range map[string]string{
		"{\"models\": {\"a\":\n{\"context\": 7}}}":  "line 2: A context of 7",
		`{"models": {"a": {"kv": ["f16"]}}}`:        "engine.kv cannot be",
		`{"models": ["a"]}`:                         "between { and }",
		`{"models": {"a": {}, "a": {"kv": "f16"}}}`: "twice",
	} {
		got, err := follow(t, file, nil).Snapshot()
		if err == nil || !strings.Contains(err.Error(), want) || got.AccessUnknown {
			t.Errorf("%s: got %v, with access unknown: %t; want %q", file, err, got.AccessUnknown, want)
		}
	}
}

func TestEveryEngineOptionHasAFlag(t *testing.T) {
	for _, key := range Keys() {
		hasFlag := slices.ContainsFunc(Flags(), func(f Flag) bool { return f.Key == key && f.Help != "" })
		if strings.HasPrefix(key, "engine.") && !hasFlag {
			t.Errorf("%s has no flag with help", key)
		}
	}
}

// withoutOwn leaves only the values in effect.
func (s Settings) withoutOwn() Settings {
	s.Models = nil
	s.covered = nil
	return s
}

func TestAChangeOfTheDefaultsKeepsAnotherModelUsable(t *testing.T) {
	l := follow(t, `{"model": "a", "models": {"b": {"draft_model": "head.gguf", "split": [1, 2], "expert_cache": "1GiB"}}}`, nil)
	for key, text := range map[string]string{"engine.drafts": "off", "engine.gpus": "0", "engine.cpu_only": "true"} {
		save(t, l, func(s *Settings) error { return s.SetDefault(key, text) })
	}
	if err := l.Change(func(s *Settings) error { return s.SetOwn("c", "draft_model", "head.gguf") }); err == nil {
		t.Error("a model took a draft model while drafts are off")
	}
	save(t, l, choose("b"))
	save(t, l, func(s *Settings) error { return s.Set("system_prompt", "Be brief.") })
	if e := l.InEffect().Engine; e.DraftModel != "" || e.Split != nil || e.CacheBytes != 0 {
		t.Errorf("in effect: %+v, want none of what the defaults leave no use for", e)
	}
	if e := l.Settings().Engine; e.DraftModel == "" || len(e.Split) != 2 || e.CacheBytes == 0 {
		t.Errorf("stored: %+v, want all three kept", e)
	}
}
