package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"shale/installer/settings"
)

const modelHelp = "a catalog id such as starter, a GGUF file, a folder, or a Hugging Face name"

// servingKeys are the settings whose flags only a Shale that stays up has.
func servingKeys() []string { return []string{"api.port", "api.lan", "idle_unload_minutes"} }

// addLoadFlags adds the flags of every command that loads a model to answer with, but for --model.
func addLoadFlags(flags *pflag.FlagSet, into settings.Overrides) {
	for _, f := range settings.Flags() {
		if f.Key != "model" && !slices.Contains(servingKeys(), f.Key) {
			addFlag(flags, into, f)
		}
	}
}

// addModelFlags is addLoadFlags with --model.
func addModelFlags(flags *pflag.FlagSet, into settings.Overrides) {
	addFlag(flags, into, settings.FlagOf("model"))
	addLoadFlags(flags, into)
}

// addServingFlags adds the flags that the window and `shale serve` share.
func addServingFlags(flags *pflag.FlagSet, into settings.Overrides) {
	for _, f := range settings.Flags() {
		addFlag(flags, into, f)
	}
}

// addClientFlag adds the flag of a command that asks a running Shale.
func addClientFlag(flags *pflag.FlagSet, into settings.Overrides) {
	port := settings.FlagOf("api.port")
	port.Help = "Shale's port on 127.0.0.1, if not the one in the settings"
	addFlag(flags, into, port)
}

func addFlag(flags *pflag.FlagSet, into settings.Overrides, f settings.Flag) {
	added := flags.VarPF(override{Flag: f, into: into}, f.Name, "", f.Help)
	if f.Value == "bool" {
		added.NoOptDefVal = "true"
	}
}

// override is a setting's flag as a pflag.Value.
type override struct {
	settings.Flag
	into settings.Overrides
}

func (o override) Type() string   { return o.Value }
func (o override) String() string { return o.into[o.Key] }

func (o override) Set(text string) error {
	o.into[o.Key] = text
	return new(settings.Settings).Set(o.Key, text)
}
