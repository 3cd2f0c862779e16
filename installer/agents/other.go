package agents

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
)

// OtherID names, in a Request, any app whose settings Shale does not know.
const OtherID = "other"

// hiddenKey stands for the key in settings that are shown.
const hiddenKey = "(Shale's key)"

// Other is what to type into any app that speaks OpenAI's API.
type Other struct {
	Address string `json:"address"`
	Key     string `json:"key"` // empty if Shale needs none
	Model   string `json:"model"`
	// Embedders are the installed embedding models.
	Embedders []string `json:"embedding_models,omitempty"`
	// Curl is a command that asks a question: for a POSIX shell, or on Windows for the Command Prompt.
	Curl string `json:"curl"`
}

// Other describes the server for an app on an operating system, as runtime.GOOS names it.
func (s Server) Other(system string) Other {
	return Other{Address: s.URL + "/v1", Key: s.Key, Model: s.model(), Embedders: s.Embedders, Curl: s.curl(system)}
}

// WithoutKey returns the server as it may be shown to others.
func (s Server) WithoutKey() Server {
	if s.Key != "" {
		s.Key = hiddenKey
	}
	return s
}

func (s Server) curl(system string) string {
	argument := shellArgument
	if system == "windows" {
		argument = cmdArgument
	}
	words := []string{"curl", s.URL + "/v1/chat/completions"}
	if s.Key != "" {
		words = append(words, "-H", argument("Authorization: Bearer "+s.Key))
	}
	body := fmt.Sprintf(`{"model": "%s", "messages": [{"role": "user", "content": "Hello"}]}`, plainJSON(s.model()))
	words = append(words, "-H", argument("Content-Type: application/json"), "-d", argument(body))
	return strings.Join(words, " ")
}

var notPlain = regexp.MustCompile(`[^\w ./:+-]`)

// plainJSON escapes all that a shell or a Windows code page could change.
func plainJSON(text string) string {
	return notPlain.ReplaceAllStringFunc(text, func(character string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(character)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func shellArgument(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

var backslashesBeforeQuote = regexp.MustCompile(`(\\+)("|%|$)`)

// cmdArgument doubles a quote, which keeps cmd within the quotes, unlike \". Only outside them can a % be escaped.
func cmdArgument(text string) string {
	text = backslashesBeforeQuote.ReplaceAllString(text, "$1$1$2")
	return `"` + strings.NewReplacer(`"`, `""`, `%`, `"^%"`).Replace(text) + `"`
}
