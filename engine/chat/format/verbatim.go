package format

import (
	"context"

	"shale/engine/grammar"
)

// Verbatim plans a reply that is all answer, whatever tags it holds, and that has the given format.
func Verbatim(ctx context.Context, answer grammar.Format) (Plan, error) {
	plan := Plan{reading: &reading{family: Default(), verbatim: true}}
	if answer.Free() {
		return plan, nil
	}
	var err error
	plan.Grammar, err = jsonAnswer(grammar.NewCompiler(ctx), answer)
	return plan, err
}
