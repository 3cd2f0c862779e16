package settings

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"strings"

	"shale/installer"
	"shale/internal/options"
)

// Flag is the command line's way to override a setting.
type Flag struct {
	Key   string // of the setting
	Name  string // without its dashes
	Value string // what it takes, for its help: "size", "int", "bool"
	Help  string
}

// Flags lists the settings that have a flag, as their tags say.
func Flags() (all []Flag) {
	for _, f := range new(Settings).fields() {
		if name := f.tag.Get("flag"); name != "" {
			all = append(all, Flag{Key: f.key, Name: name, Value: cmp.Or(f.tag.Get("value"), f.valueName()), Help: f.tag.Get("help")})
		}
	}
	return all
}

// FlagOf returns a setting's flag. Its Name is empty if the setting has none.
func FlagOf(key string) Flag {
	for _, f := range Flags() {
		if f.Key == key {
			return f
		}
	}
	return Flag{}
}

func (f field) valueName() string {
	if named, ok := f.value.Addr().Interface().(interface{ Type() string }); ok {
		return named.Type()
	}
	if f.value.Kind() == reflect.Slice {
		return "list"
	}
	return f.value.Kind().String()
}

// Overrides are the settings that flags give for one run, as text by key.
type Overrides map[string]string

// With merges the file, a model's own settings and the flags. An empty model is the one that the flags or the file have
// chosen. Flags that suit one model only, such as --mmproj, hold for the chosen one alone.
func (s Settings) With(model string, flags Overrides) Settings {
	chosen := cmp.Or(strings.TrimSpace(flags["model"]), s.Model)
	model = cmp.Or(model, chosen)
	if chosen != "" && !installer.SameModel(chosen, model) {
		flags = flags.forAnyModel()
	}
	s = s.For(model)
	flags.apply(&s)
	flags.dropMisfits(&s.Engine)
	return s
}

// forAnyModel returns the flags without --model, and without those that suit its model only.
func (o Overrides) forAnyModel() Overrides {
	shared := maps.Clone(o)
	maps.DeleteFunc(shared, func(key, _ string) bool {
		f, _ := new(Settings).field(key)
		return key == "model" || f.scope() == scopeOwn
	})
	return shared
}

// apply also lifts the stored choices that a flag contradicts.
func (o Overrides) apply(s *Settings) {
	e := &s.Engine
	if _, ok := o["engine.gpus"]; ok {
		e.Split = nil
		e.CPUOnly = false
	}
	if o["engine.draft_model"] != "" {
		e.Drafts = ""
	}
	for key, text := range o {
		f, ok := s.field(key)
		if !ok || key == "model" {
			continue
		}
		if f.tag.Get("value") == "file" && strings.TrimSpace(text) != "" {
			text = installer.TypedPath(text)
		}
		_ = f.set(text) // the command line has tried it
	}
	if _, ok := o["engine.cpu_only"]; ok && e.CPUOnly && o["engine.gpus"] == "" && o["engine.vision"] != string(options.VisionGPU) {
		e.LeaveCards()
	}
}

// dropMisfits passes over a model's stored values that its other settings leave no use for. The defaults may have
// changed since those were set. A flag's value stays, so that the user hears what is wrong with it.
func (o Overrides) dropMisfits(e *options.Engine) {
	if e.Drafts == options.DraftsOff && o["engine.draft_model"] == "" {
		e.DraftModel = ""
	}
	if e.CPUOnly && o["engine.expert_cache"] == "" {
		e.CacheBytes = 0
	}
	if len(e.Cards) > 0 && len(e.Split) != len(e.Cards) && o["engine.split"] == "" {
		e.Split = nil
	}
}

// WithEnvironment applies SHALE_API_KEY, which is never stored.
func (s Settings) WithEnvironment() Settings {
	if key := strings.TrimSpace(os.Getenv("SHALE_API_KEY")); key != "" {
		s.API.Key = key
	}
	return s
}
