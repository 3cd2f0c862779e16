package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/shirou/gopsutil/v4/host"
	"github.com/spf13/cobra"

	"shale/app"
	"shale/app/bundle"
	"shale/app/doctor"
	"shale/app/models"
	"shale/app/watch"
	"shale/engine/llama"
	"shale/installer/settings"
)

func reportCommand() *cobra.Command {
	flags := settings.Overrides{}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write a zip for a bug report to this folder, without keys, prompts or your name",
		Args:  cobra.NoArgs,
		RunE: withApp(flags, func(cmd *cobra.Command, a *app.App, _ []string) error {
			fmt.Fprintln(cmd.ErrOrStderr(), "Testing this PC...")
			path, err := writeReport(cmd.Context(), a, ".")
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), path)
			}
			return err
		}),
	}
	addModelFlags(cmd.Flags(), flags)
	return cmd
}

// writeReport runs the doctor, and writes a zip for a bug report in dir. Chats and the prompt cache are never read.
func writeReport(ctx context.Context, a *app.App, dir string) (path string, err error) {
	var checks, probes, plan, stored bytes.Buffer
	found, err := a.Setup.Doctor(ctx, func(doctor.Check) {})
	if err != nil {
		return "", err
	}
	found.Print(&checks)
	if err := printJSON(&probes, found); err != nil {
		return "", err
	}
	now := a.Settings.InEffect()
	if found.Plan == nil {
		plan.WriteString("There is no plan; doctor.txt says why.\n")
	} else {
		planReport{Model: models.ShortName(now.Model), Plan: *found.Plan, PC: found.PC}.print(&plan)
	}
	if now.SystemPrompt != "" {
		now.SystemPrompt = "(hidden)"
	}
	if err := printSettings(&stored, now, "", true); err != nil {
		return "", err
	}
	files := []bundle.File{
		{Name: "versions.txt", Text: versions(ctx)}, {Name: "doctor.txt", Text: checks.Bytes()}, {Name: "doctor.json", Text: probes.Bytes()},
		{Name: "plan.txt", Text: plan.Bytes()}, {Name: "settings.json", Text: stored.Bytes()},
	}
	for _, folder := range []string{watch.LogFolder, watch.CrashFolder} {
		files = append(files, bundle.Folder(a.Store.Dir(), folder)...)
	}
	return bundle.Write(ctx, dir, files, private(a.Settings.Settings()))
}

// reportForWindow puts the zip where a browser looks for a file to attach.
func reportForWindow(ctx context.Context, a *app.App) (path string, err error) {
	home, _ := os.UserHomeDir()
	dir := filepath.Join(home, "Downloads")
	if info, err := os.Stat(dir); home == "" || err != nil || !info.IsDir() {
		dir = a.Store.Dir()
	}
	return writeReport(ctx, a, dir)
}

func versions(ctx context.Context) []byte {
	system, _, release, _ := host.PlatformInformationWithContext(ctx) // what cannot be read stays empty
	kernel, _ := host.KernelVersionWithContext(ctx)
	build, _ := debug.ReadBuildInfo()
	return fmt.Appendf(nil, "Shale %s\nllama.cpp %s\n%s %s, kernel %s, %s/%s\n\n%s",
		app.Version(), llama.Version, system, release, kernel, runtime.GOOS, runtime.GOARCH, build)
}

func private(stored settings.Settings) bundle.Private {
	p := bundle.Private{Secrets: []string{stored.API.Key, stored.SystemPrompt}}
	for _, name := range []string{"SHALE_API_KEY", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		p.Secrets = append(p.Secrets, os.Getenv(name))
	}
	for _, name := range []string{"USER", "USERNAME", "LOGNAME", "SUDO_USER"} {
		p.Names = append(p.Names, os.Getenv(name))
	}
	if u, err := user.Current(); err == nil {
		p.Names = append(p.Names, u.Name, u.Username[strings.LastIndex(u.Username, `\`)+1:])
	}
	if home, err := os.UserHomeDir(); err == nil && filepath.Dir(home) != home {
		p.Names = append(p.Names, filepath.Base(home))
	}
	pc, _ := os.Hostname()
	p.Names = append(p.Names, pc)
	return p
}
