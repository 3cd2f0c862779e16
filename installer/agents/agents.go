// Package agents points coding agents at Shale: it knows their settings, writes them into the agents' own files, and
// tries Shale the way each of them would.
package agents

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"shale/internal/fault"
	"shale/internal/units"
)

// patienceMS lets a slow PC load a model and read a long prompt; left alone, the agents give up after about five minutes.
const patienceMS = 60 * 60 * 1000

// Agent is a program that can use Shale.
type Agent struct {
	ID   string // also its command
	Name string

	leastContext int // its own instructions and tools, with room to work
	dialect      dialect
	format       format
	path         func(home string) string
	settings     func(Server) []entry
}

// All lists the agents.
func All() []Agent {
	return []Agent{
		{"claude", "Claude Code", 65536, messages(), jsonc{}, claudePath, claudeSettings},
		{"codex", "Codex", 32768, responses(), tomlFile{}, codexPath, codexSettings},
		{"opencode", "OpenCode", 32768, completions(), jsonc{comments: true, lastCommas: true}, openCodePath, openCodeSettings},
		{"qwen", "Qwen Code", 65536, completions(), jsonc{comments: true}, qwenPath, qwenSettings},
	}
}

// Find takes an agent's id or its name, however that is spaced.
func Find(name string) (Agent, error) {
	plain := func(s string) string {
		return strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(s))
	}
	var ids []string
	for _, a := range All() {
		if plain(name) == a.ID || plain(name) == plain(a.Name) {
			return a, nil
		}
		ids = append(ids, a.ID)
	}
	return Agent{}, fault.New(fault.NotFound, "Shale has no settings for %.60q.", name).Fix("Name one of %s, or %s.", strings.Join(ids, ", "), OtherID)
}

// Setup is what an agent needs to use a server.
type Setup struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Path     string   `json:"path"`     // the agent's own file
	Text     string   `json:"settings"` // as they stand in that file
	Written  bool     `json:"written"`  // the file has them
	Undoable bool     `json:"undoable"` // Shale has changed the file, and can take that back
	Warnings []string `json:"warnings,omitempty"`
}

// Setup reads the agent's file, and changes nothing.
func (a Agent) Setup(s Server) Setup {
	setup := Setup{ID: a.ID, Name: a.Name, Text: a.Text(s)}
	f, err := a.read()
	if setup.Path = f.path; err == nil {
		var wanted []byte
		wanted, err = a.edited(f, s)
		setup.Written = err == nil && slices.Equal(wanted, f.data)
		_, setup.Undoable = readChange(f)
	}
	if err != nil {
		setup.Warnings = append(setup.Warnings, err.Error())
	}
	if a.NeedsMoreContext(s) {
		setup.Warnings = append(setup.Warnings, fmt.Sprintf(
			"A context of %s tokens is too small for %s, which fills much of it before you type. Raise the context to %dk or more in Shale's settings.",
			units.Count(s.ContextTokens), a.Name, a.leastContext/1024))
	}
	return setup
}

// NeedsMoreContext is false while the server's context is not known.
func (a Agent) NeedsMoreContext(s Server) bool {
	return s.ContextTokens > 0 && s.ContextTokens < a.leastContext
}

// Text is the settings as they would stand in an empty file.
func (a Agent) Text(s Server) string {
	text, _ := a.format.merge("", a.settings(s)) // an empty file has no mistake
	return text
}

// folder is where a variable points, or else the usual place.
func folder(variable, home string, usual ...string) string {
	dir := os.Getenv(variable)
	switch {
	case dir == "":
		return filepath.Join(home, filepath.Join(usual...))
	case dir == "~" || strings.HasPrefix(filepath.ToSlash(dir), "~/"):
		return filepath.Join(home, dir[1:])
	}
	if whole, err := filepath.Abs(dir); err == nil {
		return whole
	}
	return dir
}

func claudePath(home string) string {
	return filepath.Join(folder("CLAUDE_CONFIG_DIR", home, ".claude"), "settings.json")
}

