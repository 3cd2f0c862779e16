// Package settings keeps the user's choices in settings.json, a file that people may edit by hand.
package settings

import (
	"slices"

	"shale/installer"
	"shale/internal/options"
	"shale/internal/units"
)

// Settings are the user's choices. Start from Default: apart from what that sets, a zero value leaves the choice to Shale.
type Settings struct {
	Model  string `json:"model"`  // a catalog id, a path or a Hugging Face name; empty before the first setup
	MMProj string `json:"mmproj"` // Model's image encoder, if not the one that Shale finds
	Pack   string `json:"pack"`   // cuda, rocm, sycl, vulkan or cpu

	Engine      options.Engine `json:"engine"`
	API         API            `json:"api"`
	PromptCache PromptCache    `json:"prompt_cache"`
	Downloads   Downloads      `json:"downloads"`

	ModelFolders      []string `json:"model_folders"`       // searched for GGUF files, which are used in place
	IdleUnloadMinutes int      `json:"idle_unload_minutes"` // 0 keeps the model loaded
	StartAtLogin      bool     `json:"start_at_login"`
	StayInTray        bool     `json:"stay_in_tray"` // closing the window does not quit
	SystemPrompt      string   `json:"system_prompt"`
}

// API says where the API listens and whom it answers.
type API struct {
	Port    int      `json:"port"` // 0 takes a free one
	Key     string   `json:"key"`
	LAN     bool     `json:"lan"`     // listen on every interface, not only on 127.0.0.1
	Hosts   []string `json:"hosts"`   // further names that a request's Host may have
	Origins []string `json:"origins"` // web pages that may call the API
}

// PromptCache bounds the prompts that are kept for reuse.
type PromptCache struct {
	RAMBytes  units.Budget `json:"ram"`
	DiskBytes units.Budget `json:"disk"`
}

// Downloads says where models come from and go to.
type Downloads struct {
	Folder     string     `json:"folder"`      // empty is "models" in the Shale home
	HFEndpoint string     `json:"hf_endpoint"` // a mirror of Hugging Face
	SpeedCap   units.Size `json:"speed_cap"`   // bytes a second; 0 is no cap
}

// DefaultPort is where the API listens unless told otherwise.
const DefaultPort = 8080

// Default returns the settings of a new user.
func Default() Settings { return Settings{API: API{Port: DefaultPort}, StayInTray: true} }

// Clone returns a copy that shares no list with s.
func (s Settings) Clone() Settings {
	s.Engine = s.Engine.Clone()
	s.API.Hosts, s.API.Origins = slices.Clone(s.API.Hosts), slices.Clone(s.API.Origins)
	s.ModelFolders = slices.Clone(s.ModelFolders)
	return s
}

// For returns the settings for another model, without the choices that belong to the present one alone.
func (s Settings) For(model string) Settings {
	if s.Model != "" && !installer.SameModel(s.Model, model) {
		s.MMProj, s.Engine.DraftModel, s.Engine.Split, s.Engine.CacheBytes = "", "", nil, 0
	}
	s.Model = model
	return s
}
