package chat

import (
	"context"
	"errors"
	"fmt"

	"github.com/ardanlabs/jinja"

	"shale/engine/jsontree"
	"shale/internal/units"
)

const maxSourceBytes = 256 * units.KiB

// script is a Jinja template, which a renderer runs.
type script struct {
	source   string
	bos, eos string
}

// refusal is the message of a template's own raise_exception.
type refusal string

func (r refusal) Error() string { return string(r) }

func newScript(source string, v Vocabulary) (*script, error) {
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("it is larger than %s", units.Bytes(maxSourceBytes))
	}
	return &script{source: source, bos: v.BOS, eos: v.EOS}, nil
}

// run renders a conversation, given as the names that the template reads. Their texts may hold the seam.
func (s *script) run(ctx context.Context, given map[string]jinja.Value, seam string) (string, error) {
	names := jinja.NewDict()
	names.AsDict().Set("tools", jinja.None())
	names.AsDict().Set("documents", jinja.None())
	for name, value := range given {
		names.AsDict().Set(name, value)
	}
	names.AsDict().Set("add_generation_prompt", jinja.NewBool(true))
	names.AsDict().Set("bos_token", jinja.NewString(s.bos))
	names.AsDict().Set("eos_token", jinja.NewString(s.eos))

	job := renderJob{Source: s.source, Names: fromJinja(names), Seam: seam}
	job.InputBytes = len(s.source) + weigh(job.Names)
	result, err := runRenderJob(ctx, job)
	switch {
	case err != nil:
		return "", err
	case result.Refused:
		return "", refusal(result.Failure)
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
