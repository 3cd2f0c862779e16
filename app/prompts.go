package app

import (
	"context"
	"time"

	"shale/installer/settings"
)

const tidyEvery = time.Hour

// applyPromptBudgets gives the prompt cache the settings' budgets. Turning one off empties the cache.
func (s *service) applyPromptBudgets(now settings.Settings) error {
	return s.SetPromptBudgets(int64(now.PromptCache.RAMBytes), int64(now.PromptCache.DiskBytes))
}

// keepPromptsTidy lets prompt files expire, with or without a model, until ctx ends.
func (s *service) keepPromptsTidy(ctx context.Context) {
	for tick := time.Tick(tidyEvery); ; {
		s.TidyPrompts()
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
