package hardware

import (
	"context"
	"slices"
	"time"

	"shale/engine"
)

// A driver may be late at boot and after sleep.
const (
	driverLooks = 6
	driverPause = 5 * time.Second
)

// AwaitCards gives the wanted cards, or with none any card of the PC, some time to become usable. It returns what
// is still wrong, as the end of a sentence.
func AwaitCards(ctx context.Context, survey func() Survey, wanted []engine.Device) (problem string) {
	for look := 1; ; look++ {
		problem = missingCard(survey(), wanted)
		if ctx.Err() != nil {
			return ""
		}
		if problem == "" || look == driverLooks {
			return problem
		}
		select {
		case <-ctx.Done():
			return ""
		case <-time.After(driverPause):
		}
	}
}

func missingCard(pc Survey, wanted []engine.Device) string {
	for _, d := range wanted {
		if !slices.ContainsFunc(pc.Cards, func(c Card) bool { return c.Usable && c.Key == d.Key }) {
			return d.Name + " does not answer."
		}
	}
	// Discrete cards come first, and an integrated one is no stand-in for them.
	if len(wanted) == 0 && len(pc.Cards) > 0 && len(pc.Backends) > 0 &&
		!slices.ContainsFunc(pc.Cards, func(c Card) bool { return c.Usable && c.Unified == pc.Cards[0].Unified }) {
		return pc.Cards[0].Name + " does not answer."
	}
	return ""
}
