package ggml

import (
	"debug/pe"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"shale/internal/fault"
)

const (
	// leastVisualC is 14.40. Code built since then leaves a mutex in a state that older runtimes crash on.
	leastVisualC   = 14<<16 | 40
	visualCAddress = "https://aka.ms/vc14/vc_redist.x64.exe"
)

func visualCLibraries() []string {
	return []string{"msvcp140.dll", "vcruntime140.dll", "vcruntime140_1.dll"}
}

// CheckSystem reports a Visual C++ runtime that is missing or too old for llama.cpp's builds. dir is the pack's
// folder, whose own copies go first, or "".
func CheckSystem(dir string) error {
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return nil //nolint:nilerr // the load then says what it lacks
	}
	return checkVisualC(dir, system)
}

func checkVisualC(folders ...string) error {
	for _, name := range visualCLibraries() {
		var lack *fault.Error
		path := firstWith(name, folders)
		switch version := fileVersion(path); {
		case path == "":
			lack = fault.New(fault.Runtime, "Models need Microsoft's Visual C++ runtime, which this PC lacks.")
		case version != 0 && version < leastVisualC:
			lack = fault.New(fault.Runtime, "Models need Microsoft's Visual C++ runtime 14.40 or later, and %s is %d.%d.", path, version>>16, version&0xffff)
		default:
			continue
		}
		return lack.Link("Get the runtime", visualCAddress).Fix("Download %s, run it, and try again.", visualCAddress)
	}
	return nil
}

func firstWith(name string, folders []string) (path string) {
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil && folder != "" {
			return path
		}
	}
	return ""
}

// fileVersion returns a file's major and minor version in 16 bits each, or 0 if it states none.
func fileVersion(path string) uint32 {
	size, err := windows.GetFileVersionInfoSize(path, nil)
	if err != nil || size == 0 {
		return 0
	}
	block := make([]byte, size)
	var fixed *windows.VS_FIXEDFILEINFO
	if windows.GetFileVersionInfo(path, 0, size, unsafe.Pointer(&block[0])) != nil ||
		windows.VerQueryValue(unsafe.Pointer(&block[0]), `\`, unsafe.Pointer(&fixed), &size) != nil || size == 0 {
		return 0
	}
	return fixed.FileVersionMS
}

// usesVisualC is false for a library built with MinGW, and for one that cannot be read.
func usesVisualC(path string) bool {
	file, err := pe.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	imports, _ := file.ImportedSymbols()
	return slices.ContainsFunc(imports, func(entry string) bool {
		_, library, _ := strings.Cut(entry, ":")
		return slices.Contains(visualCLibraries(), strings.ToLower(library))
	})
}
