// Package apitest has backends for tests of the API and its clients: a real engine, whose tokens a test may script, and
// a fake one for faults and clocks that no real one can give.
package apitest

import (
	"cmp"
	"context"
	"strings"
	"time"

	"shale/app/models"
	"shale/engine"
	"shale/engine/chat"
)

// ModelID is the name under which both backends answer.
const ModelID = "maker/tiny"

// Generator stands for the engine's Generate.
type Generator func(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error)

// Fake replies as its generator does, and stays in one state.
type Fake struct {
	*Real // nil: a fake loads and counts nothing

	Generator Generator
	State     engine.Stats
	Cache     *engine.Prompts // may be nil
}

// Loaded returns a fake with a model and a context of 8,192 tokens.
func Loaded(g Generator) Fake {
	return Fake{Generator: g, State: engine.Stats{State: engine.Ready, Model: engine.Info{ID: ModelID, ContextTokens: 8192}}}
}

// Generate calls the generator.
func (f Fake) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	return f.Generator(ctx, r, emit)
}

// Prompts is the cache, or one that nobody else knows.
func (f Fake) Prompts() *engine.Prompts { return cmp.Or(f.Cache, engine.NewPrompts("", 0, 0)) }

// Stats returns the state.
func (f Fake) Stats() engine.Stats { return f.State }

// Default is the state's model.
func (f Fake) Default() models.Installed {
	m := f.State.Model
	return models.Installed{
		Ref: models.Ref{ID: m.ID, Name: m.ID}, ContextTokens: m.ContextTokens, TakesPictures: f.State.TakesPictures(), Loaded: f.State.Loaded(), Default: true,
	}
}

// Answering is the state's model, whatever the name.
func (f Fake) Answering(string) string { return f.State.Model.ID }

// List has the state's model, if it has one.
func (f Fake) List() []models.Installed {
	if f.State.Model.ID == "" {
		return nil
	}
	return []models.Installed{f.Default()}
}

// Describe knows the state's model.
func (f Fake) Describe(name string) (models.Installed, bool) {
	return f.Default(), name == f.State.Model.ID
}

// Reply returns a generator that gives the result's thinking, its answer a letter at a time, and its calls. The prompt
// has 30 tokens, 10 of them cached, and the reply 5.
func Reply(result engine.Result) Generator {
	return func(_ context.Context, _ engine.Request, emit func(engine.Event)) (engine.Result, error) {
		result := result
		result.Usage = engine.Usage{
			Model: ModelID, PromptTokens: 30, CachedTokens: 10, PrefilledTokens: 30, ReplyTokens: 5, ThinkingTokens: 2,
			PrefillTime: time.Second / 2, ReplyTime: 2 * time.Second,
		}
		step := func(e engine.Event) {
			e.Usage = result.Usage
			emit(e)
		}
		emit(engine.Event{Kind: engine.Accepted, Usage: engine.Usage{Model: ModelID, PromptTokens: 30}})
		step(engine.Event{Kind: engine.Prefilling})
		if result.Thinking != "" {
			step(engine.Event{Kind: engine.Thinking, Text: result.Thinking})
		}
		for _, l := range result.Logprobs {
			step(engine.Event{Kind: engine.Scored, Logprob: &l})
		}
		for letter := range strings.SplitSeq(result.Answer, "") {
			step(engine.Event{Kind: engine.Answer, Text: letter})
		}
		for i, call := range result.Calls {
			step(engine.Event{Kind: engine.CallBegun, Index: i, Call: chat.Call{ID: call.ID, Name: call.Name}})
			step(engine.Event{Kind: engine.CallArguments, Index: i, Text: call.Arguments[:1]})
			step(engine.Event{Kind: engine.CallArguments, Index: i, Text: call.Arguments[1:]})
			step(engine.Event{Kind: engine.CallEnded, Index: i, Call: call})
		}
		return result, nil
	}
}
