package gui

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"shale/engine/plan"
	"shale/gui/backend"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
)

// review is what the backend says of a draft.
type review struct {
	planned string // the id of the draft's model, which may have been named in another way
	offers  []installer.Offer
	sizes   family // of the repository on Hugging Face that the model is from, if it was named so
	plan    plan.Plan
	planErr error
	lack    error // what the PC lacks for the download, or for any model
	drive   drive
}

// reviewDraft blocks. It takes the sizes of the review before, whose repository the draft may still be from.
func reviewDraft(ctx context.Context, service backend.Setup, draft settings.Settings, sizes family) review {
	r := review{planned: draft.Model, offers: service.Offers(ctx, draft)}
	folder, free, err := service.DownloadRoom()
	r.drive = drive{folder: folder, freeBytes: free, known: err == nil}
	repository := ""
	if i := slices.IndexFunc(sizes, isModel(draft.Model)); i >= 0 {
		repository = sizes[i].Family
	}
	if i := slices.IndexFunc(r.offers, isModel(draft.Model)); i < 0 || r.offers[i].Basis == installer.BySize {
		repository = cmp.Or(repository, draft.Model)
		r.inspect(ctx, service, draft)
		draft = draft.For(r.planned)
	}
	if repository != "" && !errors.Is(r.planErr, fault.Network) {
		r.sizes, _ = service.Sizes(ctx, draft.For(repository)) // a file has none
	}
	if r.planErr == nil {
		r.place(ctx, service, draft)
	}
	return r
}

// inspect judges a model that the offers lack, or know only by its size.
func (r *review) inspect(ctx context.Context, service backend.Setup, draft settings.Settings) {
	offer, err := service.Inspect(ctx, draft)
	if err != nil {
		r.planErr = err
		return
	}
	r.planned = offer.ID
	if i := slices.IndexFunc(r.offers, isModel(offer.ID)); i < 0 {
		r.offers = append(r.offers, offer)
	} else if r.offers[i].Basis == installer.BySize {
		r.offers[i] = offer
	}
}

func (r *review) place(ctx context.Context, service backend.Setup, draft settings.Settings) {
	r.plan, r.planErr = service.Plan(ctx, draft)
	if r.plan.Verdict == plan.TooLarge {
		r.planErr = fault.New(fault.TooLarge, "%s", r.plan.Problem).Fix("Choose a smaller size or a shorter context, or close other programs.")
		if r.offers[slices.IndexFunc(r.offers, isModel(r.planned))].Basis == installer.BySize {
			r.planErr = nil // a guess is no ground to refuse
		}
	}
	if r.planErr == nil {
		r.lack = service.CheckInstall(ctx, draft)
	}
}
