package hub

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"shale/installer/download"
)

// EncoderAmong picks the mmproj of the model with that stem. Where unrelated models may share the place, a file counts
// only if its name has the model's: another model's encoder would not load, or would see nonsense.
func EncoderAmong(files []download.File, stem string, related bool) (download.File, bool) {
	name, alone := bareName(stem), true
	for _, v := range VariantsOf(files) {
		alone = alone && bareName(v.Stem) == name
	}
	found := filter(files, func(f download.File) bool {
		base := strings.ToLower(path.Base(f.Path))
		if !IsGGUF(base) || !strings.Contains(base, "mmproj") || strings.HasPrefix(base, "._") {
			return false
		}
		own := bareName(strings.TrimSuffix(base, ".gguf"))
		return (alone || related) && own == "" || own != "" && name != "" && (own == name || alone && (strings.Contains(name, own) || strings.Contains(own, name)))
	})
	if len(found) == 0 {
		return download.File{}, false
	}
	precision := func(f download.File) int { // the higher, the better
		return slices.Index([]string{"F32", "Q8_0", "BF16", "F16"}, QuantOf(strings.TrimSuffix(f.Path, path.Ext(f.Path))))
	}
	return slices.MaxFunc(found, func(a, b download.File) int { return cmp.Compare(precision(a), precision(b)) }), true
}

// bareName is what a file's name says of its model, without quantisation and punctuation.
func bareName(stem string) string {
	name := strings.ToUpper(path.Base(stem))
	name = floatName.ReplaceAllString(quantName.ReplaceAllString(name, "-"), "-")
	return strings.NewReplacer("MMPROJ", "", "MODEL", "", "-", "", "_", "", ".", "", " ", "").Replace(name)
}
