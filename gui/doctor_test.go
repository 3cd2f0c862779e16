package gui

import (
	"context"
	"testing"

	"shale/gui/backend"
	"shale/internal/fault"
)

func (b *fakeBackend) Examine(ctx context.Context, found func(backend.Check)) error {
	found(backend.Check{Section: "GPU 0", Name: "Allocation", Summary: "Its memory works.", Detail: "It took 1 GiB.", Verdict: "reserve: keep it"})
	found(backend.Check{
		Section: "GPU 0", Name: "Kernels", Failed: true, Summary: "It calculates wrongly.", Advice: "Use less.", Detail: "They differ.", Verdict: "pack: try vulkan",
		Action: backend.Action{Button: "Use low-RAM mode", Setting: "engine.low_ram", Value: "on"},
	})
	return b.ending(ctx)
}

func TestTheDoctorLeadsWithWhatIsWrong(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Doctor")
		h.click("Run the checks")
		h.wantShown("What is wrong It calculates wrongly. Use less. Use low-RAM mode What works Its memory works.")
		h.wantAbsent("They differ.")
		h.click("Details")
		h.wantShown("GPU 0, Kernels: They differ.")
		h.click("Stop")
		h.wantShown("Not every check has run.")
		h.click("Run again")
		h.end(nil)
		h.wantShown("Shale found 1 problem")
		h.wantAbsent("pack")
		h.click("Use low-RAM mode")
		if got := h.backend.Settings().Get("engine.low_ram"); got != "on" {
			t.Errorf("got low-RAM mode %q after the click, want on", got)
		}
		h.click("Copy findings")
		h.wantClipboard("OK GPU 0, Allocation: It took 1 GiB.\nVERDICT reserve: keep it\nFAIL GPU 0, Kernels: They differ.\nVERDICT pack: try vulkan\n")
	})
}

func TestAReportIsSavedOrSaysWhyNot(t *testing.T) {
	err := fault.New(fault.TooLarge, "The disk is full.").Fix("Make room.")
	withWindow(t, Options{Report: func(context.Context) (string, error) { return "/downloads/report.zip", err }}, func(h *harness) {
		h.click("Doctor")
		h.click("Save a report")
		h.wantShown("The disk is full. Make room.")
		h.wantAbsent("Open its folder")
		err = nil
		h.click("Save a report")
		h.wantShown("Open its folder Saved as /downloads/report.zip")
	})
}
