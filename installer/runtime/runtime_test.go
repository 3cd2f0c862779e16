package runtime

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"shale/installer/download"
	"shale/installer/internal/check"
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
			check.Must(t, w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		check.Must(t, w.WriteHeader(&tar.Header{Name: entry, Size: int64(len(entry))}))
		_, err := w.Write([]byte(entry))
		check.Must(t, err)
	}
	check.Must(t, w.Close())
	check.Must(t, z.Close())
	return out.Bytes()
}

func zipOf(t *testing.T, names ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for _, name := range names {
		w, err := z.Create(name)
		check.Must(t, err)
		_, err = w.Write([]byte(name))
		check.Must(t, err)
	}
	check.Must(t, z.Close())
	return out.Bytes()
}

// packStore returns a store for the platform whose one official archive is on a local server.
func packStore(t *testing.T, platform, name string, archive []byte) (*Store, *release) {
	t.Helper()
	h := newRelease(t, map[string][]byte{name: archive})
	s := newStore(t)
	s.platform = platform
	s.packs = []pack{{"official", "vulkan", platform, h.URL, []download.File{{Path: name, Bytes: int64(len(archive)), SHA256: check.DigestOf(archive)}}, needs{}}}
	return s, h
}

func linuxPackStore(t *testing.T) (*Store, *release) {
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
	s.packs = append(s.packs, pack{"local", "vulkan", platform, "", []download.File{{Path: "local.tgz", Bytes: int64(len(archive)), SHA256: check.DigestOf(archive)}}, needs{}})
	path := filepath.Join(t.TempDir(), "renamed (1).bin")
	check.Must(t, os.WriteFile(path, archive, 0o644))
	return path
}

func runtimeOf(t *testing.T, s *Store) string {
	t.Helper()
	dir, err := s.Get(t.Context(), nil)
	check.Must(t, err)
	return dir
}

func TestRuntimeIsDownloadedOnceAndMended(t *testing.T) {
	s, h := linuxPackStore(t)
	dir := runtimeOf(t, s)
	check.WantContent(t, filepath.Join(dir, "libllama.so"), []byte("b1/libllama.so.0.9.0"))
	check.WantList(t, "files", check.FileNames(t, s.dir), "LICENSE", currentRecordName,
		"libggml.so", "libggml.so.0.9.0", "libllama.so", "libllama.so.0", "libllama.so.0.9.0", packRecordName)
	runtimeOf(t, s)
	check.WantList(t, "downloads", h.downloads(), "a.tar.gz")

	check.Must(t, os.Remove(filepath.Join(dir, "libggml.so.0.9.0")))
	check.WantContent(t, filepath.Join(runtimeOf(t, s), "libggml.so"), []byte("b1/libggml.so.0.9.0"))
}

func TestRuntimeFromZip(t *testing.T) {
	s, _ := packStore(t, "windows/amd64", "a.zip", zipOf(t, "llama.dll", "ggml.dll", "ggml-vulkan.dll", "llama-cli.exe"))
	dir := runtimeOf(t, s)
	check.WantList(t, "files", check.FileNames(t, dir), "ggml-vulkan.dll", "ggml.dll", "llama.dll", packRecordName)
	check.WantContent(t, filepath.Join(dir, "llama.dll"), []byte("llama.dll"))
}

func TestPackInstalledLastIsUsed(t *testing.T) {
	s, h := linuxPackStore(t)
	official := runtimeOf(t, s)
	npm := addArchive(t, s, s.platform, tarOf(t, "package/bins/x/libllama-common.so", "package/bins/x/libllama.x.v0.9.0.so",
		"package/bins/x/libggml-base.so", "package/bins/x/libggml.x.v0.9.0.so"))
	dir, err := s.InstallArchive(t.Context(), `"`+npm+`"`, nil)
	check.Must(t, err)
	if got := runtimeOf(t, s); got != dir || got == official {
		t.Errorf("Runtime = %s, want the new pack %s", got, dir)
	}
	check.WantContent(t, filepath.Join(dir, "libllama.so"), []byte("package/bins/x/libllama.x.v0.9.0.so"))
	check.WantContent(t, filepath.Join(dir, "libggml.so"), []byte("package/bins/x/libggml.x.v0.9.0.so"))

	check.Must(t, os.WriteFile(npm, h.files["a.tar.gz"], 0o644))
	_, err = s.InstallArchive(t.Context(), npm, nil)
	check.Must(t, err)
	if got := runtimeOf(t, s); got != official {
		t.Errorf("Runtime = %s, want %s again", got, official)
	}
}

