package installer

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"shale/internal/fault"
)

// tarOf packs files that hold their own names, and links written as "name -> target".
func tarOf(t *testing.T, entries ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	w := tar.NewWriter(z)
	for _, entry := range entries {
		if name, target, ok := strings.Cut(entry, " -> "); ok {
			must(t, w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		must(t, w.WriteHeader(&tar.Header{Name: entry, Size: int64(len(entry))}))
		_, err := w.Write([]byte(entry))
		must(t, err)
	}
	must(t, w.Close())
	must(t, z.Close())
	return out.Bytes()
}

func zipOf(t *testing.T, names ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for _, name := range names {
		w, err := z.Create(name)
		must(t, err)
		_, err = w.Write([]byte(name))
		must(t, err)
	}
	must(t, z.Close())
	return out.Bytes()
}

// packStore returns a store for the platform whose one official archive is on a local server.
func packStore(t *testing.T, platform, name string, archive []byte) (*Store, *fakeHub) {
	t.Helper()
	h := newHub(t, map[string][]byte{name: archive})
	s := newStore(t, h)
	s.platform = platform
	s.packs = []pack{{"official", "vulkan", platform, h.URL + "/" + testRepo + "/resolve/" + h.commit, []file{{name, int64(len(archive)), digestOf(archive)}}, needs{}}}
	return s, h
}

func linuxPackStore(t *testing.T) (*Store, *fakeHub) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("a Linux pack has symbolic links")
	}
	return packStore(t, "linux/amd64", "a.tar.gz", tarOf(t, "b1/libllama.so -> libllama.so.0", "b1/libllama.so.0 -> libllama.so.0.9.0",
		"b1/libllama.so.0.9.0", "b1/libggml.so.0.9.0", "b1/libggml.so -> libggml.so.0.9.0", "b1/llama-server", "b1/LICENSE"))
}

// addArchive writes an archive to disk and makes it one that the store knows.
func addArchive(t *testing.T, s *Store, platform string, archive []byte) string {
	t.Helper()
	s.packs = append(s.packs, pack{"local", "vulkan", platform, "", []file{{"local.tgz", int64(len(archive)), digestOf(archive)}}, needs{}})
	path := filepath.Join(t.TempDir(), "renamed (1).bin")
	must(t, os.WriteFile(path, archive, 0o644))
	return path
}

func runtimeOf(t *testing.T, s *Store) string {
	t.Helper()
	dir, err := s.Runtime(t.Context(), nil)
	must(t, err)
	return dir
}

func TestRuntimeIsDownloadedOnceAndMended(t *testing.T) {
	s, h := linuxPackStore(t)
	dir := runtimeOf(t, s)
	wantContent(t, filepath.Join(dir, "libllama.so"), []byte("b1/libllama.so.0.9.0"))
	wantList(t, "files", fileNames(t, s.packsDir()), "LICENSE", currentRecordName,
		"libggml.so", "libggml.so.0.9.0", "libllama.so", "libllama.so.0", "libllama.so.0.9.0", packRecordName)
	runtimeOf(t, s)
	wantList(t, "downloads", h.downloads(), "a.tar.gz")

	must(t, os.Remove(filepath.Join(dir, "libggml.so.0.9.0")))
	wantContent(t, filepath.Join(runtimeOf(t, s), "libggml.so"), []byte("b1/libggml.so.0.9.0"))
}

func TestRuntimeFromZip(t *testing.T) {
	s, _ := packStore(t, "windows/amd64", "a.zip", zipOf(t, "llama.dll", "ggml.dll", "ggml-vulkan.dll", "llama-cli.exe"))
	dir := runtimeOf(t, s)
	wantList(t, "files", fileNames(t, dir), "ggml-vulkan.dll", "ggml.dll", "llama.dll", packRecordName)
	wantContent(t, filepath.Join(dir, "llama.dll"), []byte("llama.dll"))
}

