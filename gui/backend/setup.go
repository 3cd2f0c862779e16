package backend

import (
	"context"

	"shale/engine/plan"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/hub"
	"shale/installer/settings"
)

// Settings are the user's stored choices. The methods that only read are cheap enough to poll.
type Settings interface {
	// Settings returns what is stored, as it holds for the stored model.
	Settings() settings.Settings
	// InEffect is Settings under this run's flags and environment. Its Model is empty before the first setup.
	InEffect() settings.Settings
	// SettingsErr names the line of a mistake in the file.
	SettingsErr() error
	// UnknownSettings has a sentence for each key of the file that is no setting.
	UnknownSettings() []string
	SettingsPath() string
	// SetSetting checks and saves one value as a person types it.
	SetSetting(key, text string) error
	// SetModelSetting is SetSetting for one model alone.
	SetModelSetting(model, key, text string) error
}

// Setup leads to a model that runs. Its choices are a draft of the settings, which only Install stores.
type Setup interface {
	// FoundCards looks at the PC anew, and lists its graphics cards, usable or not.
	FoundCards(ctx context.Context) ([]Card, error)
	// Propose returns the stored choices as far as they still hold, or else a recommendation, and says what changed.
	Propose(ctx context.Context) (draft settings.Settings, changes []string, err error)
	// StrataFiles lists the configs of Strata that are in the usual places.
	StrataFiles() []string
	// ImportStrata makes a draft of a Strata config, and says what it could not take over.
	ImportStrata(ctx context.Context, path string) (draft settings.Settings, notes []string, err error)
	// Offers judges every known model for the draft's cards.
	Offers(ctx context.Context, draft settings.Settings) []installer.Offer
	// Inspect judges the draft's model, which may be any path or Hugging Face name. It downloads no weights.
	Inspect(ctx context.Context, draft settings.Settings) (installer.Offer, error)
	// Plan places the draft's model. With fault.TooLarge the plan shows what was tried.
	Plan(ctx context.Context, draft settings.Settings) (plan.Plan, error)
	// SearchHub lists the repositories on Hugging Face whose names have some words.
	SearchHub(ctx context.Context, words string) ([]hub.Hit, error)
	// Sizes judges every quantisation in the repository that the draft's model names, the smallest first.
	Sizes(ctx context.Context, draft settings.Settings) ([]installer.Offer, error)
	// DownloadRoom returns the folder that new models go to, and the free space on its drive.
	DownloadRoom() (folder string, freeBytes int64, err error)
	// CheckInstall says what the PC lacks for an Install. With fault.TooLarge that is disk space.
	CheckInstall(ctx context.Context, draft settings.Settings) error
	// Install tests a runtime, downloads, loads and stores. It is a Load.
	Install(ctx context.Context, draft settings.Settings) error
	// Jobs lists the downloads under way. It is cheap enough to poll.
	Jobs() []installer.JobStatus
	PauseJob(id int64)
	ResumeJob(id int64)
	// CancelJob ends one download, and leaves the loaded models alone.
	CancelJob(id int64)
}

// Card is a graphics card as setup presents it.
type Card struct {
	plan.Card
	Usable  bool
	Problem string // cause and remedy; a usable card may have one too
}

// Library keeps the models on disk.
type Library interface {
	// Models lists the models on offer. It reads the disk.
	Models() []installer.Model
	// OpenFolder returns the model that a folder is. If it holds several, they are listed from now on, and counted.
	OpenFolder(folder string) (model string, count int, err error)
	VerifyModel(ctx context.Context, id string, progress *download.Tracker) error
	// DeleteModel unloads the model first, if it is in use.
	DeleteModel(ctx context.Context, id string) error
}
