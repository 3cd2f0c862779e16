// Package runtime gets and keeps packs of llama.cpp's libraries, and says which would run on this PC.
package runtime

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"shale/installer/download"
	"shale/installer/internal/disk"
	"shale/internal/fault"
)

// Store is the folder of the packs. Several goroutines and processes may use one at the same time.
type Store struct {
	dir        string
	fixedDir   string // SHALE_RUNTIME
	programDir string // where a pack may have been shipped
	platform   string // "linux/amd64"
	packs      []pack
	digests    digestList
	glibc      func() version
	client     *download.Client
}

// Open returns the packs in dir, and touches no file. fixedDir, unless it is empty, is the only runtime to use.
func Open(dir, fixedDir string, client *download.Client) *Store {
	s := &Store{
		dir:      dir,
		fixedDir: fixedDir,
		platform: runtime.GOOS + "/" + runtime.GOARCH,
		packs:    packs(),
		digests:  releaseDigests(),
		glibc:    sync.OnceValue(systemGlibc),
		client:   client,
	}
	if program, err := os.Executable(); err == nil {
		s.programDir = filepath.Dir(disk.Resolved(program))
	}
	return s
}

// For returns the store of another platform, such as "windows/amd64", so that one PC can build another's package.
func (s *Store) For(platform string) *Store {
	other := *s
	other.platform = platform
	other.glibc = func() version { return version{} }
	return &other
}

// packRecord lists an installed pack's files. It is in the pack's folder.
type packRecord struct {
	Files []download.File `json:"files"`
}

// currentRecord names the selected pack.
type currentRecord struct {
	Pack string `json:"pack"`
}

const (
	mostArchiveBytes  = 4 << 30
	packRecordName    = "pack.json"
	currentRecordName = "current.json"
	ownBuildRemedy    = "To use another build of llama.cpp " + llamaVersion + ", unpack it and set SHALE_RUNTIME to the folder with its libraries."
)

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

// Get returns the folder of llama.cpp's libraries: that of Present, or else the Vulkan pack, which it downloads.
func (s *Store) Get(ctx context.Context, t *download.Tracker) (dir string, err error) {
	if dir, err = s.Present(); dir != "" || err != nil {
		return dir, err
	}
	if dir, err = s.Pack(ctx, "vulkan", nil, t); err != nil {
		return "", err
	}
	return dir, s.Select(dir)
}

// Present returns SHALE_RUNTIME if that is set, else the selected pack, else one that was shipped with the
// program, else "".
func (s *Store) Present() (dir string, err error) {
	if s.IsFixed() {
		return s.ownRuntime()
	}
	if dir, err = s.currentPack(); dir != "" || err != nil {
		return dir, err
	}
	return s.shipped(), nil
}

// Installed is Get without the network. A backend other than "" and "auto" takes the place of the selected pack, if
// its pack is there.
func (s *Store) Installed(backend string) (dir string, err error) {
	if named := s.presentPack(backend, func(pack) bool { return true }); named != "" && !s.IsFixed() {
		return named, nil
	}
	dir, err = s.Present()
	if dir == "" && err == nil {
		return "", fault.New(fault.NotFound, "llama.cpp's libraries are not installed.").Fix("Run `shale setup`.")
	}
	return dir, err
}

// IsFixed reports whether SHALE_RUNTIME leaves no pack to choose.
func (s *Store) IsFixed() bool { return s.fixedDir != "" }

// shipped finds the pack of an installer or a portable archive.
func (s *Store) shipped() string {
	for _, dir := range []string{filepath.Join(s.programDir, "runtime"), filepath.Join(s.programDir, "..", "lib", "shale", "runtime")} {
		if s.programDir != "" && !slices.ContainsFunc(s.libraries(), func(name string) bool { return disk.SizeOf(filepath.Join(dir, name)) < 0 }) {
			return dir
		}
	}
	return ""
}

// BackendOf tells a pack's backend by its libraries.
func BackendOf(dir string) string {
	files, _, _ := download.ListFolder(dir, "") // the caller has found libraries there
	for _, kind := range [][2]string{{"ggml-vulkan", "vulkan"}, {"ggml-cuda", "cuda"}, {"ggml-hip", "rocm"}, {"ggml-sycl", "sycl"}} {
		if slices.ContainsFunc(files, func(f download.File) bool { return strings.Contains(f.Path, kind[0]) }) {
			return kind[1]
		}
	}
	return "cpu"
}

