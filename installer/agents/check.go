package agents

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"shale/internal/fault"
)

// Step is one part of a check.
type Step struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"` // what the model said, or the cause and remedy of the failure
}

// Check tries a prompt, a tool call and the tool's result in the agent's dialect. It ends at the first step that fails.
func (a Agent) Check(ctx context.Context, s Server) (steps []Step) {
	t := &trial{dialect: a.dialect, server: s}
	for _, step := range []struct {
		name string
		try  func(context.Context) (string, error)
	}{{"Prompt", t.prompt}, {"Tool call", t.call}, {"Tool result", t.answer}} {
		detail, err := step.try(ctx)
		if err != nil {
			return append(steps, Step{Name: step.name, Detail: err.Error()})
		}
		steps = append(steps, Step{step.name, true, detail})
	}
	return steps
}

// trial is a check under way.
type trial struct {
	dialect
	server  Server
	history []string
}

const tooWeak = "The API works, but this model is too weak to drive an agent. Choose a larger one."

func (t *trial) ask(ctx context.Context, tools string, messages ...string) (reply, error) {
	body, err := t.server.Post(ctx, t.route, fmt.Sprintf(t.request, quote(t.server.model()), strings.Join(messages, ", "), tools))
	if err != nil {
		return reply{}, err
	}
	r, err := t.read(body)
	if err != nil {
		return r, fault.New(fault.Network, "Shale's answer cannot be read: %w.", err).Fix("It may be of another version: restart it.")
	}
	r.text = strings.TrimSpace(r.text)
	return r, nil
}

func userSays(text string) string { return `{"role": "user", "content": ` + quote(text) + `}` }

func (t *trial) prompt(ctx context.Context) (string, error) {
	r, err := t.ask(ctx, "", userSays("What is the capital of France? Answer in one word."))
	if err == nil && r.text == "" {
		err = fault.New(fault.Unsupported, "The model gave no answer.").Fix("Try it in the chat, or choose another model.")
	}
	return fmt.Sprintf("The model said %.80q.", r.text), err
}

func (t *trial) call(ctx context.Context) (string, error) {
	t.history = []string{userSays("What is the temperature in Paris now?")}
	r, err := t.ask(ctx, t.tool, t.history...)
	if err != nil {
		return "", err
	}
	if len(r.calls) == 0 {
		return "", fault.New(fault.Unsupported, "The model did not call the tool, but said %.80q.", r.text).Fix(tooWeak)
	}
	for _, item := range r.history {
		t.history = append(t.history, string(item))
	}
	for _, c := range r.calls {
		var arguments struct{ City string }
		if json.Unmarshal([]byte(c.arguments), &arguments) != nil || c.name != toolName || !strings.Contains(strings.ToLower(arguments.City), "paris") {
			return "", fault.New(fault.Unsupported, "Asked about Paris, the model called %.40q with %.80q.", c.name, c.arguments).Fix(tooWeak)
		}
		t.history = append(t.history, fmt.Sprintf(t.result, quote(c.id), quote(`{"city": "Paris", "celsius": 17}`)))
	}
	return fmt.Sprintf("The model called %s for Paris.", toolName), nil
}

func (t *trial) answer(ctx context.Context) (string, error) {
	r, err := t.ask(ctx, t.tool, t.history...)
	if err == nil && !strings.Contains(r.text, "17") {
		err = fault.New(fault.Unsupported, "The tool gave 17 degrees, but the model said %.80q.", r.text).Fix(tooWeak)
	}
	return fmt.Sprintf("The model said %.80q.", r.text), err
}
