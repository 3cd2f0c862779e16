package gui

import (
	"errors"
	"regexp"
	"strings"

	"shale/internal/fault"
)

// settingTitles are the titles of the fields that a remedy may name.
var settingTitles = map[string]string{
	"engine.context":      "Context",
	"engine.kv":           "Context precision",
	"engine.vision":       "Pictures",
	"engine.image_tokens": "Tokens for a picture",
	"mmproj":              "Picture encoder",
	"engine.expert_cache": "Expert cache",
	"engine.gpus":         "Cards to use",
	"engine.threads":      "CPU threads",
	"downloads.folder":    "Download folder",
	"api.port":            "Port",
}

// settingName words a setting that an error's remedy names.
func settingName(key string) string {
	if title, ok := settingTitles[key]; ok {
		return "“" + title + "” in Settings"
	}
	return "“" + strings.ReplaceAll(key[strings.LastIndex(key, ".")+1:], "_", " ") + "” in the settings file"
}

// command is how a remedy writes one for the terminal. These two are pages of the window.
var command = regexp.MustCompile("`shale (setup|doctor)[^`]*`")

// plainWords is an error's cause and remedy as the window says them: with no key and no command.
func plainWords(err error) (cause, remedy string) {
	cause, remedy = fault.ExplainWith(err, settingName)
	if settingOf(err) == "model" {
		return cause, "Choose one."
	}
	if at := command.FindStringIndex(remedy); at != nil && at[0] == 0 {
		return cause, "The" + command.ReplaceAllString(remedy, "the $1")[len("the"):]
	}
	return cause, command.ReplaceAllString(remedy, "the $1")
}

func plainSentences(err error) string {
	cause, remedy := plainWords(err)
	return strings.TrimSpace(cause + " " + remedy)
}

func settingOf(err error) (key string) {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.Setting
	}
	return ""
}

// wayOut is the button that leads to what a remedy says. Its caption is empty if there is none.
func (w *Window) wayOut(err error) (caption string, action func()) {
	_, remedy := fault.Explain(err)
	key, page := settingOf(err), command.FindStringSubmatch(remedy)
	switch {
	case key == "model":
		return "Choose a model", w.chat.showModels
	case settingTitles[key] != "":
		return "Change “" + settingTitles[key] + "”", func() { w.settings.reveal(key) }
	case key != "":
		return "Open the file", func() { openPath(w.backend.SettingsPath()) }
	case page == nil:
		return "", nil
	case page[1] == "setup":
		return "Run the setup", func() { w.setup.start("") }
	}
	return "Open the doctor", func() { w.open(w.doctor) }
}