// Pack returns the folder of the pack with that backend, and downloads it unless it is installed or was shipped. It
// downloads none that could not run on this system, or with these cards.
func (s *Store) Pack(ctx context.Context, backend string, cards []CUDACard, t *download.Tracker) (dir string, err error) {
	if dir := s.suitablePack(backend, cards); dir != "" {
		return dir, nil
	}
	dir, err = s.getBestBuild(ctx, backend, cards, t)
	// A lesser build that is here already is better than none, as without a connection.
	if lesser := s.presentPack(backend, func(pack) bool { return true }); err != nil && ctx.Err() == nil && lesser != "" {
		return lesser, nil
	}
	return dir, err
}

func (s *Store) getBestBuild(ctx context.Context, backend string, cards []CUDACard, t *download.Tracker) (dir string, err error) {
	best, err := s.bestBuild(backend, cards)
	if err != nil {
		return "", err
	}
	l, err := disk.Lock(ctx, s.dir, t.Begin)
	if err != nil {
		return "", err
	}
	defer l.Close()
	if dir := s.suitablePack(backend, cards); dir != "" {
		return dir, nil
	}
	return s.downloadPack(ctx, best, t)
}

func (s *Store) presentPack(backend string, suits func(pack) bool) (found string) {
	if dir := s.shipped(); dir != "" && BackendOf(dir) == backend {
		found = dir
	}
	current, _ := s.currentPack() // Select reports a record that it cannot replace
	for _, k := range s.packs {
		dir := filepath.Join(s.dir, k.name)
		if k.platform == s.platform && k.backend == backend && (found == "" || dir == current) && packIsWhole(dir) && suits(k) {
			found = dir
		}
	}
	return found
}

func (s *Store) downloadPack(ctx context.Context, k pack, t *download.Tracker) (dir string, err error) {
	remedy := "Check the connection."
	if len(k.archives) == 1 && k.archives[0].SHA256 != "" {
		remedy = "Check the connection, or get " + k.baseURL + "/" + k.archives[0].Path + " another way and run: shale setup --runtime-archive FILE"
	}
	if k, err = s.pinned(ctx, k, remedy); err != nil {
		return "", err
	}
	d, err := s.client.Prepare(download.Source{
		Name: "llama.cpp for " + k.backend, Dir: filepath.Join(s.dir, k.name+"-download"),
		BaseURL: k.baseURL, Files: k.archives, Remedy: remedy,
	}, t)
	if err != nil {
		return "", err
	}
	if err := d.All(ctx, k.unpackedBytes()); err != nil {
		return "", err
	}
	if dir, err = s.installPack(ctx, k, download.Placed(d.Dir, k.archives), t); err == nil {
		disk.Discard(d.Dir)
	}
	return dir, err
}

// Select makes a folder that Pack has returned the one that Get returns.
func (s *Store) Select(dir string) error {
	if _, err := s.currentPack(); err != nil {
		return err
	}
	return disk.WriteRecord(filepath.Join(s.dir, currentRecordName), currentRecord{filepath.Base(dir)})
}

func (s *Store) ownRuntime() (string, error) {
	dir := disk.Absolute(s.fixedDir)
	for _, name := range s.libraries() {
		if disk.SizeOf(filepath.Join(dir, name)) < 0 {
			return "", fault.New(fault.NotFound, "SHALE_RUNTIME is %s, which has no %s.", dir, name).
				Fix("Set it to the folder with the libraries of llama.cpp %s, or unset it.", llamaVersion)
		}
	}
	return dir, nil
}

// currentPack returns "" if there is no pack, if it has lost files, or if it is of another llama.cpp version.
func (s *Store) currentPack() (string, error) {
	current, ok, err := disk.ReadRecord[currentRecord](filepath.Join(s.dir, currentRecordName))
	known := slices.ContainsFunc(s.packs, func(k pack) bool { return k.name == current.Pack && k.platform == s.platform })
	if dir := filepath.Join(s.dir, current.Pack); ok && known && packIsWhole(dir) {
		return dir, nil
	}
	return "", err
}

