package setup

import (
	"context"
	"slices"
	"time"

	"shale/app/hardware"
	"shale/installer/runtime"
)

// surveyLife is how long one look at the cards serves the dialogs' many plans.
const surveyLife = 20 * time.Second

type cachedSurvey struct {
	pc         hardware.Survey
	runtimeDir string // the pack that was present
	at         time.Time
}

// Survey returns the PC as a new default model would find it, from a recent look.
func (s *Setup) Survey(ctx context.Context) hardware.Survey { return s.survey(ctx, surveyLife) }

// FreshSurvey is Survey from a new look.
func (s *Setup) FreshSurvey(ctx context.Context) hardware.Survey { return s.survey(ctx, 0) }

func (s *Setup) survey(ctx context.Context, age time.Duration) hardware.Survey {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	dir, _ := s.runtimes.Present() // a wrong SHALE_RUNTIME is reported by the load
	if time.Since(s.surveyed.at) < age && s.surveyed.runtimeDir == dir {
		return s.surveyed.pc
	}
	pc := s.surveyWith(ctx, dir)
	if dir != "" && !s.runtimes.IsFixed() && hidesCards(runtime.BackendOf(dir), s.settings.Settings().Pack, pc) {
		pc = s.surveyWith(ctx, "")
	}
	if ctx.Err() == nil {
		s.surveyed = cachedSurvey{pc: pc, runtimeDir: dir, at: time.Now()}
	}
	return pc
}

// hidesCards reports whether the pack in use says nothing of cards for which setup can get another. The CPU's pack does
// say something if the user did not ask for it: setup takes it when the cards have failed with every other.
func hidesCards(backend, wantedPack string, pc hardware.Survey) bool {
	if backend == "vulkan" || backend == "cpu" && wantedPack != "cpu" {
		return false
	}
	return slices.ContainsFunc(pc.Cards, func(c hardware.Card) bool {
		return !c.Usable && c.Driver != "" && (!c.Unified || len(pc.Machine().Cards) == 0)
	})
}

// surveyWith counts what the loaded models hold as free, since they make way for the next.
func (s *Setup) surveyWith(ctx context.Context, runtimeDir string) hardware.Survey {
	pc := s.FindCards(ctx, runtimeDir)
	for _, m := range s.pool.Stats().All() {
		if m.Loaded() {
			pc = pc.Without(m.Model)
		}
	}
	return pc
}
