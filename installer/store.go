// Package installer fetches and keeps what Shale needs on disk: models and llama.cpp's libraries.
//
// Everything lives in one folder, the Shale home:
//
//	models/NAME/manifest.json   written last; a model without one is an unfinished download
//	models/NAME/encoder, head   its image encoder and its draft head
//	runtimes/NAME/              one pack of libraries
//	runtimes/current.json       the pack in use
package installer

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shale/internal/fault"
)

// Progress reports a step, such as "Downloading starter", and how far it is. totalBytes is 0 for a step with no
// size. It is called on the goroutine that does the work, and must not block. A nil Progress reports nothing.
type Progress func(step string, doneBytes, totalBytes int64)

func (p Progress) report(step string, doneBytes, totalBytes int64) {
	if p != nil {
		p(step, doneBytes, totalBytes)
	}
}

// Config is what the user's settings and the build say to a store.
type Config struct {
	Catalog        Catalog
	Folder         string   // where models are downloaded to; empty is "models" in the home
	Folders        []string // searched for models, which stay where they are
	Chosen         string   // the model in use; a GGUF file is listed wherever it is
	Endpoint       string   // a mirror of Hugging Face; HF_ENDPOINT goes first
	BytesPerSecond int64    // the cap on all downloads together; 0 is none
	WaitForSpace   bool     // a full disk pauses a download instead of ending it
}

// Store is the Shale home. Several goroutines and processes may use one home at the same time.
type Store struct {
	dir        string
	endpoint   string // HF_ENDPOINT
	runtimeDir string // SHALE_RUNTIME
	programDir string // where a pack may have been shipped
	platform   string // "linux/amd64"
	packs      []pack
	digests    digestList
	configured atomic.Pointer[Config]
	valve      *valve

	client        *http.Client
	stallAfter    time.Duration // how long a connection may be silent
	firstPause    time.Duration // before the first retry; doubles with each further one
	downloadTries int
	saveEvery     time.Duration // how much of a download a kill can cost
	pieceBytes    int64         // what one request of several gets
	freeBytes     func(dir string) (int64, error)
	glibc         func() version
	link          func(from, to string) error
}

// Open returns the store in SHALE_HOME, or else in the user's data folder, and creates that folder. It also reads
// SHALE_RUNTIME, HF_ENDPOINT and HF_TOKEN. The store has no catalog until Configure.
func Open() (*Store, error) {
	dir, err := Home()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, diskFault(err)
	}
	s := &Store{
		dir:           dir,
		endpoint:      setting("HF_ENDPOINT"),
		runtimeDir:    setting("SHALE_RUNTIME"),
		platform:      runtime.GOOS + "/" + runtime.GOARCH,
		packs:         packs(),
		digests:       releaseDigests(),
		valve:         newValve(),
		client:        newClient(setting("HF_TOKEN")),
		stallAfter:    30 * time.Second,
		firstPause:    time.Second,
		downloadTries: downloadTries,
		saveEvery:     2 * time.Second,
		pieceBytes:    64 << 20,
		freeBytes:     freeBytes,
		link:          os.Link,
		glibc:         sync.OnceValue(systemGlibc),
	}
	if program, err := os.Executable(); err == nil {
		s.programDir = filepath.Dir(resolved(program))
	}
	s.Configure(Config{})
	return s, nil
}

// Configure may be called at any time. A new speed cap also holds for the download under way.
func (s *Store) Configure(c Config) {
	s.configured.Store(&c)
	s.valve.limit(c.BytesPerSecond)
}

func (s *Store) config() *Config { return s.configured.Load() }

func (s *Store) hubURL() string {
	return strings.TrimRight(cmp.Or(s.endpoint, s.config().Endpoint, "https://"+hubHost), "/")
}

// Home returns where the Shale home is, or will be.
func Home() (string, error) { return homeDir(runtime.GOOS, setting) }

// Dir returns the absolute path of the Shale home, where settings and logs belong too.
func (s *Store) Dir() string { return s.dir }

// setting reads an environment variable. Windows' `set X="..."` keeps the quotes in the value.
func setting(name string) string { return tidy(os.Getenv(name)) }

// homeDir avoids cache folders, which the OS may empty, and Windows' roaming profile, which it copies to a server.
func homeDir(goos string, getenv func(string) string) (string, error) {
	if dir := getenv("SHALE_HOME"); dir != "" {
		return absolute(dir), nil
	}
	switch local, xdg, user := getenv("LOCALAPPDATA"), getenv("XDG_DATA_HOME"), getenv("HOME"); {
	case goos == "windows":
		if local != "" {
			return filepath.Join(local, "Shale"), nil
		}
	case filepath.IsAbs(xdg):
		return filepath.Join(xdg, "shale"), nil
	case user != "":
		return filepath.Join(user, ".local", "share", "shale"), nil
	}
	return "", fault.New(fault.NotFound, "This account has no home folder to keep models in.").
		Fix("Set SHALE_HOME to a folder of your choice.")
}
