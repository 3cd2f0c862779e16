package cli

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"shale/app/userpath"
)

func pathCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "path add|remove",
		Short:     "Put this program's folder on your PATH, as the installer does, or take it off",
		Hidden:    runtime.GOOS != "windows",
		ValidArgs: []string{"add", "remove"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(_ *cobra.Command, args []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			return userpath.Set(filepath.Dir(program), args[0] == "add")
		},
	}
}
