package installer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"shale/fault"
)

// llamaVersion is the release of llama.cpp that Shale's bindings are written for.
const llamaVersion = "v0.9.0"

// pack is an archive of llama.cpp's libraries that Shale knows.
type pack struct {
	name     string // of its folder
	platform string
	baseURL  string // empty for one that Shale does not download itself
	archive  file
}

func packs() []pack {
	// A tagged release has no archives of its own: those of v0.9.0 are published under its build number.
	const release = "https://github.com/ggml-org/llama.cpp/releases/download/b12110"
	return []pack{
		{llamaVersion + "-linux-x64-vulkan", "linux/amd64", release, file{"llama-b12110-bin-ubuntu-vulkan-x64.tar.gz",
			35858360, "a5d741940956ec62e8783aee7e5a4c7c761af867d6f027c3277a51e1a3ac59b0"}},
		{llamaVersion + "-linux-arm64-vulkan", "linux/arm64", release, file{"llama-b12110-bin-ubuntu-vulkan-arm64.tar.gz",
			29168359, "1c68bf23d35230cc607e3d30f8d447d21fef500d9fa8d65e15520dfa3619ad73"}},
		{llamaVersion + "-windows-x64-vulkan", "windows/amd64", release, file{"llama-b12110-bin-win-vulkan-x64.zip",
			37661146, "9732a5e48887ca54d0bfe4af4324dc85fd56cd8cda19b52df3542fa6ebe6874f"}},
		{llamaVersion + "-linux-x64-vulkan-npm", "linux/amd64", "", file{"node-llama-cpp-linux-x64-vulkan-3.22.3.tgz",
			24554329, "90f2c80d83638216fc38eb76fc794c878f7a78da5e4ea4740f183982059391c2"}},
		{llamaVersion + "-linux-x64-cuda-npm", "linux/amd64", "", file{"node-llama-cpp-linux-x64-cuda-3.22.3.tgz",
			157073039, "5b15124f0e2eb193d9725235806671e74dcd1c3bb3b49014e340d478107bb220"}},
	}
}

// packRecord lists an installed pack's files. It is in the pack's folder.
type packRecord struct {
	Version int    `json:"version"`
	Files   []file `json:"files"`
}

// currentRecord names the pack that was installed last.
type currentRecord struct {
	Version int    `json:"version"`
	Pack    string `json:"pack"`
}

const (
	packRecordName    = "pack.json"
	currentRecordName = "current.json"
	ownBuildRemedy    = "To use another build of llama.cpp " + llamaVersion + ", unpack it and set SHALE_RUNTIME to the folder with its libraries."
)

func (s *Store) packsDir() string { return filepath.Join(s.dir, "runtimes") }

// libraries returns the names by which the engine opens llama.cpp.
func (s *Store) libraries() []string {
	switch goos, _, _ := strings.Cut(s.platform, "/"); goos {
	case "windows":
		return []string{"llama.dll", "ggml.dll"}
	case "darwin":
		return []string{"libllama.dylib", "libggml.dylib"}
	}
	return []string{"libllama.so", "libggml.so"}
}

// Runtime returns the folder of llama.cpp's libraries: SHALE_RUNTIME if that is set, else the pack installed last,
// else the official Vulkan pack, which it downloads.
func (s *Store) Runtime(ctx context.Context, p Progress) (dir string, err error) {
	if s.runtimeDir != "" {
		return s.ownRuntime()
	}
	if dir, err := s.currentPack(); dir != "" || err != nil {
		return dir, err
	}
	i := slices.IndexFunc(s.packs, func(k pack) bool { return k.platform == s.platform && k.baseURL != "" })
	if i < 0 {
		return "", fault.New(fault.Unsupported, "Shale has no llama.cpp libraries for %s.", s.platform).Fix(ownBuildRemedy)
	}
	k := s.packs[i]
	l, err := lock(ctx, s.packsDir(), p)
	if err != nil {
		return "", err
	}
	defer l.Close()
	if dir, err := s.currentPack(); dir != "" || err != nil {
		return dir, err
	}
	d := &download{
		store: s, name: "llama.cpp " + llamaVersion, dir: filepath.Join(s.packsDir(), "download"),
		baseURL: k.baseURL, files: []file{k.archive}, meter: meter{to: p},
		remedy: "Check the connection, or get " + k.baseURL + "/" + k.archive.Path + " another way and run: shale setup --runtime-archive FILE",
	}
	if err := d.prepare(); err != nil {
		return "", err
	}
	if err := d.all(ctx, k.unpackedBytes()); err != nil {
		return "", err
	}
	if dir, err = s.installPack(ctx, k, k.archive.in(d.dir), p); err == nil {
		discard(d.dir)
	}
	return dir, err
}

// unpackedBytes is an upper estimate.
func (k pack) unpackedBytes() int64 { return 4 * k.archive.Bytes }

