package gui

import (
	"testing"

	"shale/engine"
	"shale/internal/fault"
)

func TestAnOutageShowsForAsLongAsItLasts(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		stats := engine.Stats{State: engine.Ready, Model: engine.Info{ID: starterID}}
		stats.Outage = fault.New(fault.Unavailable, "The card is full.").Fix("Close the game.")
		h.setStats(stats)
		h.wantShown("The model cannot answer for now", "The card is full. Close the game.", "Cannot answer")
		h.wantAbsent("Ready")

		stats.Outage = nil
		h.setStats(stats)
		h.wantShown("Ready")
		h.wantAbsent("The card is full.")
	})
}
