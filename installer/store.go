// Package installer fetches and keeps what Shale needs on disk: models and llama.cpp's libraries.
//
// Everything lives in one folder, the Shale home:
//
//	models/NAME/manifest.json   written last; a model without one is an unfinished download
//	runtimes/NAME/              one pack of libraries
//	runtimes/current.json       the pack in use
package installer

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"shale/fault"
)

// Progress reports a step, such as "Downloading starter", and how far it is. totalBytes is 0 for a step with no
// size. It is called on the goroutine that does the work, and must not block. A nil Progress reports nothing.
type Progress func(step string, doneBytes, totalBytes int64)

func (p Progress) report(step string, doneBytes, totalBytes int64) {
	if p != nil {
		p(step, doneBytes, totalBytes)
	}
}

// Store is the Shale home. Several goroutines and processes may use one home at the same time.
type Store struct {
	dir        string
	hubURL     string
	runtimeDir string // SHALE_RUNTIME
	platform   string // "linux/amd64"
	catalog    []entry
	packs      []pack

	client     *http.Client
	stallAfter time.Duration // how long a connection may be silent
	firstPause time.Duration // before the first retry; doubles with each further one
	freeBytes  func(dir string) (int64, error)
}

// Open returns the store in SHALE_HOME, or else in the user's data folder, and creates that folder. It also reads
// SHALE_RUNTIME, HF_ENDPOINT and HF_TOKEN.
func Open() (*Store, error) {
	dir, err := Home()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, diskFault(err)
	}
	hubURL := strings.TrimRight(setting("HF_ENDPOINT"), "/")
	if hubURL == "" {
		hubURL = "https://" + hubHost
	}
	return &Store{
		dir:        dir,
		hubURL:     hubURL,
		runtimeDir: setting("SHALE_RUNTIME"),
		platform:   runtime.GOOS + "/" + runtime.GOARCH,
		catalog:    catalog(),
		packs:      packs(),
		client:     newClient(setting("HF_TOKEN")),
		stallAfter: 30 * time.Second,
		firstPause: time.Second,
		freeBytes:  freeBytes,
	}, nil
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
