package chat

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"shale/engine/chat/internal/pyjinja"
	"shale/engine/jsontree"
	"shale/internal/units"
)

const maxSourceBytes = 256 * units.KiB

// script is a Jinja template, which a renderer runs.
type script struct {
	source   string
	bos, eos string
}

func newScript(source string, v Vocabulary) (*script, error) {
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("it is larger than %s", units.Bytes(maxSourceBytes))
	}
	if !strings.Contains(source, "preserve_thinking") {
		// Qwen's older templates drop past thinking once the user speaks again, which changes the prompt far from its end.
		const recentTurn = "loop.index0 > ns.last_query_index"
		source = strings.ReplaceAll(source, "if "+recentTurn, "if preserve_thinking or "+recentTurn)
	}
	return &script{source: source, bos: v.BOS, eos: v.EOS}, nil
}

// run renders a conversation, given as the names that the template reads. Their texts may hold the seam.
func (s *script) run(ctx context.Context, names *jsontree.Value, seam string) (string, error) {
	for _, name := range []string{"tools", "documents"} {
		if names.Get(name) == nil {
			names.Set(name, &jsontree.Value{Kind: jsontree.Null, Text: "null"})
		}
	}
	names.Set("add_generation_prompt", boolValue(true))
	names.Set("bos_token", textValue(s.bos))
	names.Set("eos_token", textValue(s.eos))

	job := renderJob{Source: s.source, Names: names, Seam: seam}
	job.InputBytes = len(s.source) + weigh(job.Names)
	result, err := runRenderJob(ctx, job)
	switch {
	case err != nil:
		return "", err
	case result.Refused:
		return "", pyjinja.Refusal(result.Failure)
	case result.Failure != "":
		return "", errors.New(result.Failure)
	}
	return result.Text, nil
}

// weigh returns about the bytes of a value with all that it holds.
func weigh(v *jsontree.Value) int {
	const valueBytes = 32
	bytes := valueBytes + len(v.Text)
	for _, key := range v.Keys {
		bytes += len(key)
	}
	for _, item := range v.Items {
		bytes += weigh(item)
	}
	return bytes
}
