package settings

import (
	"maps"
	"slices"
	"strings"

	"shale/installer"
	"shale/internal/fault"
)

// Own are the settings of one model, as text, by their last names: "context", "mmproj". They go before the defaults.
// An empty text leaves the choice to Shale, whatever the default is.
type Own map[string]string

const modelsKey = "models"

// The values of a setting's scope tag, which options.Engine explains.
const (
	scopeModel = "model"
	scopeOwn   = "own"
)

// ownName is a setting's name in Own.
func ownName(key string) string { return strings.TrimPrefix(key, "engine.") }

// ownField finds a setting that a model can have for itself, by its key or its name in Own.
func (s *Settings) ownField(name string) (field, bool) {
	if strings.EqualFold(name, "mmproj") {
		return s.field(name)
	}
	return s.field("engine." + ownName(strings.ToLower(name)))
}

// IsForOneModel reports whether the setup and the window keep a setting as a model's own.
func IsForOneModel(key string) bool {
	f, _ := new(Settings).field(key)
	return f.scope() != ""
}

// ownKey returns the name under which Models has a model, or else the given one.
func (s Settings) ownKey(model string) string {
	if _, ok := s.Models[model]; ok {
		return model
	}
	for _, name := range slices.Sorted(maps.Keys(s.Models)) {
		if installer.SameModel(name, model) {
			return name
		}
	}
	return model
}

// For returns the settings as they hold for one model: its own in the place of the defaults. The result is for reading,
// or a draft for Merge.
func (s Settings) For(model string) Settings {
	s = s.Clone()
	if s.Model != "" && !installer.SameModel(s.Model, model) {
		s.uncover()
		for _, f := range s.fields() {
			if f.scope() == scopeOwn {
				f.value.SetZero()
			}
		}
	}
	s.Model = model
	if s.covered != nil { // they are this model's already, and may have been edited since
		return s
	}
	for name, text := range s.Models[s.ownKey(model)] {
		f, _ := s.ownField(name)
		if s.covered == nil {
			s.covered = Overrides{}
		}
		s.covered[f.key] = f.text()
		_ = f.set(text) // it was checked when it was read
	}
	return s
}

// uncover brings back the defaults that For has replaced.
func (s *Settings) uncover() {
	for key, text := range s.covered {
		_ = s.Set(key, text) // Get wrote it
	}
	s.covered = nil
}

// SetOwn is Set for one model alone.
func (s *Settings) SetOwn(model, key, text string) error {
	var typed Settings
	f, ok := typed.ownField(key)
	if !ok {
		return errNotOwn(key)
	}
	if err := typed.Set(f.key, text); err != nil {
		return err
	}
	if err := typed.Engine.Validate(); err != nil {
		return err
	}
	if f.value.IsZero() && s.isZero(f.key) {
		return s.Inherit(model, key)
	}
	s.putOwn(model, f)
	return nil
}

func (s *Settings) isZero(key string) bool {
	f, _ := s.field(key)
	return f.value.IsZero()
}

func (s *Settings) putOwn(model string, f field) {
	model = s.ownKey(model)
	if s.Models == nil {
		s.Models = map[string]Own{}
	}
	if s.Models[model] == nil {
		s.Models[model] = Own{}
	}
	s.Models[model][ownName(f.key)] = f.text()
}

// Inherit removes a model's own value, so that the default holds for it.
func (s *Settings) Inherit(model, key string) error {
	f, ok := s.ownField(key)
	if !ok {
		return errNotOwn(key)
	}
	model = s.ownKey(model)
	delete(s.Models[model], ownName(f.key))
	if len(s.Models[model]) == 0 {
		delete(s.Models, model)
	}
	if len(s.Models) == 0 {
		s.Models = nil
	}
	return nil
}

// SetDefault is Set for stored settings. The chosen model gives up a value of its own, which would hide the new one.
func (s *Settings) SetDefault(key, text string) error {
	if err := s.Set(key, text); err != nil {
		return err
	}
	_ = s.Inherit(s.Model, key) // not every setting can be a model's own
	return nil
}

func errNotOwn(key string) error {
	if _, ok := new(Settings).field(key); !ok {
		return unknownKey(key)
	}
	return fault.New(fault.Invalid, "%s is the same for all models.", key).Fix("Only mmproj and the settings under engine can be a model's own.")
}

// settle moves the settings that have no default to the chosen model's own. In a file, they may stand beside its name.
func (s *Settings) settle() {
	s.uncover()
	if s.Model == "" {
		return
	}
	for _, f := range s.fields() {
		if f.scope() == scopeOwn && !f.value.IsZero() {
			s.putOwn(s.Model, f)
			f.value.SetZero()
		}
	}
}

// Merge stores a setup's draft, which For has made from base. It takes only the values that the draft has changed, and
// so keeps what others have changed since base was read. Those that suit one model become the draft's model's own.
func (s *Settings) Merge(base, draft Settings) {
	s.Model = draft.Model
	base = base.For(draft.Model)
	was := base.fields()
	for i, f := range draft.fields() {
		switch {
		case f.text() == was[i].text():
		case f.scope() != "" && draft.Model != "":
			_ = s.SetOwn(draft.Model, f.key, f.text()) // the draft has been checked
		default:
			_ = s.SetDefault(f.key, f.text())
		}
	}
}

// Renamed returns the settings with every model under the name that rename gives it.
func (s Settings) Renamed(rename func(model string) string) Settings {
	s = s.Clone()
	if s.Model != "" {
		s.Model = rename(s.Model)
	}
	models := s.Models
	s.Models = nil
	for _, model := range slices.Sorted(maps.Keys(models)) {
		if s.Models == nil {
			s.Models = map[string]Own{}
		}
		name := rename(model)
		if s.Models[name] == nil {
			s.Models[name] = Own{}
		}
		maps.Copy(s.Models[name], models[model])
	}
	return s
}
