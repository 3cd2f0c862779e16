package gui

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
)

// settingsPage saves each value as it is changed.
type settingsPage struct {
	page
	window   *Window
	fields   []*field
	scroller *look.Scroller
	broken   *faultCard
	reload   *look.Box
	lan      *field
	data     *dataRows
	// stale says that the loaded model runs on settings that have changed since.
	stale bool
	last  engine.Stats // as the last frame saw it
	// saved is closed once the latest change has been saved or refused.
	saved chan struct{}
}

func newSettingsPage(w *Window) *settingsPage {
	p := &settingsPage{window: w, saved: make(chan struct{}), data: newDataRows(w)}
	close(p.saved)
	path := w.backend.SettingsPath()
	openFile := func() *look.Button {
		return look.NewButton(look.Outlined, "Open the file", theme.FileTextIcon(), func() { openPath(path) })
	}
	p.broken = newFaultCard(openFile())
	p.reload = look.Column(0, callout(prose.NewPlain("The loaded model still runs on the earlier settings.", look.Style{Size: 13}),
		look.NewButton(look.Primary, "Reload now", theme.ViewRefreshIcon(), p.reloadModel))).Pad(pageMargin, 10).Limit(columnWidth)
	parts := []fyne.CanvasObject{p.broken.content}
	for _, g := range p.groups() {
		var rows []fyne.CanvasObject
		if g.title == dataGroup {
			rows = slices.Clone(p.data.rows)
		}
		for _, f := range g.fields {
			p.fields, rows = append(p.fields, f), append(rows, f.content)
		}
		parts = append(parts, section(g.title, g.hint, listCard(rows...)))
	}
	p.scroller = scrolled(append(parts, listCard(question("Rarer settings are in the file", path, openFile())))...)
	again := look.NewButton(look.Outlined, "Run setup again", nil, func() { w.setup.start("") })
	p.page = page{
		title: "Settings", icon: theme.SettingsIcon(), minor: true, update: p.refresh,
		tick:    p.followLoads,
		content: look.Grow(look.Column(0, titleBar("Settings", again), look.Grow(p.scroller), p.reload)),
	}
	return p
}

// openPath hands a file or a folder to the desktop.
func openPath(path string) {
	_ = fyne.CurrentApp().OpenURL(&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}) // the page shows the path too
}

// followLoads ends stale when a new load begins.
func (p *settingsPage) followLoads() {
	now := p.window.latest.Stats
	if now.Model.ID == "" || now.State == engine.Loading && p.last.State != engine.Loading {
		p.stale = false
	}
	p.last = now
}

func (p *settingsPage) refresh(now snapshot) {
	p.broken.show(cmp.Or(now.settingsErr, unknownKeys(now.unknownSettings)))
	p.data.update(now)
	look.SetVisible(p.reload, p.stale && now.loaded())
	if p.lan.note = ""; len(now.lanURLs) > 0 {
		p.lan.note = "They reach it at " + strings.Join(now.lanURLs, " or ")
	}
	for _, f := range p.fields {
		f.update(now)
	}
}

func unknownKeys(sentences []string) error {
	if len(sentences) == 0 {
		return nil
	}
	return fault.New(fault.Invalid, "Shale passes over a part of the settings file.").Fix("%s", strings.Join(sentences, "\n"))
}

// inTurn is Window.ask, in the order of the clicks.
func (p *settingsPage) inTurn(question func() (answer func())) {
	before, saved := p.saved, make(chan struct{})
	p.saved = saved
	p.window.ask(func() func() {
		defer close(saved)
		<-before
		return question()
	})
}

func (p *settingsPage) save(f *field, text string) {
	f.saving++
	model := p.window.latest.stored.Model
	p.inTurn(func() func() {
		var err error
		if model != "" && settings.IsForOneModel(f.key) {
			err = p.window.backend.SetModelSetting(model, f.key, text)
		} else {
			err = p.window.backend.SetSetting(f.key, text)
		}
		return func() {
			f.saving--
			f.err = err
			if err == nil && strings.HasPrefix(f.key, "engine.") && p.window.latest.Model.ID != "" {
				p.stale = true
			}
		}
	})
}