func TestPackInstalledLastIsUsed(t *testing.T) {
	s, h := linuxPackStore(t)
	official := runtimeOf(t, s)
	npm := addArchive(t, s, s.platform, tarOf(t, "package/bins/x/libllama-common.so", "package/bins/x/libllama.x.v0.9.0.so",
		"package/bins/x/libggml-base.so", "package/bins/x/libggml.x.v0.9.0.so"))
	dir, err := s.InstallRuntime(t.Context(), `"`+npm+`"`, nil)
	must(t, err)
	if got := runtimeOf(t, s); got != dir || got == official {
		t.Errorf("Runtime = %s, want the new pack %s", got, dir)
	}
	wantContent(t, filepath.Join(dir, "libllama.so"), []byte("package/bins/x/libllama.x.v0.9.0.so"))
	wantContent(t, filepath.Join(dir, "libggml.so"), []byte("package/bins/x/libggml.x.v0.9.0.so"))

	must(t, os.WriteFile(npm, h.files["a.tar.gz"], 0o644))
	_, err = s.InstallRuntime(t.Context(), npm, nil)
	must(t, err)
	if got := runtimeOf(t, s); got != official {
		t.Errorf("Runtime = %s, want %s again", got, official)
	}
}

func TestRuntimeRefusals(t *testing.T) {
	s, h := linuxPackStore(t)
	install := func(archive string) error {
		_, err := s.InstallRuntime(t.Context(), archive, nil)
		return err
	}
	download := func() error {
		_, err := s.Runtime(t.Context(), nil)
		return err
	}
	foreign := addArchive(t, s, "linux/arm64", tarOf(t, "libllama.so"))
	wantFault(t, install(foreign), fault.Unsupported, "linux/arm64")
	wantFault(t, install(foreign+"x"), fault.NotFound, "renamed (1).binx")
	h.files["a.tar.gz"][20]++
	must(t, os.WriteFile(foreign, h.files["a.tar.gz"], 0o644))
	wantFault(t, install(foreign), fault.Damaged, "a.tar.gz", "SHALE_RUNTIME")
	wantFault(t, download(), fault.Damaged, "SHA-256")
	h.Close()
	wantFault(t, download(), fault.Network, "--runtime-archive")
	s.platform = "plan9/386"
	wantFault(t, download(), fault.Unsupported, "plan9/386")
}

func TestArchivesStayInTheirFolder(t *testing.T) {
	for name, archive := range map[string][]byte{
		"dots.tgz":      tarOf(t, "libllama.so", "libggml.so", "../../out.so"),
		"absolute.tgz":  tarOf(t, "libllama.so", "libggml.so", "/out.so"),
		"link.tgz":      tarOf(t, "libggml.so", "libllama.so -> ../out.so", "libllama.so"),
		"dots.zip":      zipOf(t, "libllama.so", "libggml.so", "../out.so"),
		"backslash.zip": zipOf(t, "libllama.so", "libggml.so", `..\out.so`),
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := packStore(t, "linux/amd64", name, archive)
			_, err := s.Runtime(t.Context(), nil)
			wantFault(t, err, fault.Damaged, "outside its folder")
			if left := filter(fileNames(t, s.Dir()), packFile.MatchString); len(left) > 0 {
				t.Errorf("%q were left behind", left)
			}
		})
	}
}

func TestOwnRuntimeComesFirst(t *testing.T) {
	s, _ := linuxPackStore(t)
	runtimeOf(t, s)
	own := t.TempDir()
	t.Setenv("SHALE_RUNTIME", `"`+own+`"`)
	opened, err := Open()
	must(t, err)
	opened.packs, opened.platform = s.packs, s.platform
	_, err = opened.Runtime(t.Context(), nil)
	wantFault(t, err, fault.NotFound, "SHALE_RUNTIME", "libllama.so")
	writeFiles(t, own, named("libllama.so", "libggml.so"))
	if got := runtimeOf(t, opened); got != own {
		t.Errorf("Runtime = %s, want %s", got, own)
	}
}
