package installer

import (
	"path/filepath"
	"slices"

	"shale/installer/found"
)

// ownModels finds the models that are used in place: the other apps', those in the configured folders, and the chosen one.
func (s *Store) ownModels() []found.Model {
	var folders []found.Folder
	if s.findsApps {
		folders = found.ThisPC().Folders()
	}
	for _, root := range s.modelRoots() {
		folders = append(folders, found.Folder{Path: root})
	}
	all := found.Search(folders, s.modelDirs())
	if chosen := s.config().Chosen; filepath.IsAbs(chosen) {
		at, _ := s.locatePath(chosen) // the load says what has become of it
		if at.own.Path != "" && !slices.ContainsFunc(all, func(m found.Model) bool { return m.ID == at.own.ID }) {
			all = append(all, at.own)
		}
	}
	return all
}

func (s *Store) describeOwn(m found.Model, twins map[string]string) Details {
	d := Details{Encoder: m.Encoder, Model: Model{
		ID: m.ID, Name: found.Name(m.ID), Bytes: m.Bytes, Installed: true, Own: true, App: string(m.App), Path: m.Path,
		Description: "Your own file, in " + filepath.Dir(m.Path) + ".",
	}}
	if m.App != "" {
		d.Description = "From " + string(m.App) + ". Shale uses it where it is."
	}
	var dir string
	e, listed := s.config().Catalog.byFile(m.Path)
	if listed {
		d.Licence, d.Quality, d.CopyOf = e.model.Licence, e.model.Quality, e.ID
		dir = s.modelDir(e.source)
	}
	d.addCompanions(e.source, dir, twins)
	return d
}

// CountModels says how many models a folder of the user's would add to the list.
func CountModels(folder string) int { return len(searchFolder(TypedPath(folder))) }

func searchFolder(dir string) []found.Model { return found.Search([]found.Folder{{Path: dir}}, nil) }