func TestRuntimeRefusals(t *testing.T) {
	s, h := linuxPackStore(t)
	install := func(archive string) error {
		_, err := s.InstallArchive(t.Context(), archive, nil)
		return err
	}
	download := func() error {
		_, err := s.Get(t.Context(), nil)
		return err
	}
	foreign := addArchive(t, s, "linux/arm64", tarOf(t, "libllama.so"))
	check.WantFault(t, install(foreign), fault.Unsupported, "linux/arm64")
	check.WantFault(t, install(foreign+"x"), fault.NotFound, "renamed (1).binx")
	h.files["a.tar.gz"][20]++
	check.Must(t, os.WriteFile(foreign, h.files["a.tar.gz"], 0o644))
	check.WantFault(t, install(foreign), fault.Damaged, "a.tar.gz", "SHALE_RUNTIME")
	check.WantFault(t, download(), fault.Damaged, "SHA-256")
	h.Close()
	check.WantFault(t, download(), fault.Network, "--runtime-archive")
	s.platform = "plan9/386"
	check.WantFault(t, download(), fault.Unsupported, "plan9/386")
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
			_, err := s.Get(t.Context(), nil)
			check.WantFault(t, err, fault.Damaged, "outside its folder")
			if left := check.FileNames(t, s.dir); slices.ContainsFunc(left, packFile.MatchString) {
				t.Errorf("%q were left behind", left)
			}
		})
	}
}

func TestOwnRuntimeComesFirst(t *testing.T) {
	s, _ := linuxPackStore(t)
	runtimeOf(t, s)
	own := t.TempDir()
	opened := Open(s.dir, own, s.client)
	opened.packs, opened.platform = s.packs, s.platform
	_, err := opened.Get(t.Context(), nil)
	check.WantFault(t, err, fault.NotFound, "SHALE_RUNTIME", "libllama.so")
	check.WriteFiles(t, own, check.Named("libllama.so", "libggml.so"))
	if got := runtimeOf(t, opened); got != own {
		t.Errorf("Runtime = %s, want %s", got, own)
	}
}

func TestAPackOfSeveralArchivesWithListedDigests(t *testing.T) {
	libraries, vendors := zipOf(t, "llama.dll", "ggml.dll", "ggml-sycl.dll"), zipOf(t, "sycl8.dll", "kernels.spv")
	list := []byte(`{"sources": {"ggml-org/llama.cpp": {"assets": {"a.zip": {"sha256": "` + check.DigestOf(libraries) + `"}}}}}`)
	s, h := packStore(t, "windows/amd64", "a.zip", libraries)
	h.files["b.zip"], h.files["list"] = vendors, list
	s.packs[0].backend, s.packs[0].archives = "sycl", []download.File{{Path: "a.zip"}, {Path: "b.zip", Bytes: 0, SHA256: check.DigestOf(vendors)}}
	s.digests = digestList{s.packs[0].baseURL + "/list", check.DigestOf([]byte("another list"))}
	_, err := s.Pack(t.Context(), "sycl", nil, nil)
	check.WantFault(t, err, fault.Damaged, "not the pinned one")
	s.digests.sha256 = check.DigestOf(list)
	dir, err := s.Pack(t.Context(), "sycl", nil, nil)
	check.Must(t, err)
	check.WantList(t, "files", check.FileNames(t, dir), "ggml-sycl.dll", "ggml.dll", "kernels.spv", "llama.dll", packRecordName, "sycl8.dll")
	if present, _ := s.Present(); present != "" {
		t.Errorf("%s is in use before it was selected", present)
	}
	if check.Must(t, s.Select(dir)); runtimeOf(t, s) != dir {
		t.Errorf("the selected pack is not in use")
	}
}

func TestAShippedPackNeedsNoDownload(t *testing.T) {
	for _, folder := range []string{"bin/runtime", "lib/shale/runtime"} {
		s, h := linuxPackStore(t)
		root := t.TempDir()
		s.programDir = filepath.Join(root, "bin")
		check.WriteFiles(t, filepath.Join(root, folder), check.Named("libllama.so", "libggml.so", "libggml-vulkan.so"))
		dir, err := s.Pack(t.Context(), "vulkan", nil, nil)
		check.Must(t, errors.Join(err, s.Select(dir)))
		if want := filepath.Join(root, folder); dir != want || runtimeOf(t, s) != want || len(h.downloads()) > 0 {
			t.Errorf("got %s after %d requests, want %s after none", dir, len(h.downloads()), want)
		}
	}
}

func TestEveryDesktopHasEveryPack(t *testing.T) {
	for _, platform := range []string{"linux/amd64", "windows/amd64"} {
		for _, backend := range []string{"cuda", "rocm", "sycl", "vulkan", "cpu"} {
			if !slices.ContainsFunc(packs(), func(k pack) bool { return k.platform == platform && k.backend == backend && k.baseURL != "" }) {
				t.Errorf("there is no %s pack for %s", backend, platform)
			}
		}
	}
}
