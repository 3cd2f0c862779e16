package settings

import (
	"strings"
	"testing"

	"shale/internal/docstest"
)

func TestManualListsTheSettings(t *testing.T) {
	var ofLoads, ofApp [][]string
	defaults := Default()
	for _, f := range defaults.fields() {
		help := docstest.Capital(f.tag.Get("help"))
		if help == "" {
			t.Errorf("%s has no help tag, which the manual needs", f.key)
		}
		if !f.value.IsZero() && !strings.Contains(help, "default") {
			help += " (default " + f.text() + ")"
		}
		flag := ""
		if name := f.tag.Get("flag"); name != "" {
			flag = docstest.Code("--" + name)
		}
		row := []string{docstest.Code(f.key), flag, help}
		if _, isOfLoad := defaults.ownField(f.key); isOfLoad {
			keptFor := map[string]string{"": "PC", scopeModel: "model", scopeOwn: "model only"}
			ofLoads = append(ofLoads, append(row, keptFor[f.scope()]))
		} else {
			ofApp = append(ofApp, row)
		}
	}
	const page = "../../docs/settings.md"
	docstest.Check(t, page, "settings of the app", docstest.Table([]string{"Key", "Flag", "Meaning"}, ofApp))
	docstest.Check(t, page, "settings of a load", docstest.Table([]string{"Key", "Flag", "Meaning", "Kept for"}, ofLoads))
}
