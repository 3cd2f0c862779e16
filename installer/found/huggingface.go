package found

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shale/installer/download"
)

// The cache keeps models--OWNER--NAME/snapshots/COMMIT/FILE, which is a link to a blob, or on Windows often a copy.
const cacheSnapshots = "snapshots"

// cachedRepo returns the repository's name without its owner, or "" for a folder that is none of the cache's models.
func cachedRepo(folder string) string {
	parts := strings.Split(folder, "--")
	if len(parts) < 2 || parts[0] != "models" {
		return ""
	}
	return parts[len(parts)-1]
}

// snapshotsOf lists the oldest first, so that a new revision does not move a model whose file it has left alone.
func snapshotsOf(repo string) []string {
	_, dirs, _ := download.ListFolder(filepath.Join(repo, cacheSnapshots), "") // one that cannot be listed has no models
	changed := map[string]time.Time{}
	for i, name := range dirs {
		dirs[i] = filepath.Join(repo, cacheSnapshots, name)
		if info, err := os.Stat(dirs[i]); err == nil {
			changed[dirs[i]] = info.ModTime()
		}
	}
	slices.SortStableFunc(dirs, func(a, b string) int { return changed[a].Compare(changed[b]) })
	return dirs
}

func (pc PC) cacheFolder() string {
	caches := cmp.Or(pc.path("XDG_CACHE_HOME"), filepath.Join(pc.home(), ".cache"))
	home := cmp.Or(pc.path("HF_HOME"), filepath.Join(caches, "huggingface"))
	return cmp.Or(pc.path("HF_HUB_CACHE"), pc.path("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub"))
}