func claudeSettings(s Server) []entry {
	model := s.model()
	if strings.Contains(strings.ToLower(model), "claude") { // it would assume the context of Anthropic's model
		model = standIn
	}
	return []entry{group("env",
		text("ANTHROPIC_BASE_URL", s.URL),
		text("ANTHROPIC_AUTH_TOKEN", s.key()),
		text("ANTHROPIC_MODEL", model),
		text("ANTHROPIC_DEFAULT_OPUS_MODEL", model),
		text("ANTHROPIC_DEFAULT_SONNET_MODEL", model),
		text("ANTHROPIC_DEFAULT_HAIKU_MODEL", model),
		s.ifSized(text("CLAUDE_CODE_MAX_CONTEXT_TOKENS", strconv.Itoa(s.ContextTokens))),
		s.ifSized(text("CLAUDE_CODE_MAX_OUTPUT_TOKENS", strconv.Itoa(s.replyTokens()))),
		text("API_TIMEOUT_MS", strconv.Itoa(patienceMS)),
		text("CLAUDE_STREAM_IDLE_TIMEOUT_MS", strconv.Itoa(patienceMS)),
	)}
}

func codexPath(home string) string {
	return filepath.Join(folder("CODEX_HOME", home, ".codex"), "config.toml")
}

func codexSettings(s Server) []entry {
	return []entry{
		text("model", s.model()),
		text("model_provider", "shale"),
		s.ifSized(number("model_context_window", s.ContextTokens)),
		group("model_providers", group("shale",
			text("name", "Shale"),
			text("base_url", s.URL+"/v1"),
			text("wire_api", "responses"),
			text("experimental_bearer_token", s.key()),
			number("stream_idle_timeout_ms", patienceMS),
		)),
	}
}

// openCodePath is the file that wins among those that OpenCode merges. It uses ~/.config on Windows too.
func openCodePath(home string) string {
	dir := filepath.Join(folder("XDG_CONFIG_HOME", home, ".config"), "opencode")
	if os.Getenv("OPENCODE_CONFIG_DIR") != "" {
		dir = folder("OPENCODE_CONFIG_DIR", home)
	} else if os.Getenv("OPENCODE_CONFIG") != "" {
		return folder("OPENCODE_CONFIG", home)
	}
	if _, err := os.Stat(filepath.Join(dir, "opencode.jsonc")); err == nil {
		return filepath.Join(dir, "opencode.jsonc")
	}
	return filepath.Join(dir, "opencode.json")
}

func openCodeSettings(s Server) []entry {
	input := `["text"]`
	if s.Images {
		input = `["text", "image"]`
	}
	return []entry{
		text("$schema", "https://opencode.ai/config.json"), // OpenCode would rewrite a file that lacks it
		text("model", "shale/"+s.model()),
		group("provider", group("shale",
			text("npm", "@ai-sdk/openai-compatible"),
			text("name", "Shale"),
			group("options", text("baseURL", s.URL+"/v1"), text("apiKey", s.key()), number("chunkTimeout", patienceMS)),
			group("models", group(s.model(),
				group("modalities", entry{name: "input", value: input}, entry{name: "output", value: `["text"]`}),
				s.ifSized(group("limit", number("context", s.ContextTokens), number("output", s.replyTokens()))),
			)),
		)),
	}
}

func qwenPath(home string) string {
	return filepath.Join(folder("QWEN_HOME", home, ".qwen"), "settings.json")
}

func qwenSettings(s Server) []entry {
	const variable = "SHALE_QWEN_KEY" // not SHALE_API_KEY, which a Shale that it starts would inherit
	return []entry{
		group("env", text(variable, s.key())),
		group("security", group("auth", text("selectedType", "openai"))),
		group("model", text("name", s.model())),
		group("modelProviders", listed("openai",
			text("envKey", variable),
			text("id", s.model()),
			text("name", "Shale"),
			text("baseUrl", s.URL+"/v1"),
			group("generationConfig",
				number("timeout", patienceMS),
				s.ifSized(number("contextWindowSize", s.ContextTokens)),
				group("modalities", entry{name: "image", value: strconv.FormatBool(s.Images)}),
			),
		)),
	}
}

// standIn stands in for a name or a key that an agent insists on and Shale does not look at.
const standIn = "shale"

func (s Server) model() string { return cmp.Or(s.Model, standIn) }
func (s Server) key() string   { return cmp.Or(s.Key, standIn) }

// replyTokens is what an agent holds back of the context for a reply.
func (s Server) replyTokens() int { return min(32000, s.ContextTokens/4) }

func (s Server) ifSized(e entry) entry {
	if s.ContextTokens == 0 {
		return entry{}
	}
	return e
}
