package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"shale/installer/settings"
	"shale/internal/docstest"
)

func TestManualListsTheCommands(t *testing.T) {
	docstest.Check(t, "../../docs/commands.md", "commands", describeCommand(rootCommand()))
}

// describeCommand writes the section of a command, and those of the commands below it.
func describeCommand(cmd *cobra.Command) string {
	paragraphs := []string{"## " + cmd.CommandPath()}
	if _, arguments, ok := strings.Cut(cmd.Use, " "); ok {
		paragraphs = append(paragraphs, "    "+cmd.CommandPath()+" "+arguments)
	}
	if cmd.Long != "" {
		paragraphs = append(paragraphs, cmd.Long)
	} else {
		paragraphs = append(paragraphs, cmd.Short+".")
	}
	paragraphs = append(paragraphs, describeFlags(cmd.LocalFlags())...)
	text := strings.Join(paragraphs, "\n\n") + "\n\n"
	for _, sub := range cmd.Commands() {
		text += describeCommand(sub)
	}
	return text
}

// describeFlags returns paragraphs. The settings' flags have a page of their own, and most commands take nearly all.
func describeFlags(flags *pflag.FlagSet) (paragraphs []string) {
	var lacking []string
	for _, f := range settings.Flags() {
		if found := flags.Lookup(f.Name); found == nil || !isOverride(found) {
			lacking = append(lacking, "--"+f.Name)
		}
	}
	takesMost := len(lacking) < len(settings.Flags())/2
	var rows []string
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && (!takesMost || !isOverride(f)) {
			rows = append(rows, flagRow(f))
		}
	})
	if len(rows) > 0 {
		paragraphs = append(paragraphs, strings.Join(rows, "\n"))
	}
	const takes = "It takes the [settings' flags](settings.md)"
	switch {
	case len(lacking) == 0:
		paragraphs = append(paragraphs, takes+".")
	case takesMost:
		paragraphs = append(paragraphs, takes+", except "+docstest.Code(lacking...)+".")
	}
	return paragraphs
}

func isOverride(f *pflag.Flag) bool {
	_, ok := f.Value.(override)
	return ok
}

func flagRow(f *pflag.Flag) string {
	value, help := pflag.UnquoteUsage(f)
	if strings.HasSuffix(f.Value.Type(), "Slice") {
		value = "list"
	}
	names := []string{strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))}
	if f.Shorthand != "" {
		names = append(names, "-"+f.Shorthand)
	}
	usual := strings.Trim(f.DefValue, "[]")
	if f.Value.Type() == "float64Slice" {
		usual = strings.ReplaceAll(usual, "00000", "") // pflag writes six decimals
	}
	if !slices.Contains([]string{"", "0", "false"}, usual) {
		help = fmt.Sprintf("%s (default %s)", help, usual)
	}
	return "- " + docstest.Code(names...) + ": " + help
}