func packIsWhole(dir string) bool {
	record, ok, _ := disk.ReadRecord[packRecord](filepath.Join(dir, packRecordName))
	return ok && download.Whole(dir, record.Files)
}

// InstallArchive installs a pack from an archive on disk and makes it the one that Get returns. The archive is
// recognised by its SHA-256, whatever it is called.
func (s *Store) InstallArchive(ctx context.Context, archive string, t *download.Tracker) (dir string, err error) {
	archive = disk.Absolute(disk.Tidy(archive))
	k, err := s.identify(archive)
	if err != nil {
		return "", err
	}
	l, err := disk.Lock(ctx, s.dir, t.Begin)
	if err != nil {
		return "", err
	}
	defer l.Close()
	if _, err := s.currentPack(); err != nil {
		return "", err
	}
	if dir, err = s.installPack(ctx, k, []download.File{{Path: archive}}, t); err != nil {
		return "", err
	}
	return dir, s.Select(dir)
}

// identify knows only the packs that are one archive.
func (s *Store) identify(archive string) (pack, error) {
	if _, err := os.Stat(archive); err != nil {
		return pack{}, disk.ReadFault(err)
	}
	known := slices.DeleteFunc(slices.Clone(s.packs), func(k pack) bool { return len(k.archives) != 1 || k.archives[0].SHA256 == "" })
	var sum string
	if size := disk.SizeOf(archive); size > 0 && size <= mostArchiveBytes {
		var err error
		if sum, err = download.HashFile(archive, io.Discard); err != nil {
			return pack{}, err
		}
	}
	var usable []string
	for _, k := range known {
		switch same := k.archives[0].SHA256 == sum; {
		case same && k.platform == s.platform:
			return k, nil
		case same:
			return pack{}, fault.New(fault.Unsupported, "%s is for %s, and this PC is %s.", archive, k.platform, s.platform).
				Fix("Get the archive for this PC.")
		case k.platform == s.platform:
			usable = append(usable, k.archives[0].Path)
		}
	}
	return pack{}, fault.New(fault.Damaged, "%s is cut off, or is none of the archives that Shale knows (%s).", archive, strings.Join(usable, ", ")).
		Fix("Download it again. %s", ownBuildRemedy)
}

// installPack unpacks checked archives, unless their pack is in place. The caller holds the lock.
func (s *Store) installPack(ctx context.Context, k pack, archives []download.File, t *download.Tracker) (string, error) {
	dir := filepath.Join(s.dir, k.name)
	if !packIsWhole(dir) {
		if err := disk.EmptyDir(dir); err != nil {
			return "", err
		}
		if err := s.fillPack(ctx, k, archives, dir, t); err != nil {
			disk.Discard(dir)
			return "", err
		}
	}
	return dir, nil
}

func (s *Store) fillPack(ctx context.Context, k pack, archives []download.File, dir string, t *download.Tracker) error {
	if err := s.client.NeedSpace(dir, "llama.cpp", k.unpackedBytes()); err != nil {
		return err
	}
	t.Begin("Unpacking llama.cpp " + llamaVersion)
	for i, archive := range archives {
		if err := unpack(ctx, archive.Path, strings.HasSuffix(k.archives[i].Path, ".zip"), dir); err != nil {
			return err
		}
	}
	for _, name := range s.libraries() {
		if err := linkLibrary(dir, name); err != nil {
			return err
		}
	}
	files, _, err := download.ListFolder(dir, "")
	if err != nil {
		return disk.ReadFault(err)
	}
	return disk.WriteRecord(filepath.Join(dir, packRecordName), packRecord{files})
}

// linkLibrary makes libllama.so resolve where the archive has only a name like libllama.vulkan.v0.9.0.so. A copy
// would not do: the loader would take it for a second library.
func linkLibrary(dir, name string) error {
	if disk.Exists(filepath.Join(dir, name)) {
		return nil
	}
	files, _, _ := download.ListFolder(dir, "")
	prefix := strings.TrimSuffix(name, filepath.Ext(name)) + "."
	i := slices.IndexFunc(files, func(f download.File) bool { return strings.HasPrefix(f.Path, prefix) })
	if i < 0 {
		return fault.New(fault.Damaged, "The archive holds no %s.", name).Fix(ownBuildRemedy)
	}
	return disk.Fault(os.Symlink(files[i].Path, filepath.Join(dir, name)))
}
