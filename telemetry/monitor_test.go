package telemetry

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"shale/telemetry/internal/sensor"
)

// stubDriver has two cards. Its calls block while the gate of that name is shut.
type stubDriver struct {
	gates        sync.Map // "open" or a PCI address, to a channel
	absent, lost atomic.Bool
	scans, held  atomic.Int32
}

type stubCard struct {
	*stubDriver
	pci   string
	reads int
}

func (d *stubDriver) shut(gate string) (open func()) {
	c := make(chan struct{})
	d.gates.Store(gate, c)
	return func() { close(c) }
}

func (d *stubDriver) pass(gate string) {
	if c, ok := d.gates.Load(gate); ok {
		<-c.(chan struct{})
	}
}

func (d *stubDriver) sampler() *sampler {
	return newSampler(Options{}, []reader{{name: "stub", vendor: sensor.NVIDIA, open: func() (sensor.Driver, error) {
		if d.pass("open"); d.absent.Load() {
			return nil, errors.New("no driver")
		}
		d.held.Add(1)
		return d, nil
	}}}, nil)
}

func (d *stubDriver) Scan() ([]sensor.Device, error) {
	d.scans.Add(1)
	return []sensor.Device{&stubCard{stubDriver: d, pci: "a"}, &stubCard{stubDriver: d, pci: "b"}}, nil
}

func (d *stubDriver) Close() { d.held.Add(-1) }

func (c *stubCard) Identity() sensor.Identity {
	return sensor.Identity{PCI: c.pci, Vendor: sensor.NVIDIA}
}

func (c *stubCard) Read() (sensor.Sample, error) {
	if c.reads++; c.reads == 1 {
		c.held.Add(1)
	}
	if c.pass(c.pci); c.lost.Load() {
		return sensor.Sample{}, errors.New("lost")
	}
	return sensor.Sample{PowerWatts: Known(float64(c.reads))}, nil
}

func (c *stubCard) Close() {
	if c.reads > 0 {
		c.held.Add(-1)
	}
}

func stubLine(pci, watts string) string {
	return pci + " NVIDIA GPU [stub] ?% ?/?GiB ?C " + watts + "/?W"
}

func wantHeld(t *testing.T, d *stubDriver, want int32) {
	t.Helper()
	synctest.Wait()
	if got := d.held.Load(); got != want {
		t.Errorf("%d handles held, want %d", got, want)
	}
}

func TestHistoryIsTheLastMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d stubDriver
		m := start(d.sampler())
		time.Sleep(99*interval + interval/2)
		history := m.History()
		if len(history) != 60 || history[59].Time.Sub(history[0].Time) != 59*interval || d.scans.Load() != 1 {
			t.Fatalf("%d samples after %d scans, want 60 a second apart after 1", len(history), d.scans.Load())
		}
		wantCards(t, history[0].Cards, stubLine("a", "41"), stubLine("b", "41"))
		wantCards(t, m.Snapshot().Cards, stubLine("a", "100"), stubLine("b", "100"))
		m.Close()
		m.Close()
		wantHeld(t, &d, 0)
	})
}

func TestHangAffectsOneCard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d stubDriver
		m := start(d.sampler())
		time.Sleep(interval / 2)
		open := d.shut("a")
		time.Sleep(2 * interval)
		wantCards(t, m.Snapshot().Cards, stubLine("a", "1"), stubLine("b", "3"))
		time.Sleep(8 * interval)
		wantCards(t, m.Snapshot().Cards, "a NVIDIA GPU [] ?% ?/?GiB ?C ?/?W; The driver is not answering", stubLine("b", "11"))
		open()
		time.Sleep(2 * interval)
		wantCards(t, m.Snapshot().Cards, stubLine("a", "3"), stubLine("b", "13"))

		open = d.shut("a")
		time.Sleep(interval)
		began := time.Now()
		m.Close()
		if waited := time.Since(began); waited != closePatience {
			t.Errorf("Close took %v, want %v", waited, closePatience)
		}
		wantHeld(t, &d, 2) // the card that hangs, and its driver
		open()
		wantHeld(t, &d, 0)
	})
}

func TestDriverArrivesVanishesAndReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d stubDriver
		d.absent.Store(true)
		m := start(d.sampler())
		for _, step := range []struct {
			absent bool
			held   int32
			cards  int
		}{{true, 0, 0}, {false, 3, 2}, {true, 0, 2}, {false, 3, 2}} {
			d.absent.Store(step.absent)
			d.lost.Store(step.absent)
			time.Sleep(lastPause + 2*interval)
			wantHeld(t, &d, step.held)
			cards := m.Snapshot().Cards
			if len(cards) != step.cards || len(cards) > 0 && strings.HasPrefix(cards[0].Problem, vanished) != step.absent {
				t.Errorf("%+v: got %+v", step, cards)
			}
		}
		m.Close()
		wantHeld(t, &d, 0)
	})
}

func TestReadEndsWithItsContextWhileADriverHangsAtStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d stubDriver
		open := d.shut("open")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if got := readOnce(ctx, d.sampler()); len(got.Cards) != 0 || time.Since(began) != time.Second+closePatience {
			t.Errorf("got %d cards after %v", len(got.Cards), time.Since(began))
		}
		open()
		wantHeld(t, &d, 0)
		wantCards(t, readOnce(t.Context(), d.sampler()).Cards, stubLine("a", "2"), stubLine("b", "2"))
	})
}

func TestHostPartThatHangsBecomesUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d stubDriver
		m := start(newSampler(Options{}, nil, []*hostPart{
			{read: func() hostFields { d.pass("disk"); return func(h *Host) { h.DiskFreeBytes = Known[int64](7) } }},
			{read: func() hostFields { return func(h *Host) { h.CPUPercent = Known(5.0) } }},
		}))
		defer m.Close()
		time.Sleep(interval / 2)
		defer d.shut("disk")()
		time.Sleep(5 * interval)
		if first, last := m.History()[0].Host, m.Snapshot().Host; !first.DiskFreeBytes.Known || last != (Host{CPUPercent: Known(5.0)}) {
			t.Errorf("first %+v, last %+v; want the disk known at first, and then only the CPU", first, last)
		}
	})
}

func TestAddressWithoutDomainIsRefusedWhenTwoCardsFit(t *testing.T) {
	s := newSampler(Options{}, []reader{{}, {}}, nil)
	s.sources[0].feeds = map[string]*feed{"0001:00:00.0": {}, "0002:00:00.0": {}, "0002:03:00.0": {}}
	s.sources[1].feeds = map[string]*feed{"0002:03:00.0": {}}
	for pci, want := range map[string]string{"0000:00:00.0": "", "0000:03:00.0": "0002:03:00.0", "0000:04:00.0": "0000:04:00.0"} {
		if got := s.withDomain(pci); got != want {
			t.Errorf("withDomain(%s) = %q, want %q", pci, got, want)
		}
	}
}

func TestUnknownIsNullAndZeroIsZero(t *testing.T) {
	want := Snapshot{Cards: []Card{{LoadPercent: Known(0.0), Link: Link{Slot: sensor.NewMode(5, 0)}}}}
	data, err := json.Marshal(want)
	for _, part := range []string{`"load_percent":0,`, `"power_watts":null,`, `"slot":{"generation":5,"width":null}`} {
		if err != nil || !strings.Contains(string(data), part) {
			t.Errorf("%s lacks %s (%v)", data, part, err)
		}
	}
	var got Snapshot
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read back as %+v, %v", got, err)
	}
	if data, _ := json.Marshal(new(Monitor).Snapshot()); !strings.Contains(string(data), `"gpus":[]`) {
		t.Errorf("before the first sample: %s, want an empty list of cards", data)
	}
}
