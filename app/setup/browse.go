package setup

import (
	"context"
	"slices"

	"shale/installer"
	"shale/installer/hub"
	"shale/installer/settings"
)

// SearchHub lists the repositories of GGUF models on Hugging Face whose names have some words.
func (s *Setup) SearchHub(ctx context.Context, words string) ([]hub.Hit, error) {
	return s.library.Store().Search(ctx, words)
}

// Sizes judges every quantisation in the repository that draft.Model names, the smallest first. It reads the header of
// one, and scales that for the others.
func (s *Setup) Sizes(ctx context.Context, draft settings.Settings) (offers []installer.Offer, err error) {
	sizes, err := s.library.Store().Sizes(ctx, draft.Model)
	if err != nil || len(sizes) == 0 {
		return nil, err
	}
	pc := s.Survey(ctx)
	sample := sizes[len(sizes)/2]
	if i := slices.IndexFunc(sizes, func(d installer.Details) bool { return d.ID == draft.Model }); i >= 0 {
		sample = sizes[i]
	}
	measured := s.sizeWithHub(ctx, sample, s.settings.Over(draft.For(sample.ID)))
	for _, d := range sizes {
		own := s.settings.Over(draft.For(d.ID))
		model := s.size(d, own)
		switch {
		case d.ID == sample.ID:
			model = measured
		case model.basis == installer.BySize && measured.basis != installer.BySize && measured.err == nil:
			model = sized{footprint: measured.footprint.Resized(float64(d.Bytes) / float64(max(sample.Bytes, 1))), basis: installer.ByOutline}
		}
		offer, _ := s.offer(d, model, own, pc)
		offers = append(offers, offer)
	}
	return offers, ctx.Err()
}