// reloadModel waits for the value that the same click has just committed.
func (p *settingsPage) reloadModel() {
	p.inTurn(func() func() {
		return func() {
			p.stale = false
			p.window.loader.load("")
			p.window.open(&p.window.models.page)
		}
	})
}

// settingName words a setting that an error's remedy names.
func settingName(key string) string {
	switch key {
	case "engine.context":
		return "“Context” in Settings"
	case "engine.kv":
		return "“KV type” in Settings"
	case "engine.vision":
		return "“Image encoder” in Settings"
	case "engine.image_tokens":
		return "“Tokens for a picture” in Settings"
	}
	return key + " in the settings file"
}

const dataGroup = "Stored conversations"

type fieldGroup struct {
	title, hint string
	fields      []*field
}

func (p *settingsPage) groups() []fieldGroup {
	p.lan = p.toggle("api.lan", "Share on the local network", "Other computers can then use the API. This needs a key.")
	const own = "Each model keeps its own. These are the default model's, and count from its next load."
	return []fieldGroup{
		{"Model", own, []*field{
			p.text("engine.context", "Context", "The most tokens of one chat, such as 32768 or 128k.", "automatic"),
			p.choice("engine.kv", "KV type", "int8 halves the context's memory, for a small loss of precision.",
				option{"f16", string(options.KVF16)}, option{"int8", string(options.KVInt8)}).unset(string(options.KVF16)),
			p.text("engine.parallel", "Parallel requests", "How many replies are written together. They share the context.", "1"),
		}},
		{"Graphics cards", "These hold for every model, from its next load.", []*field{
			p.text("engine.reserve", "Reserve", "VRAM that Shale leaves free on each card, such as 700MiB.", "automatic"),
			p.text("engine.headroom", "Headroom", "The same as a share, such as 1/6 or 0.17. The larger of the two counts.", "none"),
		}},
		{"Images", own, []*field{
			p.choice("engine.vision", "Image encoder", "On the CPU it is slower, and takes no VRAM.",
				option{"Auto", ""}, option{"Off", string(options.VisionOff)}, option{"CPU", string(options.VisionCPU)}, option{"GPU", string(options.VisionGPU)}),
			p.text("engine.image_tokens", "Tokens for a picture", "The most that one may take. Pointing at things in a picture needs 1,024.", "automatic"),
		}},
		{"Chat", "", []*field{p.paragraph("system_prompt", "System prompt", "New chats start with it.")}},
		{"API", "These apply at once. A change of port or sharing ends the requests under way.", []*field{
			p.text("api.port", "Port", "0 takes any free one.", "8080"),
			p.secret("api.key", "Key", "Clients must send it, if there is one."),
			p.lan,
		}},
		{"Downloads and folders", "", []*field{
			p.folder("downloads.folder", "Download folder", "Where new models go.", "in Shale's own folder"),
			p.folders("model_folders", "Your model folders", "Shale lists the GGUF files in them, and uses them in place."),
			p.text("downloads.speed_cap", "Speed cap", "The most to download in a second, such as 20MiB.", "none"),
			p.text("downloads.hf_endpoint", "Hugging Face endpoint", "A mirror to download from.", "https://huggingface.co"),
		}},
		{dataGroup, "", []*field{
			p.text("prompt_cache.disk", "Disk for the prompt cache", "The most that it may take, such as 4GiB. With off, prompts are never written to disk.", "16GiB"),
		}},
		{"This computer", "", []*field{
			p.text("idle_unload_minutes", "Unload when idle", "After this many minutes. The next request loads the model again.", "never"),
			p.toggle("stay_in_tray", "Stay in the tray", "Closing the window then leaves the API running."),
			p.toggle("start_at_login", "Start at login", "Shale starts in the tray."),
		}},
	}
}
