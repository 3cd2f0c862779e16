package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"shale/app/models"
	"shale/engine"
	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/hub"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
)

// sized is what a model asks of memory, and how that is known.
type sized struct {
	footprint plan.Footprint
	basis     installer.Basis
	err       error
}

// footprints keeps what headers have said, since one takes up to a tenth of a second from a disk and seconds from the hub.
type footprints struct {
	mu    sync.Mutex // guards known
	known map[footprintKey]sized
}

// footprintKey changes with anything that a footprint depends on.
type footprintKey struct {
	files                engine.Files
	draftModel           string
	model, head, encoder fileStamp
}

type fileStamp struct{ bytes, changed int64 }

func stampOf(path string) fileStamp {
	info, err := os.Stat(path)
	if err != nil {
		return fileStamp{}
	}
	return fileStamp{bytes: info.Size(), changed: info.ModTime().UnixNano()}
}

const mostFootprints = 512

// get measures a model unless it is known. A failure is not kept.
func (f *footprints) get(key footprintKey, measure func() sized) sized {
	f.mu.Lock()
	got, ok := f.known[key]
	f.mu.Unlock()
	if ok {
		return got
	}
	if got = measure(); got.err != nil {
		return got
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known == nil || len(f.known) >= mostFootprints {
		f.known = map[footprintKey]sized{}
	}
	f.known[key] = got
	return got
}

// size asks no server.
func (s *Setup) size(d installer.Details, draft settings.Settings) sized {
	files, o := models.FilesOf(d, draft), draft.Engine
	measure := func() sized {
		footprint, err := engine.Footprint(files, o)
		return sized{footprint: footprint, basis: installer.ByHeader, err: err}
	}
	if d.Installed {
		return s.footprints.get(footprintKey{
			files: files, draftModel: o.DraftModel,
			model: stampOf(files.Model), head: stampOf(cmp.Or(o.DraftModel, files.Head)), encoder: stampOf(files.Encoder),
		}, measure)
	}
	got := measure()
	got.basis = installer.ByOutline
	if d.Outline.Guessed {
		got.basis = installer.BySize
		got.footprint.TrainedTokens = d.Outline.TrainedTokens
	}
	return got
}

// headerPatience is how long a plan waits for a header from the hub, before it goes by the size.
const headerPatience = 45 * time.Second

// sizeWithHub is size, but reads the header of a model that is neither here nor in the catalog from the hub.
func (s *Setup) sizeWithHub(ctx context.Context, d installer.Details, draft settings.Settings) sized {
	guess := s.size(d, draft)
	if guess.basis != installer.BySize || guess.err != nil {
		return guess
	}
	ctx, cancel := context.WithTimeout(ctx, headerPatience)
	defer cancel()
	files := s.library.Store().Remote(ctx, d)
	if len(files) == 0 {
		return guess
	}
	key := footprintKey{files: engine.Files{ID: d.ID}, model: fileStamp{bytes: d.Bytes}}
	got := s.footprints.get(key, func() sized {
		if hub.IsGGUF(files[0].Path) {
			return readHeader(files)
		}
		return readConfig(files[0], guess)
	})
	if got.err != nil && !errors.Is(got.err, fault.Unsupported) {
		return guess // the download says what is wrong
	}
	got.footprint.EncoderBytes = guess.footprint.EncoderBytes
	return got
}

func readHeader(files []download.Remote) sized {
	var shards []gguf.Shard
	for _, f := range files {
		shards = append(shards, gguf.Shard{ReaderAt: f, Name: f.Path, Bytes: f.Bytes})
	}
	header, err := gguf.Read(shards)
	if err != nil {
		return sized{err: err}
	}
	footprint, err := engine.FootprintOf(header)
	return sized{footprint: footprint, basis: installer.ByHeader, err: err}
}

// readConfig adds the longest context of a safetensors model to a guess.
func readConfig(file download.Remote, guess sized) sized {
	type dimensions struct {
		Positions int `json:"max_position_embeddings"`
	}
	var config struct {
		dimensions
		Text dimensions `json:"text_config"`
	}
	text := make([]byte, min(file.Bytes, units.MiB))
	if _, guess.err = file.ReadAt(text, 0); guess.err == nil {
		guess.err = json.Unmarshal(text, &config)
	}
	guess.footprint.TrainedTokens = max(0, cmp.Or(config.Text.Positions, config.Positions))
	return guess
}
