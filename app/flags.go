package app

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"shale/installer"
	"shale/installer/settings"
	"shale/internal/options"
)

const modelHelp = "a catalog id such as starter, a GGUF file, a folder, or a Hugging Face name"

// overrides are the settings that flags give for one run, as text by key.
type overrides map[string]string

// addModel adds --model.
func (o overrides) addModel(flags *pflag.FlagSet) {
	o.add(flags, "model", "model", "string", modelHelp)
}

// addLoad adds the flags of every command that loads a model to answer with.
func (o overrides) addLoad(flags *pflag.FlagSet) {
	for _, f := range []struct{ name, key, kind, help string }{
		{"context", "engine.context", "int", "context size in tokens, such as 32768 or 128k (default: as memory allows)"},
		{"kv", "engine.kv", "string", "format of the KV cache: f16 or int8"},
		{"threads", "engine.threads", "int", "CPU threads (default: chosen for this PC)"},
		{"drafts", "engine.drafts", "string", "guess tokens ahead where that measures faster: auto or off"},
		{"draft-model", "engine.draft_model", "file", "the GGUF file of the model's MTP head, if that is not inside the model"},
		{"cpu", "engine.cpu_only", "bool", "use no graphics card"},
		{"vram", "engine.vram", "size", "plan as if only this much of the card were free, such as 12GiB"},
		{"expert-cache", "engine.expert_cache", "size", "use the expert tier with a cache of this size, even if the model would fit"},
		{"gpus", "engine.gpus", "list", "the cards to use, by number, PCI address or name, in the order of their layers"},
		{"split", "engine.split", "list", "how many layers each card takes, such as 30,18"},
		{"reserve", "engine.reserve", "size", "VRAM to leave free on each card"},
		{"headroom", "engine.headroom", "fraction", "the same as a share of the card, such as 1/6 or 0.17"},
		{"free-vram", "engine.free_vram", "size", "the free memory of each card, where its driver reports it wrongly"},
		{"low-ram", "engine.low_ram", "string", "leave experts in their file: auto, on or off"},
		{"kv-in-ram", "engine.kv_in_ram", "string", "keep the KV cache in RAM: auto, on or off"},
		{"parallel", "engine.parallel", "int", "how many requests decode together"},
		{"vision", "engine.vision", "string", "where the image encoder runs: off, cpu or gpu"},
		{"vision-gpu", "engine.vision_gpu", "string", "the card for the image encoder, if not the model's"},
		{"image-tokens", "engine.image_tokens", "int", "the most tokens of one picture"},
		{"mmproj", "mmproj", "file", "the model's image encoder, if not the one that Shale finds"},
		{"pack", "pack", "string", "llama.cpp's backend: auto, " + strings.Join(settings.Packs(), ", ")},
		{"speed-cap", "downloads.speed_cap", "size", "the most to download in a second, such as 5MiB"},
	} {
		o.add(flags, f.name, f.key, f.kind, f.help)
	}
}

// addServing adds the flags that the window and `shale serve` share.
func (o overrides) addServing(flags *pflag.FlagSet) {
	o.addModel(flags)
	o.addLoad(flags)
	o.add(flags, "port", "api.port", "int", "the API's port (default 8080); 0 takes a free one")
	o.add(flags, "lan", "api.lan", "bool", "serve other computers too; needs a key")
	o.add(flags, "idle-unload", "idle_unload_minutes", "minutes", "free the model's memory after this long without a request")
}

func (o overrides) add(flags *pflag.FlagSet, name, key, kind, help string) {
	if f := flags.VarPF(override{o, key, kind}, name, "", help); kind == "bool" {
		f.NoOptDefVal = "true"
	}
}

// override is one flag.
type override struct {
	of        overrides
	key, kind string
}

func (f override) Type() string   { return f.kind }
func (f override) String() string { return f.of[f.key] }

func (f override) Set(text string) error {
	f.of[f.key] = text
	return new(settings.Settings).Set(f.key, text)
}

// onto returns the stored settings as the flags change them.
func (o overrides) onto(s settings.Settings) settings.Settings {
	s = s.Clone()
	if model := strings.TrimSpace(o["model"]); model != "" {
		s = s.For(model)
	}
	// A flag also lifts the stored choices that it contradicts.
	if _, ok := o["engine.gpus"]; ok {
		s.Engine.Split, s.Engine.CPUOnly = nil, false
	}
	if o["engine.draft_model"] != "" {
		s.Engine.Drafts = ""
	}
	for _, key := range slices.Sorted(maps.Keys(o)) {
		text := o[key]
		if (key == "mmproj" || key == "engine.draft_model") && strings.TrimSpace(text) != "" {
			text = installer.TypedPath(text)
		}
		if key != "model" {
			_ = s.Set(key, text) // override.Set has tried it
		}
	}
	if _, ok := o["engine.cpu_only"]; ok && s.Engine.CPUOnly && o["engine.gpus"] == "" && o["engine.vision"] != string(options.VisionGPU) {
		if s.Engine.LeaveCards(); o["engine.expert_cache"] == "" {
			s.Engine.CacheBytes = 0
		}
	}
	if s.Engine.Drafts == options.DraftsOff && o["engine.draft_model"] == "" {
		s.Engine.DraftModel = ""
	}
	return s
}

// withEnvironment applies SHALE_API_KEY, which is never stored.
func withEnvironment(s settings.Settings) settings.Settings {
	if key := strings.TrimSpace(os.Getenv("SHALE_API_KEY")); key != "" {
		s.API.Key = key
	}
	return s
}

// flagOf returns the flag that overrides a setting, or "".
func flagOf(key string) (name string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	overrides{}.addServing(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Value.(override).key == key {
			name = "--" + f.Name
		}
	})
	return name
}
