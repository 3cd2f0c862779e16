// Package settings keeps the user's choices in settings.json, a file that people may edit by hand.
package settings

import (
	"maps"
	"slices"
	"time"

	"shale/internal/options"
	"shale/internal/units"
)

// Settings are the user's choices. Start from Default: apart from what that sets, a zero value leaves the choice to Shale.
type Settings struct {
	// Model is the default model: a catalog id, a path or a Hugging Face name. It is empty before the first setup.
	Model  string `json:"model" flag:"model" help:"the model: a catalog id such as starter, a GGUF file, a folder, or a Hugging Face name"`
	MMProj string `json:"mmproj" flag:"mmproj" scope:"own" value:"file" help:"the model's picture encoder, if not the one that Shale finds"`
	Pack   string `json:"pack" flag:"pack" help:"llama.cpp's backend: auto, cuda, rocm, sycl, vulkan or cpu"`

	Engine      options.Engine `json:"engine"`
	API         API            `json:"api"`
	PromptCache PromptCache    `json:"prompt_cache"`
	Downloads   Downloads      `json:"downloads"`

	ModelFolders      []string `json:"model_folders" help:"folders that are searched for GGUF files, which are used in place"`
	IdleUnloadMinutes int      `json:"idle_unload_minutes" flag:"idle-unload" value:"minutes" help:"free a model's memory after this long without a request (default: never)"`
	StartAtLogin      bool     `json:"start_at_login" help:"start Shale in the tray when you log in"`
	StayInTray        bool     `json:"stay_in_tray" help:"keep running when the window is closed"`
	SystemPrompt      string   `json:"system_prompt" help:"the system prompt of the window's chats"`

	// Models has the settings of single models, by their names.
	Models map[string]Own `json:"models,omitempty"`

	covered Overrides // the defaults that For has replaced
}

// API says where the API listens and whom it answers.
type API struct {
	Port    int      `json:"port" flag:"port" help:"the API's port (default 8080); 0 takes a free one"`
	Key     string   `json:"key" help:"the key that clients must send; SHALE_API_KEY takes its place, and is not stored"`
	LAN     bool     `json:"lan" flag:"lan" help:"serve other computers too; needs a key"`
	Hosts   []string `json:"hosts" help:"further host names under which the API may be called"`
	Origins []string `json:"origins" help:"web pages that may call the API, such as http://localhost:3000"`
}

// PromptCache bounds the prompts that are kept for reuse.
type PromptCache struct {
	RAMBytes  units.Budget `json:"ram" help:"the most RAM for the prompt cache: a size, or off"`
	DiskBytes units.Budget `json:"disk" help:"the most disk space for the prompt cache: a size, or off"`
}

// Downloads says where models come from and go to.
type Downloads struct {
	Folder     string     `json:"folder" help:"where new downloads go (default: models in the Shale home)"`
	HFEndpoint string     `json:"hf_endpoint" help:"a mirror of Hugging Face; HF_ENDPOINT takes its place"`
	SpeedCap   units.Size `json:"speed_cap" flag:"speed-cap" help:"the most to download in a second, such as 5MiB"`
}

// DefaultPort is where the API listens unless told otherwise.
const DefaultPort = 8080

// Default returns the settings of a new user.
func Default() Settings { return Settings{API: API{Port: DefaultPort}, StayInTray: true} }

// IdleTime is IdleUnloadMinutes as a duration.
func (s Settings) IdleTime() time.Duration { return time.Duration(s.IdleUnloadMinutes) * time.Minute }

// Clone returns a copy that shares no list with s.
func (s Settings) Clone() Settings {
	s.Engine = s.Engine.Clone()
	s.API.Hosts, s.API.Origins = slices.Clone(s.API.Hosts), slices.Clone(s.API.Origins)
	s.ModelFolders = slices.Clone(s.ModelFolders)
	s.covered = maps.Clone(s.covered)
	s.Models = maps.Clone(s.Models)
	for model, own := range s.Models {
		s.Models[model] = maps.Clone(own)
	}
	return s
}
