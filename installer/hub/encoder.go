package hub

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"shale/installer/download"
)

// Encoders are the picture encoders (mmproj) among the files of one repository or folder.
type Encoders struct {
	byName map[string][]download.File // by the bare name of the model that they name
	models map[string]bool            // the bare names of the models beside them
}

// EncodersAmong sorts the files once, for any number of calls of Of.
func EncodersAmong(files []download.File) Encoders {
	e := Encoders{byName: map[string][]download.File{}, models: map[string]bool{}}
	for _, f := range files {
		if base := strings.ToLower(path.Base(f.Path)); IsGGUF(base) && strings.Contains(base, "mmproj") && !strings.HasPrefix(base, "._") {
			name := bareName(strings.TrimSuffix(base, ".gguf"))
			e.byName[name] = append(e.byName[name], f)
		}
	}
	if len(e.byName) > 0 {
		for _, v := range VariantsOf(files) {
			e.models[bareName(v.Stem)] = true
		}
	}
	return e
}

// Of picks the encoder of the model with that stem. Where unrelated models may share the place, a file counts only if its
// name has the model's: another model's encoder would not load, or would see nonsense.
func (e Encoders) Of(stem string, related bool) (download.File, bool) {
	if len(e.byName) == 0 {
		return download.File{}, false
	}
	name := bareName(stem)
	alone := len(e.models) == 0 || len(e.models) == 1 && e.models[name]
	var found []download.File
	if alone || related {
		found = append(found, e.byName[""]...)
	}
	switch {
	case name == "":
	case alone:
		for own, files := range e.byName {
			if own != "" && (strings.Contains(name, own) || strings.Contains(own, name)) {
				found = append(found, files...)
			}
		}
	default:
		found = append(found, e.byName[name]...)
	}
	if len(found) == 0 {
		return download.File{}, false
	}
	precision := func(f download.File) int { // the higher, the better
		return slices.Index([]string{"F32", "Q8_0", "BF16", "F16"}, QuantOf(strings.TrimSuffix(f.Path, path.Ext(f.Path))))
	}
	return slices.MaxFunc(found, func(a, b download.File) int {
		return cmp.Or(cmp.Compare(precision(a), precision(b)), cmp.Compare(b.Path, a.Path))
	}), true
}

// NamesModel reports whether a file's name says which model it holds. "ggml-model-Q4_0" does not.
func NamesModel(stem string) bool {
	return !slices.Contains([]string{"", "S", "GGML", "GGUF"}, bareName(stem)) // "S" is what "models" leaves
}

var filler = strings.NewReplacer("MMPROJ", "", "MODEL", "", "-", "", "_", "", ".", "", " ", "")

// bareName is what a file's name says of its model, without quantisation and punctuation.
func bareName(stem string) string {
	name := strings.ToUpper(path.Base(stem))
	return filler.Replace(floatName.ReplaceAllString(quantName.ReplaceAllString(name, "-"), "-"))
}
