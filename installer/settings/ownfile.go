package settings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tailscale/hujson"

	"shale/internal/fault"
)

// readModels takes the group of the models' own settings. It returns the entries that are no setting.
func readModels(s *Settings, d document, group entry) (unknown []entry, mistakes []*lineError) {
	models, mistake := d.members(group)
	if mistake != nil {
		return nil, []*lineError{mistake}
	}
	for _, model := range models {
		values, mistake := d.members(model)
		if mistake != nil {
			mistakes = append(mistakes, mistake)
		}
		for _, e := range values {
			if _, ok := s.ownField(e.key); !ok {
				e.key = modelsKey + "." + model.key + "." + e.key
				unknown = append(unknown, e)
			} else if mistake := takeOwn(s, model.key, e); mistake != nil {
				mistakes = append(mistakes, mistake)
			}
		}
	}
	return unknown, mistakes
}

// members lists what is in a group of the models' settings. Null is an empty group.
func (d document) members(group entry) (all []entry, mistake *lineError) {
	object, ok := group.value.Value.(*hujson.Object)
	switch {
	case group.value.Value == nil || group.value.Value.Kind() == 'n':
		return nil, nil
	case !ok:
		return nil, &lineError{
			line: group.line, key: modelsKey, cause: "A model's settings must stand between { and }.",
			remedy: `Write them as "models": {"starter": {"context": "8k"}}.`,
		}
	}
	for _, m := range object.Members {
		e := entry{key: nameOf(m), line: d.lineAt(m.Name.StartOffset), value: m.Value}
		if slices.ContainsFunc(all, func(earlier entry) bool { return earlier.key == e.key }) {
			return all, &lineError{line: e.line, key: modelsKey, cause: fmt.Sprintf("%q is there twice.", e.key), remedy: "Remove one of the two."}
		}
		all = append(all, e)
	}
	return all, nil
}

func takeOwn(s *Settings, model string, e entry) *lineError {
	if e.value.Value == nil || e.value.Value.Kind() == 'n' {
		return nil
	}
	var typed Settings
	f, _ := typed.ownField(e.key)
	if err := f.decode(e.value); err != nil {
		return errValue(f, e, err)
	}
	if err := typed.Engine.Validate(); err != nil {
		cause, remedy := fault.Explain(err)
		return &lineError{line: e.line, key: f.key, cause: cause, remedy: remedy}
	}
	s.putOwn(model, f)
	return nil
}

// encodeModels writes the models' own settings into a document. Values that have not changed keep their spelling, and
// names that are no setting stay.
func encodeModels(root *hujson.Value, was, now Settings) {
	if len(now.Models) == 0 && find(asObject(root), modelsKey) < 0 {
		return
	}
	models := asObject(member(root, modelsKey))
	for i := range models.Members {
		own := now.Models[now.ownKey(nameOf(models.Members[i]))]
		values := asObject(&models.Members[i].Value)
		values.Members = slices.DeleteFunc(values.Members, func(m hujson.ObjectMember) bool {
			f, isSetting := new(Settings).ownField(nameOf(m))
			_, kept := own[ownName(f.key)]
			return isSetting && !kept
		})
	}
	for _, model := range slices.Sorted(maps.Keys(now.Models)) {
		i := slices.IndexFunc(models.Members, func(m hujson.ObjectMember) bool { return nameOf(m) == model }) // paths may differ in case alone
		if i < 0 {
			i = addMember(models, model)
		}
		encodeOwn(&models.Members[i].Value, was.Models[model], now.Models[model])
	}
	models.Members = slices.DeleteFunc(models.Members, func(m hujson.ObjectMember) bool { return len(asObject(&m.Value).Members) == 0 })
}

func encodeOwn(group *hujson.Value, was, now Own) {
	var typed Settings
	for _, name := range slices.Sorted(maps.Keys(now)) {
		f, _ := typed.ownField(name)
		if find(asObject(group), f.key) >= 0 { // a person has written the whole key
			name = f.key
		}
		old, had := was[ownName(f.key)]
		value := member(group, name)
		if text := now[ownName(f.key)]; value.Value == nil || !had || old != text {
			_ = f.set(text) // it was checked when it was set
			value.Value = f.marshal()
		}
	}
}
