package gui

import (
	"fmt"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/installer/settings"
	"shale/internal/options"
	"shale/internal/units"
)

type fieldGroup struct {
	title, hint string
	rows        []fyne.CanvasObject // above the fields
	fields      []*field
	details     []*field // the rarer ones
}

func (p *settingsPage) groups() []fieldGroup {
	p.lan = p.toggle("api.lan", "Share on the local network", "Other computers can then use the API. This needs a key.")
	p.games = p.choice("engine.reserve", "VRAM to keep for games", "With Auto, Shale gives VRAM up when a game asks for it.", gameChoices...)
	p.games.replaces = "engine.headroom"
	p.picker = look.NewButton(look.Outlined, "Every model", theme.MenuDropDownIcon(), p.chooseModel)
	titled := func(key, hint, placeholder string) *field { return p.text(key, settingTitles[key], hint, placeholder) }
	return []fieldGroup{
		{title: "Graphics card and CPU", hint: "A change counts from a model's next load.", fields: []*field{p.games}, details: []*field{
			titled("engine.gpus", "Their numbers or names, with commas between them.", "automatic"),
			titled("engine.threads", "Fewer leave more of the CPU to other programs.", "automatic"),
		}},
		{title: "Model", rows: []fyne.CanvasObject{question("Settings for", "Each model keeps its own.", p.picker)}, fields: []*field{
			titled("engine.context", "How long a chat can get, in tokens, such as 32k. A token is about three quarters of a word.", "automatic"),
			p.choice("engine.vision", settingTitles["engine.vision"], "Where they are read, if the model can see. The CPU is slower, but needs no VRAM.",
				option{"Auto", ""}, option{"Off", string(options.VisionOff)}, option{"CPU", string(options.VisionCPU)}, option{"Card", string(options.VisionGPU)}),
		}, details: []*field{
			p.choice("engine.kv", settingTitles["engine.kv"], "The KV type. int8 halves the context's memory, for a small loss of precision.",
				option{"f16", string(options.KVF16)}, option{"int8", string(options.KVInt8)}).unset(string(options.KVF16)),
			p.text("engine.parallel", "Replies at once", "For several apps or agents. They share the context.", "1"),
			titled("engine.image_tokens", "The most that one may take. Pointing at things in a picture needs 1,024.", "automatic"),
			titled("mmproj", "The path of its mmproj file.", "beside the model"),
			titled("engine.expert_cache", "VRAM for the model's busiest parts, such as 6GiB.", "automatic"),
		}},
		{title: "Chat", fields: []*field{p.paragraph("system_prompt", "System prompt", "What the model is told before each chat. New chats start with it.")}},
		{title: "API", hint: "How other apps use Shale. A change of port or sharing ends the requests under way.", fields: []*field{
			titled("api.port", "0 takes any free one.", "8080"),
			p.secret("api.key", "Key", "A password that apps must send, if there is one."),
			p.lan,
		}},
		{title: "Downloads and folders", fields: []*field{
			p.folder("downloads.folder", settingTitles["downloads.folder"], "Where new models go.", "in Shale's own folder"),
			p.folders("model_folders", "Your model folders", "Shale lists the models in them, and uses them in place."),
			p.text("downloads.speed_cap", "Speed limit", "The most to download in a second, such as 20MiB.", "none"),
		}, details: []*field{
			p.text("downloads.hf_endpoint", "Hugging Face mirror", "Another server to download from.", "https://huggingface.co"),
		}},
		{title: "Stored conversations", rows: p.data.rows, details: []*field{
			p.text("prompt_cache.disk", "Disk for the prompt cache", "The most that it may take, such as 4GiB. With off, prompts are never written to disk.", "16GiB"),
		}},
		{title: "This computer", fields: []*field{
			p.text("idle_unload_minutes", "Free the memory when idle", "After this many minutes. The next message loads the model again.", "never"),
			p.toggle("stay_in_tray", "Stay in the tray", "Closing the window then leaves Shale running for other apps."),
			p.toggle("start_at_login", "Start at login", "Shale starts in the tray."),
		}},
	}
}

var gameChoices = []option{{"Auto", ""}, {"2 GiB", "2GiB"}, {"4 GiB", "4GiB"}, {"8 GiB", "8GiB"}}

// gamesNote says what the settings file keeps free, where that is none of the choices.
func gamesNote(stored settings.Settings) string {
	reserve, share := stored.Engine.ReserveBytes, 100*float64(stored.Engine.Headroom)
	switch {
	case share > 0 && reserve > 0:
		return fmt.Sprintf("Now %.0f%% of each card, and at least %s.", share, units.Bytes(int64(reserve)))
	case share > 0:
		return fmt.Sprintf("Now %.0f%% of each card.", share)
	case !slices.ContainsFunc(gameChoices, func(o option) bool { return o.value == reserve.String() }):
		return "Now " + units.Bytes(int64(reserve)) + "."
	}
	return ""
}
