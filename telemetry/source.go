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

// reader is one way of reading cards.
type reader struct {
	name   string
	vendor uint16 // the vendor whose library this is; 0 for a reader of the OS, which watches for new cards
	needed bool   // a discrete card of that vendor says next to nothing without it
	open   func() (sensor.Driver, error)
}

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

type scanResult struct {
	driver  sensor.Driver
	devices []sensor.Device
	err     error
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
		return scanResult{driver, devices, err}
	})
}

func (s *source) takeScan(ctx context.Context) {
	result, ok := s.scan.take(ctx)
	if !ok {
		return
	}
	if result.err != nil && s.err == nil {
		slog.Debug("GPU reader is not available", "reader", s.name, "error", result.err)
	}
	s.driver, s.err, s.scanned = result.driver, result.err, true
	for _, device := range result.devices {
		if id := device.Identity(); !s.serves(id.PCI) {
			s.feeds[id.PCI] = &feed{identity: id, device: device}
		}
	}
}

func (s *source) startReads() {
	for _, f := range s.feeds {
		device := f.device
		if device == nil {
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
