package gui

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine/plan"
	"shale/gui/look"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// proposal is the second screen.
func (s *setup) proposal() []fyne.CanvasObject {
	offer, known := s.chosen()
	if s.surveying || s.reviewing && s.planned != s.draft.Model {
		return []fyne.CanvasObject{waiting("Reading what the model needs…")}
	}
	again := look.NewButton(look.Outlined, "Try again", theme.ViewRefreshIcon(), s.recheck)
	other := look.NewButton(look.Outlined, "Choose another model", nil, s.retreat)
	parts := []fyne.CanvasObject{failure(s.planErr, other, again), s.lackCard(), warnings(s.notes)}
	if len(s.sizes) > 1 {
		parts = append(parts, section("Size", "A larger one answers better, and more slowly.", s.sizeChoice(s.sizes)))
	}
	if known {
		parts = append(parts, listCard(append(s.forecast(offer), s.pictureQuestion(offer), s.contextQuestion(offer))...))
	}
	return append(parts, s.picture())
}

// lackCard keeps a download that would fail from being started.
func (s *setup) lackCard() *look.Box {
	again := look.NewButton(look.Outlined, "Check again", theme.ViewRefreshIcon(), s.recheck)
	if !errors.Is(s.lack, fault.TooLarge) {
		return failure(s.lack, again)
	}
	return failure(s.lack, s.driveButton(look.Primary), again)
}

// downloadTo stores the folder at once, since the free space is that of the stored one.
func (s *setup) downloadTo(folder string) {
	service := s.window.backend
	s.ask(func(context.Context) func() {
		err := service.SetSetting("downloads.folder", folder)
		stored := service.Settings()
		return func() {
			if err != nil {
				s.lack = err
				s.rebuild()
				return
			}
			s.alter(func(to *settings.Settings) {
				to.Downloads.Folder, to.ModelFolders = stored.Downloads.Folder, stored.ModelFolders
			})
		}
	})
}

func fitOf(verdict plan.Verdict) installer.Fit {
	switch verdict {
	case plan.FitsLowRAM:
		return installer.FitsLowRAM
	case plan.TooLarge:
		return installer.TooLarge
	}
	return installer.Fits
}

func question(title, hint string, answer fyne.CanvasObject) *look.Box {
	return look.Row(16, look.Grow(titled(title, hint)), answer).Pad(16, 10)
}

func (s *setup) wantsPictures() bool { return s.draft.Engine.Vision != options.VisionOff }

func (s *setup) pictureQuestion(offer installer.Offer) *look.Box {
	if !offer.Images {
		return question("Pictures", "This model reads only text.", look.NewButton(look.Quiet, "Choose another", nil, s.retreat))
	}
	hint := "Let it read screenshots and photos."
	if offer.EncoderBytes > 0 {
		hint += " That adds " + units.Bytes(offer.EncoderBytes) + " to the download."
	}
	answer := look.NewSegments([]string{"Yes", "No"}, func(i int) {
		s.alter(func(to *settings.Settings) { to.Engine.Vision = []options.Vision{"", options.VisionOff}[i] })
	})
	if answer.Choose(1); s.wantsPictures() {
		answer.Choose(0)
	}
	return question("Pictures", hint, answer.Box)
}

// contextQuestion is here because the context is the first thing to lower when a model is too large.
func (s *setup) contextQuestion(offer installer.Offer) *look.Box {
	sizes, captions := contextChoices(offer.TrainedTokens), []string{"Auto"}
	for _, size := range sizes[1:] {
		captions = append(captions, fmt.Sprintf("%dK", size>>10))
	}
	answer := look.NewSegments(captions, func(i int) {
		s.alter(func(to *settings.Settings) { to.Engine.ContextTokens = sizes[i] })
	})
	if i := slices.Index(sizes, s.draft.Engine.ContextTokens); i >= 0 {
		answer.Choose(i)
	}
	hint := "How much of a chat the model keeps in mind."
	if s.plan.ContextTokens > 0 && offer.Basis != installer.BySize {
		hint = "It keeps " + tokens(s.plan.ContextTokens) + " of a chat in mind."
	}
	return question("Context", hint, answer.Box)
}

// contextChoices begin with 0 for Shale's choice, and end at what the model was made for, which is 0 if unknown.
func contextChoices(trainedTokens int) []int {
	sizes := []int{0}
	for _, size := range []int{8 << 10, 32 << 10, 128 << 10, 256 << 10} {
		if size = min(size, trainedTokens); size >= 1<<10 && !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// downloadBytes leaves out the runtime, which may have to be fetched too.
func (s *setup) downloadBytes() int64 {
	offer, _ := s.chosen()
	if s.wantsPictures() {
		return offer.MissingBytes + offer.EncoderBytes
	}
	return offer.MissingBytes
}

func (s *setup) cost() string {
	if offer, _ := s.chosen(); s.downloadBytes() == 0 && offer.Installed {
		return "on this computer"
	} else if s.downloadBytes() > 0 && s.step == choosing {
		return units.Bytes(s.downloadBytes()) + " to download"
	}
	return ""
}

func (s *setup) startCaption() (string, fyne.Resource) {
	if bytes := s.downloadBytes(); bytes > 0 {
		return "Download " + units.Bytes(bytes) + " and start", theme.DownloadIcon()
	}
	return "Start", nil
}
