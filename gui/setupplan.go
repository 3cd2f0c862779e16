package gui

import (
	"context"
	"errors"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine/plan"
	"shale/gui/look"
	"shale/gui/prose"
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
	if known {
		parts = append(parts, listCard(s.imageQuestion(offer), s.contextQuestion()))
	}
	if s.plan.Verdict == "" {
		return parts
	}
	var reasons []fyne.CanvasObject
	for _, reason := range s.plan.Reasons {
		reasons = append(reasons, look.Row(8, atTop(look.NewIcon(theme.NavigateNextIcon(), look.Muted, 14)),
			look.Grow(prose.NewPlain(reason.Text, detailStyle()))).Stretch())
	}
	return append(parts, s.picture(), section("Why", "", reasons...))
}

// lackCard keeps a download that would fail from being started.
func (s *setup) lackCard() *look.Box {
	again := look.NewButton(look.Outlined, "Check again", theme.ViewRefreshIcon(), s.recheck)
	if !errors.Is(s.lack, fault.TooLarge) {
		return failure(s.lack, again)
	}
	folder := look.NewButton(look.Primary, "Choose a folder", theme.FolderOpenIcon(), func() { s.window.pickFolder(s.downloadTo) })
	return failure(s.lack, folder, again)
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

// picture is hidden while there is no plan.
func (s *setup) picture() *look.Box {
	offer, _ := s.chosen()
	title := look.Row(8, look.NewLabel("Where "+nameOf(offer.Model)+" goes", look.Strong(look.SizeBody)), fitBadge(fitOf(s.plan.Verdict)))
	picture := look.Column(8, title.Pad(2, 0), placement(s.plan, s.cardName), warnings(s.plan.Notes))
	look.SetVisible(picture, s.plan.Verdict != "")
	return picture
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

func (s *setup) wantsImages() bool { return s.draft.Engine.Vision != options.VisionOff }

func (s *setup) imageQuestion(offer installer.Offer) *look.Box {
	const title = "Do you want images?"
	if !offer.Images {
		return question(title, "This model reads only text.", look.NewButton(look.Quiet, "Choose another", nil, s.retreat))
	}
	hint := "The model can then read screenshots and photos."
	if offer.EncoderBytes > 0 {
		hint += " That adds " + units.Bytes(offer.EncoderBytes) + " to the download."
	}
	answer := look.NewSegments([]string{"Yes", "No"}, func(i int) {
		s.alter(func(to *settings.Settings) { to.Engine.Vision = []options.Vision{"", options.VisionOff}[i] })
	})
	if answer.Choose(1); s.wantsImages() {
		answer.Choose(0)
	}
	return question(title, hint, answer.Box)
}

// contextQuestion is here because the context is the first thing to lower when a model is too large.
func (s *setup) contextQuestion() *look.Box {
	sizes := []int{0, 8 << 10, 32 << 10, 128 << 10, 256 << 10}
	answer := look.NewSegments([]string{"Auto", "8K", "32K", "128K", "256K"}, func(i int) {
		s.alter(func(to *settings.Settings) { to.Engine.ContextTokens = sizes[i] })
	})
	for i, size := range sizes {
		if size == s.draft.Engine.ContextTokens {
			answer.Choose(i)
		}
	}
	hint := ""
	if s.plan.ContextTokens > 0 {
		hint = "Up to " + tokens(s.plan.ContextTokens) + " a chat."
	}
	return question("Context", hint, answer.Box)
}

// downloadBytes leaves out the runtime, which may have to be fetched too.
func (s *setup) downloadBytes() int64 {
	offer, _ := s.chosen()
	if s.wantsImages() {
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
