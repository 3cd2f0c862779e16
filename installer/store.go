// Package installer fetches and keeps what Shale needs on disk: models and llama.cpp's libraries.
//
// Everything lives in one folder, the Shale home:
//
//	models/NAME/manifest.json   written last; a model without one is an unfinished download
//	models/NAME/encoder, head   its picture encoder and its draft head
//	runtimes/NAME/              one pack of libraries
//	runtimes/current.json       the pack in use
package installer

import (
	"cmp"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"shale/installer/download"
	"shale/installer/hub"
	"shale/installer/internal/disk"
	"shale/installer/runtime"
	"shale/internal/fault"
)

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
	// Runtimes are the packs of llama.cpp.
	Runtimes *runtime.Store

	dir        string
	endpoint   string // HF_ENDPOINT
	findsApps  bool   // it lists the models of LM Studio and the others
	client     *download.Client
	listing    recentListing
	configured atomic.Pointer[Config]
	jobs       jobList
}

// Open returns the store in SHALE_HOME, or else in the user's data folder, and creates that folder. It also reads
// SHALE_RUNTIME, SHALE_OTHER_APPS, HF_ENDPOINT and HF_TOKEN. The store has no catalog until Configure.
func Open() (*Store, error) {
	dir, err := Home()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, disk.Fault(err)
	}
	s := &Store{dir: dir, endpoint: setting("HF_ENDPOINT"), client: download.NewClient(setting("HF_TOKEN"))}
	s.findsApps = findsApps()
	s.Runtimes = runtime.Open(filepath.Join(dir, "runtimes"), setting("SHALE_RUNTIME"), s.client)
	s.Configure(Config{})
	return s, nil
}

// findsApps is false in a test that does not ask for it, so that none sees the models of whoever runs it.
func findsApps() bool {
	if wanted, err := strconv.ParseBool(setting("SHALE_OTHER_APPS")); err == nil {
		return wanted
	}
	return !testing.Testing()
}

// Configure may be called at any time. A new speed cap also holds for the downloads under way.
func (s *Store) Configure(c Config) {
	s.configured.Store(&c)
	s.client.Configure(c.BytesPerSecond, c.WaitForSpace)
}

func (s *Store) config() *Config { return s.configured.Load() }

func (s *Store) hub() hub.Server {
	address := cmp.Or(s.endpoint, s.config().Endpoint, "https://"+download.HubHost)
	return hub.Server{URL: strings.TrimRight(address, "/"), Client: s.client}
}

// NeedSpace refuses to install something of that size in the Shale home if it would fill the disk.
func (s *Store) NeedSpace(name string, bytes int64) error {
	return s.client.NeedSpace(s.dir, name, bytes)
}

// TypedPath makes a path as people type, paste or drop it an absolute one.
func TypedPath(text string) string { return disk.Absolute(disk.Tidy(text)) }

// Home returns where the Shale home is, or will be.
func Home() (string, error) { return homeDir(goruntime.GOOS, setting) }

// Dir returns the absolute path of the Shale home, where settings and logs belong too.
func (s *Store) Dir() string { return s.dir }

// setting reads an environment variable. Windows' `set X="..."` keeps the quotes in the value.
func setting(name string) string { return disk.Tidy(os.Getenv(name)) }

// homeDir avoids cache folders, which the OS may empty, and Windows' roaming profile, which it copies to a server.
func homeDir(goos string, getenv func(string) string) (string, error) {
	if dir := getenv("SHALE_HOME"); dir != "" {
		return disk.Absolute(dir), nil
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
