package gui

import (
	"testing"
	"time"

	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/telemetry"
)

func (h *harness) setLoad(percent float64) {
	h.backend.locked(func() {
		h.backend.machine.Cards = []telemetry.Card{{Name: "Card", LoadPercent: telemetry.Known(percent)}}
	})
}

// monitorCalls counts the calls of Telemetry, TelemetryHistory and Heat, and the frames, over a time.
func (h *harness) monitorCalls(over time.Duration) (calls [3]int, frames int) {
	b := h.backend
	b.locked(func() { b.samples, b.histories, b.heats, h.frames = 0, 0, 0, 0 })
	h.run(over)
	b.locked(func() { calls = [3]int{b.samples, b.histories, b.heats} })
	return calls, h.frames
}

func TestMonitorRestsOutOfSight(t *testing.T) {
	for name, tc := range map[string]struct {
		leave, comeBack func(*harness)
		framesGoOn      bool
	}{
		"another page":  {func(h *harness) { h.click("Chat") }, func(h *harness) { h.click("Monitor") }, true},
		"hidden window": {func(h *harness) { h.Hide(); h.settle() }, func(h *harness) { h.Show(); h.settle() }, false},
	} {
		t.Run(name, func(t *testing.T) {
			withWindow(t, Options{}, func(h *harness) {
				h.setLoad(41)
				h.click("Monitor")
				h.wantShown("Load 41%")
				before := textOf(h.monitor.view.Content)

				tc.leave(h)
				h.setLoad(97)
				if calls, frames := h.monitorCalls(5 * time.Second); calls != [3]int{} || frames > 0 != tc.framesGoOn {
					t.Errorf("got calls %v in %d frames, want no calls, and frames: %v", calls, frames, tc.framesGoOn)
				}
				if got := textOf(h.monitor.view.Content); got != before {
					t.Errorf("got %q, want the page unchanged: %q", got, before)
				}

				tc.comeBack(h)
				h.wantShown("Load 97%")
			})
		})
	}
}

func TestMonitorKeepsItsPaceDuringAReply(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("hi")
		h.click("Monitor")
		go func() {
			for range 198 {
				h.backend.events <- answer("a ")
				time.Sleep(10 * time.Millisecond)
			}
		}()
		calls, frames := h.monitorCalls(2 * time.Second)
		if frames < 40 || calls[0] < 7 || calls[0] > 10 || calls[1] != 2 || calls[2] < 1 || calls[2] > 2 {
			t.Errorf("got calls %v in %d frames, want about [9 2 2] in 60", calls, frames)
		}
	})
}

func TestMonitorAndRailFollowAModelThatHasPushedTheDefaultOut(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Monitor")
		h.setStats(engine.Stats{State: engine.Unloaded, Suspended: true, Model: engine.Info{ID: starterID}, Others: []engine.Stats{ready("other", 512)}})
		h.wantShown("Ready Other API", "512 tokens of context")
		h.wantAbsent("Small One")
	})
}

func TestMonitorsButtonsAreInReach(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.window.Resize(fyne.NewSize(900, 1400))
		h.click("Monitor")
		h.backend.locked(func() {
			h.backend.heat = engine.Heat{Layers: 2, PerLayer: 3, Routes: make([]uint32, 6), Resident: make([]bool, 6)}
		})
		history := make([]engine.Record, 12)
		history[11].Client = "oldest"
		h.setStats(engine.Stats{State: engine.Ready, Model: engine.Info{ID: "starter"}, Experts: engine.Experts{Slots: 2}, History: history})
		h.click("Details")
		h.wantShown("Ready Small One", "Least used of 3 experts")
		h.wantAbsent("oldest")
		h.click("By number")
		h.click("Show the last 12")
		h.wantShown("Expert 2", "oldest")
		h.click("Show fewer")
		h.wantAbsent("oldest")
	})
}
