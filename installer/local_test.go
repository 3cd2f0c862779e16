package installer

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"shale/installer/internal/check"
	"shale/internal/fault"
)

// userFolder makes a folder of models the current and the home folder.
func userFolder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	check.WriteFiles(t, dir, check.Named("My Models/é 测试.gguf", "My Models/mmproj-F16.gguf", "blob", "empty/readme.txt",
		"split/m-00001-of-00002.gguf", "split/m-00002-of-00002.gguf", "short/m-00001-of-00002.gguf",
		"clone/Q8_0/m-Q8_0.gguf", "two/a.gguf", "two/b.GGUF"))
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	return dir
}

func TestFetchUsesFilesInPlace(t *testing.T) {
	h := newHub(t, nil)
	s := newStore(t, h)
	dir := userFolder(t)
	const mine = "My Models/é 测试.gguf"
	for ref, want := range map[string]string{
		mine:                                  mine,
		` "` + filepath.Join(dir, mine) + `"`: mine,
		"'~/" + mine + "'\n":                  mine,
		`My\ Models/é\ 测试.gguf `:              mine,
		"My Models/":                          mine,
		"blob":                                "blob",
		"split":                               "split/m-00001-of-00002.gguf",
		"split/m-00002-of-00002.gguf":         "split/m-00001-of-00002.gguf",
		"clone":                               "clone/Q8_0/m-Q8_0.gguf",
		"clone/Q8_0":                          "clone/Q8_0/m-Q8_0.gguf",
		(&url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(dir), mine)}).String(): mine,
	} {
		if runtime.GOOS == "windows" && strings.Contains(ref, `\ `) {
			continue // only a Unix terminal escapes spaces
		}
		want = filepath.Join(dir, want)
		if got, err := s.Install(t.Context(), ref, Converter{}, nil); got.ID != want || got.Path != want {
			t.Errorf("Install(%q) = %v, %v; want %s", ref, got, err, want)
		}
	}
	check.WantList(t, "files in the store", check.FileNames(t, s.Dir()))
}

func TestMistypedPathsNeverReachTheHub(t *testing.T) {
	h := newHub(t, nil)
	s := newStore(t, h)
	userFolder(t)
	for _, tc := range []struct {
		ref      string
		kind     fault.Kind
		mentions string
	}{
		{"modles/m.gguf", fault.NotFound, "no file or folder"},
		{"clone/Q4", fault.NotFound, "hf.co/clone/Q4"},
		{"./a/b", fault.NotFound, "no file or folder"},
		{"../b", fault.NotFound, "no file or folder"},
		{"~/b", fault.NotFound, "no file or folder"},
		{"/a/b", fault.NotFound, "no file or folder"},
		{"a/b/c", fault.NotFound, "no file or folder"},
		{"blob/x", fault.NotFound, "no file or folder"},
		{`C:\models\m`, fault.NotFound, "no file or folder"},
		{"C:/m", fault.NotFound, "no file or folder"},
		{"startr", fault.NotFound, "starter"},
		{"short/m-00001-of-00002.gguf", fault.NotFound, "m-00002-of-00002.gguf"},
		{"short", fault.NotFound, "m-00002-of-00002.gguf"},
		{"empty", fault.NotFound, "no GGUF or safetensors"},
		{"two", fault.Invalid, "a.gguf (10 B), b.GGUF (10 B)"},
		{` "" `, fault.Invalid, "No model"},
		{strings.Repeat("a/", maxRefBytes), fault.Invalid, "longer than"},
		{h.URL + "/owner/Tiny", fault.Invalid, "not the address"},
		{"https://huggingface.co/owner", fault.Invalid, "not the address"},
		{"https://huggingface.co/datasets/owner/Tiny", fault.Invalid, "not the address"},
	} {
		t.Run(tc.ref[:min(len(tc.ref), 40)], func(t *testing.T) {
			_, err := s.Install(t.Context(), tc.ref, Converter{}, nil)
			check.WantFault(t, err, tc.kind, tc.mentions)
		})
	}
	if h.requestCount() > 0 {
		t.Errorf("the hub was asked for %q", h.requests)
	}
}

func TestSafetensorsFolderIsConvertedIntoTheStore(t *testing.T) {
	s := newStore(t, newHub(t, nil))
	dir := filepath.Join(t.TempDir(), "my model")
	check.WriteFiles(t, dir, safetensorsRepo())
	before := check.FileNames(t, dir)
	runs := 0
	c := copier(1, &runs)

	local := fetch(t, s, dir, c)
	if again := fetch(t, s, filepath.Join(dir, "model.safetensors"), c); again != local || runs != 1 {
		t.Errorf("got %v after %d conversions, want %v after 1", again, runs, local)
	}
	if !strings.HasPrefix(local.Path, s.Dir()) || local.ID != dir {
		t.Errorf("got %v, want the folder as ID and a file in the store", local)
	}
	check.WantList(t, "the user's files", check.FileNames(t, dir), before...)

	check.WriteFiles(t, dir, map[string][]byte{"model.safetensors": []byte("tuned")})
	check.WantContent(t, fetch(t, s, dir, c).Path, []byte("tuned"))
	check.Must(t, os.RemoveAll(dir))
	check.WantContent(t, fetch(t, s, s.Models()[0].ID, c).Path, []byte("tuned"))
}

func TestHomeDir(t *testing.T) {
	for _, tc := range []struct {
		name, goos string
		env        map[string]string
		want       string
	}{
		{"chosen", "linux", map[string]string{"SHALE_HOME": "/big/shale/", "HOME": "/home/u"}, "/big/shale"},
		{"Linux", "linux", map[string]string{"HOME": "/home/u"}, "/home/u/.local/share/shale"},
		{"XDG", "linux", map[string]string{"HOME": "/home/u", "XDG_DATA_HOME": "/data"}, "/data/shale"},
		{"relative XDG", "linux", map[string]string{"HOME": "/home/u", "XDG_DATA_HOME": "data"}, "/home/u/.local/share/shale"},
		{"Windows", "windows", map[string]string{"APPDATA": "/Roaming", "LOCALAPPDATA": "/Files", "HOME": "/h"}, "/Files/Shale"},
		{"no home", "linux", nil, ""},
	} {
		if runtime.GOOS == "windows" && tc.goos != "windows" {
			continue // its paths are not absolute here
		}
		got, err := homeDir(tc.goos, func(name string) string { return tc.env[name] })
		if filepath.ToSlash(got) != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%s: got %q, %v; want %q", tc.name, got, err, tc.want)
		}
	}
}
