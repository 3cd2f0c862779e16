package telemetry

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"shale/telemetry/internal/sensor"
)

// A reader that is missing a card looks for it again after a pause that doubles between these bounds.
const (
	firstPause = 5 * time.Second
	lastPause  = 40 * time.Second
)

// source is a reader at work. Only the sampler's goroutine touches it.
type source struct {
	reader
	driver   sensor.Driver // nil while closed; a running scan may replace it
	err      error         // why the last scan failed
	scanned  bool
	scan     call[scanResult]
	lastScan time.Time
	pause    time.Duration
	feeds    map[string]*feed // by PCI address; a feed stays when its card is lost
}

// feed is one card's readings from one source.
type feed struct {
	identity sensor.Identity
	device   sensor.Device // nil once the card is lost
	read     call[readResult]
	sample   sensor.Sample
	answered bool
}

// current reports whether the sample still describes the card.
func (f *feed) current() bool { return f.answered && !f.read.hung() }

type scanResult struct {
	driver sensor.Driver
	found  []*feed
	err    error
}

type readResult struct {
	sample sensor.Sample
	err    error
}

func (s *source) serves(pci string) bool { return s.feeds[pci] != nil && s.feeds[pci].device != nil }

func (s *source) idle() bool {
	for pci := range s.feeds {
		if s.serves(pci) {
			return false
		}
	}
	return true
}

// startScan looks for cards if the pause is over. A driver that serves no card is reopened first, since libraries
// see a restarted kernel driver only after that.
func (s *source) startScan() {
	if s.scan.running() || time.Since(s.lastScan) < s.pause {
		return
	}
	s.lastScan, s.pause = time.Now(), min(max(2*s.pause, firstPause), lastPause)
	if s.vendor == 0 {
		s.pause = 2 * firstPause
	}
	driver, reopen, open := s.driver, s.vendor != 0 && s.idle(), s.open
	s.scan.start(func() scanResult {
		if driver != nil && reopen {
			driver.Close()
			driver = nil
		}
		if driver == nil {
			var err error
			if driver, err = open(); err != nil {
				return scanResult{err: err}
			}
		}
		devices, err := driver.Scan()
		result := scanResult{driver: driver, err: err}
		for _, device := range devices {
			result.found = append(result.found, &feed{identity: device.Identity(), device: device})
		}
		return result
	})
}

// takeScan gives each new card a feed, under the key that place returns for its address, unless that is "".
func (s *source) takeScan(ctx context.Context, place func(pci string) string) {
	result, ok := s.scan.take(ctx)
	if !ok {
		return
	}
	if result.err != nil && s.err == nil {
		slog.Debug("GPU reader is not available", "reader", s.name, "error", result.err)
	}
	s.driver, s.err, s.scanned = result.driver, result.err, true
	for _, f := range result.found {
		if pci := place(f.identity.PCI); pci != "" && !s.serves(pci) {
			f.identity.PCI, s.feeds[pci] = pci, f
		}
	}
}

func (s *source) startReads(hasLoad func(pci string) bool) {
	for pci, f := range s.feeds {
		device := f.device
		if device == nil || s.fallback && hasLoad(pci) {
			f.answered = false
			continue
		}
		f.read.start(func() readResult {
			sample, err := device.Read()
			if err != nil {
				device.Close()
			}
			return readResult{sample, err}
		})
	}
}

func (s *source) takeReads(ctx context.Context) {
	for pci, f := range s.feeds {
		result, ok := f.read.take(ctx)
		switch {
		case !ok:
		case result.err == nil:
			f.sample, f.answered = result.sample, true
		default:
			slog.Debug("GPU reader lost a card", "reader", s.name, "pci", pci, "error", result.err)
			if f.answered {
				s.pause = firstPause
			}
			f.device, f.answered = nil, false
		}
	}
}

// close waits for the calls in flight. Each card is closed on its own, so one that hangs keeps only its own handles
// and the driver's.
func (s *source) close() {
	var cards sync.WaitGroup
	for _, f := range s.feeds {
		cards.Go(func() {
			if result, _ := f.read.finish(); f.device != nil && result.err == nil {
				f.device.Close()
			}
		})
	}
	if result, ok := s.scan.finish(); ok {
		s.driver = result.driver
	}
	cards.Wait()
	if s.driver != nil {
		s.driver.Close()
	}
}
