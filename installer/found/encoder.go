package found

import (
	"path/filepath"

	"shale/installer/download"
	"shale/installer/hub"
)

// encoderFinder has the picture encoders of each folder, so that none is listed twice.
type encoderFinder map[string]hub.Encoders

func (e encoderFinder) add(dir string, files []download.File) { e[dir] = hub.EncodersAmong(files) }

// beside looks in a model's folder and, if that is named for its quantisation as in a repository, one above.
func (e encoderFinder) beside(dir, stem string) string {
	for range 2 {
		if _, listed := e[dir]; !listed {
			files, _, _ := download.ListFolder(dir, "") // a folder that cannot be listed has none
			e.add(dir, files)
		}
		if f, ok := e[dir].Of(stem, false); ok {
			return f.In(dir)
		}
		if hub.QuantOf(filepath.Base(dir)) == "" {
			break
		}
		dir = filepath.Dir(dir)
	}
	return ""
}
