package autostart

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

const (
	runKey = `Software\Microsoft\Windows\CurrentVersion\Run`
	// approvedKey is where Task Manager disables an entry, by an odd first byte.
	approvedKey = `Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run`
)

func withKey(path string, use func(registry.Key) error) error {
	key, _, err := registry.CreateKey(registry.CURRENT_USER, path, registry.QUERY_VALUE|registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	return use(key)
}

func enabled(name string) bool {
	var approval []byte
	_ = withKey(approvedKey, func(k registry.Key) (err error) { // there is none for an entry that was never disabled
		approval, _, err = k.GetBinaryValue(name)
		return err
	})
	err := withKey(runKey, func(k registry.Key) error {
		_, _, err := k.GetStringValue(name)
		return err
	})
	return err == nil && (len(approval) == 0 || approval[0]%2 == 0)
}

func remove(name string) error {
	forget := func(k registry.Key) error { return k.DeleteValue(name) }
	_ = withKey(approvedKey, forget) // there seldom is one
	return withKey(runKey, forget)
}

// write names the program that opens no console, where that is installed.
func write(name, program string, arguments []string) error {
	quiet := filepath.Join(filepath.Dir(program), "shalew.exe")
	if _, err := os.Stat(quiet); err == nil {
		program = quiet
	}
	return withKey(runKey, func(k registry.Key) error {
		return k.SetStringValue(name, windows.ComposeCommandLine(append([]string{program}, arguments...)))
	})
}
