package gui

import (
	"context"
	"net/url"
	"slices"
	"testing"
	"time"

	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/gui/backend"
	"shale/installer"
	"shale/installer/download"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

func noCard(*fakeBackend) {}

func twoCards(b *fakeBackend) {
	broken := fakeCard(3, "GeForce GT 710", 2)
	broken.Usable, broken.Problem = false, "It has no Vulkan driver. Install one."
	b.cards = []backend.Card{fakeCard(1, "Radeon AI PRO R9700", 32), fakeCard(2, "Radeon RX 9070 XT", 16), broken}
	b.ramBytes = 96 * units.GiB
	b.addFlagship(66, 76, 86)
}

func littleRAM(b *fakeBackend) {
	b.cards, b.ramBytes = []backend.Card{fakeCard(1, "Radeon RX 6800M", 12)}, 32*units.GiB
	b.addFlagship(66, 76, 86)
}

func downloading(h *harness, transfer download.Transfer) {
	transfer.Name = "starter"
	h.backend.locked(func() {
		step := download.Step{Name: "Downloading starter", DoneBytes: 1 << 29, TotalBytes: 1 << 31}
		h.backend.jobs = []installer.JobStatus{{ID: 1, Ref: h.backend.draft.Model, Step: step, Transfer: transfer}}
	})
	h.setStats(engine.Stats{State: engine.Loading, Progress: engine.Progress{Step: "Downloading starter", DoneBytes: 1 << 29, TotalBytes: 1 << 31}})
}

func TestThreeClicksFromFirstLaunchToAQuestion(t *testing.T) {
	withPC(t, Options{}, noCard, func(h *harness) {
		h.window.Resize(h.root.MinSize())
		h.wantShown("No usable card was found", "Small One Recommended 1.5 GiB · Apache-2.0 Fits")
		h.click("Continue")
		h.wantShown("This model reads only text.", "Where Small One goes", "Download: 1.5 GiB")
		h.click("Download 1.5 GiB and start")
		h.backend.locked(func() { h.backend.stats = engine.Stats{State: engine.Ready, Model: engine.Info{ID: starterID}} })
		h.end(nil)
		h.click("Explain*")
		h.wantCalls("install starter")
		h.wantRequests("user:Why is the sky blue? Answer in three sentences.")
	})
}

func TestEveryChoiceReachesTheInstall(t *testing.T) {
	withPC(t, Options{}, twoCards, func(h *harness) {
		h.wantShown("GeForce GT 710 cannot be used It has no Vulkan driver.", "Large Recommended 86.0 GiB · quality 82 of 100")
		h.click("Radeon AI PRO R9700*")
		h.click("Radeon RX 9070 XT*")
		h.wantShown("the model runs on the processor")
		h.click("Radeon RX 9070 XT*")
		h.click("Radeon AI PRO R9700*")
		h.click("Smallest*")
		h.click("Continue")
		h.window.Resize(fyne.NewSize(900, 1400))
		for _, jargon := range []string{"KV", "N-gram", "layers", "xpert", "raft", "mage"} {
			h.wantAbsent(jargon)
		}
		h.click("Details")
		h.wantShown("Radeon RX 9070 XT layers 1–", "–48", "Pictures 1.0 GiB", "Disk", "N-gram table 27.0 GiB", "Download 67.0 GiB and start")
		h.click("No")
		h.wantAbsent("Pictures 1.0 GiB")
		h.click("128K")
		h.wantShown("It keeps 131,072 tokens")
		h.click("Back")
		h.click("Continue")
		h.click("Download 66.0 GiB and start")
		h.backend.locked(func() {
			got := h.backend.draft
			if e := got.Engine; got.Model != "large-66" || e.Vision != options.VisionOff || e.ContextTokens != 128<<10 || e.CPUOnly ||
				!slices.Equal(e.Cards, []string{"0000:02:00.0", "0000:01:00.0"}) {
				t.Errorf("got %+v, want the choices that were clicked", got)
			}
		})
	})
}

func TestLowRAMAndTooLargeAreSaid(t *testing.T) {
	withPC(t, Options{}, littleRAM, func(h *harness) {
		h.click("Large*")
		h.wantShown("Large 66.0 GiB · quality 80 of 100 · reads pictures · Community Tight fit")
	})
	withPC(t, Options{}, func(b *fakeBackend) { b.ramBytes = 4 * units.GiB; b.addFlagship(66) }, func(h *harness) {
		h.click("Large*")
		h.click("Continue")
		h.wantShown("Too large", h.setup.plan.Problem, "Choose a smaller size")
		h.click("Download 67.0 GiB and start")
		h.wantCalls()
		h.backend.ramBytes = 64 * units.GiB
		h.click("Try again")
		h.click("Download 67.0 GiB and start")
		h.wantCalls("install large-66")
	})
}

func TestADownloadIsPausedCancelledAndRepeated(t *testing.T) {
	withPC(t, Options{}, noCard, func(h *harness) {
		h.press(fyne.KeyReturn)
		h.press(fyne.KeyReturn)
		downloading(h, download.Transfer{BytesPerSecond: 20 << 20, Left: 75 * time.Minute})
		h.wantShown("Downloading starter 25%", "512 MiB of 2.0 GiB", "20 MiB/s · 1 h 15 min left")
		downloading(h, download.Transfer{Waiting: "the server's rate limit", RetryIn: 200 * time.Second})
		h.wantShown("Waiting for the server's rate limit · next try in 3m20s")
		h.click("Pause")
		h.wantShown("Paused")
		h.click("Resume")
		h.wantAbsent("Paused")
		downloading(h, download.Transfer{Paused: true, Err: fault.New(fault.TooLarge, "The disk is full.").Fix("Make room.")})
		h.wantShown("The disk is full. Make room.")
		h.click("Resume")
		h.wantAbsent("The disk is full.")
		h.click("Cancel")
		h.backend.locked(func() { h.backend.jobs = nil })
		h.end(context.Canceled)

		h.click("Download 1.5 GiB and start")
		downloading(h, download.Transfer{})
		h.backend.locked(func() { h.backend.jobs = nil })
		h.setStats(engine.Stats{State: engine.Loading, Progress: engine.Progress{Step: "Testing the cards"}})
		h.wantShown("Downloading starter Testing the cards")
		h.end(fault.New(fault.Runtime, "The card computes wrongly.").Fix("Update its driver."))
		h.wantShown("The card computes wrongly. Update its driver.", "Change the choices")
		h.click("Try again")
		h.wantAbsent("computes wrongly")
		h.wantCalls("install starter", "cancel job 1", "install starter", "install starter")
	})
}

func TestOtherSourcesLeadToAPlanOrSayWhyNot(t *testing.T) {
	withPC(t, Options{}, func(b *fakeBackend) { b.strata = []string{"strata-a.json"} }, func(h *harness) {
		h.window.Canvas().Focus(h.setup.sources.finder.words)
		h.say(` "owner/typo" `)
		h.wantShown("There is no model owner/typo. Check the spelling.")
		h.click("Choose another model")

		h.setup.sources.importStrata("notes.json")
		h.settle()
		h.wantShown("That is not a Strata config. Choose another.")
		h.click("Import")
		h.wantShown("The port was not taken over.", "Where Other goes")

		h.click("Leave setup")
		h.Hide()
		h.Show()
		h.click("Set up")
		h.wantShown("Choose cards and a model")
		h.wantCalls()
	})
}

// browser is an app that notes the addresses that it is asked to open.
type browser struct {
	fyne.App
	opened []string
}

func (b *browser) OpenURL(address *url.URL) error {
	b.opened = append(b.opened, address.String())
	return nil
}

func TestWhatThePCLacksIsMendedBeforeTheDownload(t *testing.T) {
	const address = "https://maker.invalid/runtime.exe"
	noRuntime := fault.New(fault.Runtime, "Models need a runtime.").Link("Get the runtime", address).Fix("Run it.")
	withPC(t, Options{}, func(b *fakeBackend) { b.lack = noRuntime }, func(h *harness) {
		app := &browser{App: fyne.CurrentApp()}
		fyne.SetCurrentApp(app)
		defer fyne.SetCurrentApp(app.App)
		h.wantShown("Get the runtime")
		h.click("Continue")
		h.wantShown("Models need a runtime. Run it.")
		h.click("Download 1.5 GiB and start")
		h.click("Get the runtime")
		if !slices.Equal(app.opened, []string{address}) {
			t.Errorf("the browser got %q", app.opened)
		}

		h.backend.locked(func() { h.backend.lack = fault.New(fault.TooLarge, "The disk is too small.").Fix("Make room.") })
		h.click("Check again")
		h.wantShown("The disk is too small. Make room.", "Another drive…")
		h.wantAbsent("Get the runtime")
		h.click("Download 1.5 GiB and start")
		h.wantCalls()

		folder := t.TempDir()
		h.backend.locked(func() { h.backend.lack = nil })
		h.setup.downloadTo(folder)
		h.settle()
		h.click("Download 1.5 GiB and start")
		h.wantCalls("install starter")
		h.backend.locked(func() {
			if got := h.backend.draft.Downloads.Folder; got != folder {
				t.Errorf("the download goes to %q, want %s", got, folder)
			}
		})
	})
}
