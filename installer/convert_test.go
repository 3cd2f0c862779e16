package installer

import (
	"os"
	"path/filepath"
	"testing"

	"shale/installer/internal/check"
	"shale/internal/fault"
)

func TestTheConverterJudgesAllSmallFilesBeforeTheWeightsAreDownloaded(t *testing.T) {
	files := safetensorsRepo()
	files["1_Pooling/config.json"] = []byte("mean")
	h := newHub(t, files)
	c := copier(1, new(int))
	c.CheckFolder = func(dir string) error {
		check.WantContent(t, filepath.Join(dir, "config.json"), files["config.json"])
		pooling, _ := os.ReadFile(filepath.Join(dir, "1_Pooling", "config.json"))
		return fault.New(fault.Unsupported, "It pools by %s.", pooling).Fix("Choose another.")
	}
	_, err := newStore(t, h).Install(t.Context(), testRepo, c, nil)
	check.WantFault(t, err, fault.Unsupported, "pools by mean")
	check.WantList(t, "downloads", h.downloads(), "config.json", "1_Pooling/config.json", "tokenizer.json")
}
