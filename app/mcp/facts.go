package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"shale/app/watch"
	"shale/installer"
	"shale/installer/agents"
	"shale/internal/fault"
	"shale/internal/textfile"
	"shale/internal/units"
)

type statusResult struct {
	Summary string         `json:"summary"`
	Shale   agents.Server  `json:"shale"`
	Install *installResult `json:"install,omitempty"`
}

func (t *tools) status(ctx context.Context, _ struct{}, _ notify) (r statusResult, err error) {
	if r.Shale, err = t.backend.Find(ctx); err != nil {
		return r, err
	}
	if s := t.latestSetup(); s != nil {
		r.Install = new(s.result())
	}
	r.Summary, r.Shale.Warnings = "Shale is not running.", nil
	if r.Shale.Running {
		var now Status
		now, err = t.backend.Status(ctx)
		r.Summary = now.Text
	}
	return r, err
}

type modelsResult struct {
	Summary string            `json:"summary"`
	Chosen  string            `json:"chosen,omitempty"`
	Models  []installer.Offer `json:"models"`
}

func (t *tools) models(ctx context.Context, _ struct{}, _ notify) (r modelsResult, err error) {
	r.Models, r.Chosen, err = t.backend.Models(ctx)
	var installed []string
	for _, m := range r.Models {
		if m.Installed {
			installed = append(installed, m.ID)
		}
		if m.Recommended {
			r.Summary = fmt.Sprintf("Recommended for this PC: %s. ", m.ID)
		}
	}
	r.Summary += fmt.Sprintf("Installed: %s.", cmp.Or(strings.Join(installed, ", "), "none"))
	return r, err
}

// within gives an argument its default, or refuses it.
func within(name string, given *int, least, usual, most int) (int, error) {
	switch {
	case given == nil:
		return usual, nil
	case *given < least || *given > most:
		return 0, fault.New(fault.Invalid, "%s cannot be %d.", name, *given).Fix("Give a number from %d to %d.", least, most)
	}
	return *given, nil
}

type logsArguments struct {
	Lines *int `json:"lines,omitempty" jsonschema:"how many, from 1 to 500; 50 if left out"`
}

type logsResult struct {
	Summary string   `json:"summary"`
	Lines   []string `json:"lines"`
}

func (t *tools) logs(_ context.Context, in logsArguments, _ notify) (logsResult, error) {
	count, err := within("lines", in.Lines, 1, 50, 500)
	if err != nil {
		return logsResult{}, err
	}
	folder, text := filepath.Join(t.home, watch.LogFolder), ""
	for _, name := range []string{"shale.1.log", "shale.log"} {
		data, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return logsResult{}, err
		}
		text += textfile.Decode(data)
	}
	lines := lastLines(text, count)
	if len(lines) == 0 {
		return logsResult{"There is no log yet.", []string{}}, nil
	}
	return logsResult{fmt.Sprintf("The last %s of the log in %s.", units.Counted(len(lines), "line"), folder), lines}, nil
}

func lastLines(text string, count int) []string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(0, len(lines)-count):]
}

type benchmarkArguments struct {
	MaxTokens *int `json:"max_tokens,omitempty" jsonschema:"the length of the reply, from 16 to 512; 128 if left out"`
}

type timings struct {
	PromptTokens    int     `json:"prompt_n"`
	PromptPerSecond float64 `json:"prompt_per_second"`
	ReplyTokens     int     `json:"predicted_n"`
	ReplyPerSecond  float64 `json:"predicted_per_second"`
}

type benchmarkResult struct {
	Summary string  `json:"summary"`
	Model   string  `json:"model"`
	Timings timings `json:"timings"`
}

func (t *tools) benchmark(ctx context.Context, in benchmarkArguments, _ notify) (r benchmarkResult, err error) {
	tokens, err := within("max_tokens", in.MaxTokens, 16, 128, 512)
	if err != nil {
		return r, err
	}
	server, err := t.backend.Find(ctx)
	if err != nil {
		return r, err
	}
	// The random beginning keeps the prompt cache out of the measurement.
	prompt := rand.Text() + ". " + strings.Repeat("Shale is a rock that forms from mud, in thin layers, on the floors of lakes and seas. ", 8) +
		"Write a long essay on how it forms."
	body, err := server.Post(ctx, "/v1/chat/completions",
		fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}], "max_tokens": %d, "temperature": 0}`, prompt, tokens))
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	r.Summary = fmt.Sprintf("%s read %d tokens at %.1f a second, and wrote %d at %.1f a second. "+
		"This is one request, which others may have slowed, and long prompts are read faster; `shale bench` measures with more care.",
		r.Model, r.Timings.PromptTokens, r.Timings.PromptPerSecond, r.Timings.ReplyTokens, r.Timings.ReplyPerSecond)
	return r, err
}

type connectArguments struct {
	App   string `json:"app,omitempty" jsonschema:"claude, codex, opencode or qwen; all if left out; other for what to type into any other app"`
	Write bool   `json:"write,omitempty" jsonschema:"put the settings into the app's own file, which makes it use Shale from its next start; ask the user first"`
	Undo  bool   `json:"undo,omitempty" jsonschema:"take what write has changed out of the app's file"`
	Check bool   `json:"check,omitempty" jsonschema:"try a prompt and a tool call in the app's dialect"`
}

type connectResult struct {
	Summary string `json:"summary"`
	agents.Connection
}

func (t *tools) connect(ctx context.Context, in connectArguments, _ notify) (r connectResult, err error) {
	if r.Connection, err = t.backend.Connect(ctx, agents.Request{Agent: in.App, Write: in.Write, Undo: in.Undo, Check: in.Check, HideKey: true}); err != nil {
		return r, err
	}
	r.Summary = fmt.Sprintf("The API is at %s/v1.", r.Server.URL)
	if in.Write || in.Undo {
		r.Summary += " " + r.Agents[0].Outcome.Summary
	}
	if in.Check {
		r.Summary += map[bool]string{true: " The check passed.", false: " The check failed."}[r.Passed()]
	}
	return r, nil
}