func (s *Store) ownRuntime() (string, error) {
	dir := absolute(s.runtimeDir)
	for _, name := range s.libraries() {
		if sizeOf(filepath.Join(dir, name)) < 0 {
			return "", fault.New(fault.NotFound, "SHALE_RUNTIME is %s, which has no %s.", dir, name).
				Fix("Set it to the folder with the libraries of llama.cpp %s, or unset it.", llamaVersion)
		}
	}
	return dir, nil
}

// currentPack returns "" if there is no pack, if it has lost files, or if it is of another llama.cpp version.
func (s *Store) currentPack() (string, error) {
	current, ok, err := readRecord[currentRecord](filepath.Join(s.packsDir(), currentRecordName))
	known := slices.ContainsFunc(s.packs, func(k pack) bool { return k.name == current.Pack && k.platform == s.platform })
	if dir := filepath.Join(s.packsDir(), current.Pack); ok && known && packIsWhole(dir) {
		return dir, nil
	}
	return "", err
}

func packIsWhole(dir string) bool {
	record, ok, _ := readRecord[packRecord](filepath.Join(dir, packRecordName))
	return ok && whole(dir, record.Files)
}

// InstallRuntime installs a pack from an archive on disk and makes it the one that Runtime returns. The archive is
// recognised by its SHA-256, whatever it is called.
func (s *Store) InstallRuntime(ctx context.Context, archive string, p Progress) (dir string, err error) {
	archive = absolute(tidy(archive))
	k, err := s.identify(archive)
	if err != nil {
		return "", err
	}
	l, err := lock(ctx, s.packsDir(), p)
	if err != nil {
		return "", err
	}
	defer l.Close()
	if _, err := s.currentPack(); err != nil {
		return "", err
	}
	return s.installPack(ctx, k, archive, p)
}

func (s *Store) identify(archive string) (pack, error) {
	f, err := os.Open(archive)
	if err != nil {
		return pack{}, readFault(err)
	}
	defer f.Close()
	size, digest := sizeOf(archive), sha256.New()
	if slices.ContainsFunc(s.packs, func(k pack) bool { return k.archive.Bytes == size }) {
		if _, err := io.Copy(digest, f); err != nil {
			return pack{}, readFault(err)
		}
	}
	sum := hex.EncodeToString(digest.Sum(nil))
	var usable []string
	for _, k := range s.packs {
		switch same := k.archive.SHA256 == sum; {
		case same && k.platform == s.platform:
			return k, nil
		case same:
			return pack{}, fault.New(fault.Unsupported, "%s is for %s, and this PC is %s.", archive, k.platform, s.platform).
				Fix("Get the archive for this PC.")
		case k.platform == s.platform:
			usable = append(usable, k.archive.Path)
		}
	}
	return pack{}, fault.New(fault.Damaged, "%s is cut off, or is none of the archives that Shale knows (%s).", archive, strings.Join(usable, ", ")).
		Fix("Download it again. %s", ownBuildRemedy)
}

// installPack unpacks a checked archive, unless its pack is in place, and selects it. The caller holds the lock.
func (s *Store) installPack(ctx context.Context, k pack, archive string, p Progress) (string, error) {
	dir := filepath.Join(s.packsDir(), k.name)
	if !packIsWhole(dir) {
		if err := emptyDir(dir); err != nil {
			return "", err
		}
		if err := s.fillPack(ctx, k, archive, dir, p); err != nil {
			discard(dir)
			return "", err
		}
	}
	if err := writeRecord(filepath.Join(s.packsDir(), currentRecordName), currentRecord{formatVersion, k.name}); err != nil {
		return "", err
	}
	return dir, nil
}

func (s *Store) fillPack(ctx context.Context, k pack, archive, dir string, p Progress) error {
	if err := s.needSpace(dir, "llama.cpp", k.unpackedBytes()); err != nil {
		return err
	}
	p.report("Unpacking llama.cpp "+llamaVersion, 0, 0)
	if err := unpack(ctx, archive, strings.HasSuffix(k.archive.Path, ".zip"), dir); err != nil {
		return err
	}
	for _, name := range s.libraries() {
		if err := linkLibrary(dir, name); err != nil {
			return err
		}
	}
	files, _, err := listFolder(dir, "")
	if err != nil {
		return readFault(err)
	}
	return writeRecord(filepath.Join(dir, packRecordName), packRecord{formatVersion, files})
}

// linkLibrary makes libllama.so resolve where the archive has only a name like libllama.vulkan.v0.9.0.so. A copy
// would not do: the loader would take it for a second library.
func linkLibrary(dir, name string) error {
	if exists(filepath.Join(dir, name)) {
		return nil
	}
	files, _, _ := listFolder(dir, "")
	prefix := strings.TrimSuffix(name, filepath.Ext(name)) + "."
	i := slices.IndexFunc(files, func(f file) bool { return strings.HasPrefix(f.Path, prefix) })
	if i < 0 {
		return fault.New(fault.Damaged, "The archive holds no %s.", name).Fix(ownBuildRemedy)
	}
	return diskFault(os.Symlink(files[i].Path, filepath.Join(dir, name)))
}
