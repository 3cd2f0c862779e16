//go:build !windows

package autostart

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"shale/internal/atomicfile"
)

func entryPath(name string) (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "autostart", strings.ToLower(name)+".desktop"), err
}

func enabled(name string) bool {
	path, _ := entryPath(name)
	text, err := os.ReadFile(path)
	return err == nil && !regexp.MustCompile(`(?m)^(Hidden *= *true|X-(GNOME|MATE)-Autostart-enabled *= *false)`).Match(text)
}

func remove(name string) error {
	path, err := entryPath(name)
	if err != nil {
		return err
	}
	return os.Remove(path)
}

// write follows the Desktop Entry Specification: an argument is quoted, and the whole value is then escaped.
func write(name, program string, arguments []string) error {
	path, err := entryPath(name)
	if err != nil {
		return err
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", `$`, `\$`, `%`, `%%`).Replace
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace
	command := `"` + quote(program) + `"`
	for _, a := range arguments {
		command += ` "` + quote(a) + `"`
	}
	text := "[Desktop Entry]\nType=Application\nName=Shale\nIcon=shale\nTryExec=" + escape(program) + "\nExec=" + escape(command) + "\n"
	return atomicfile.Write(path, []byte(text), 0o644)
}
