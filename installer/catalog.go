package installer

import (
	"slices"
	"strings"
)

// entry is a catalog model. Its files are pinned, so fetching it asks the hub for nothing else.
type entry struct {
	name, description string
	source
}

func catalog() []entry {
	return []entry{{
		name:        "Granite 3.1 1B-A400M",
		description: "A small mixture-of-experts model from IBM that shows that Shale works. Apache-2.0.",
		source: source{
			ID:     "starter",
			Repo:   "ibm-granite/granite-3.1-1b-a400m-instruct",
			Commit: "0da7a48b0276d500ce5922fd2b33944091fc6c09",
			Files: []file{
				{"config.json", 889, "f1b64813debfabeb9cc20f1a13ed8248da6774fe54e532d19912d4b3f2ab335d"},
				{"generation_config.json", 132, "df006c64ad35b18712527cb5130a7a13a4d8a7c5c23653feea59be88e2e2a4ca"},
				{"special_tokens_map.json", 701, "596d752bf46f5cace1f6826b52ed7d913347a4eea0ecce8ab2f869471ca40369"},
				{"tokenizer.json", 3475806, "ed944c0b3d71e2d651a5ba0f8e7b350faff30031c8e3353de70b12b9c1bf5654"},
				{"tokenizer_config.json", 8072, "ab17e0d532ecf47e9d8451939dd81f25dd98c5fba4b6742584549bbf9c1f06b9"},
				{"model.safetensors", 2669283096, "ac02591061f1344027a7e7b11dbb4143f75f166c47dc09b742f5de3ab1dde1d1"},
			},
		},
	}}
}

// Models lists the catalog, then the other models that were downloaded or converted before. It reads only the disk.
func (s *Store) Models() []Model {
	var models []Model
	for _, e := range s.catalog {
		models = append(models, Model{ID: e.ID, Name: e.name, Description: e.description, Bytes: totalBytes(e.Files)})
	}
	for _, m := range s.installed() {
		i := slices.IndexFunc(models, func(listed Model) bool { return listed.ID == m.ID })
		if i < 0 {
			i = len(models)
			models = append(models, Model{ID: m.ID, Name: strings.TrimSpace(m.name() + " " + m.Variant), Description: m.origin()})
		}
		models[i].Installed, models[i].Bytes = true, totalBytes(m.GGUF)
	}
	return models
}
