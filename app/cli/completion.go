package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"shale/app"
	"shale/installer"
)

// addCompletions has every --model flag complete the names of models.
func addCompletions(cmd *cobra.Command) {
	if cmd.Flags().Lookup("model") != nil {
		_ = cmd.RegisterFlagCompletionFunc("model", completeModel(anyModel)) // it fails only for a flag that is not there
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func anyModel(installer.Model) bool { return true }

// completeModel offers the wanted models' short names. The shell offers files if none matches.
func completeModel(wanted func(installer.Model) bool) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		a, err := app.Open(app.Options{})
		if err != nil {
			return nil, cobra.ShellCompDirectiveDefault
		}
		defer a.Close()
		for _, m := range a.Setup.Models() {
			if wanted(m) && strings.HasPrefix(strings.ToLower(m.ShortName), strings.ToLower(typed)) {
				names = append(names, cobra.CompletionWithDesc(m.ShortName, state(m)))
			}
		}
		return names, cobra.ShellCompDirectiveDefault
	}
}

// firstArgument completes nothing after it.
func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}
