package ggml

import (
	"debug/pe"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows"
)

// explainLoad adds what a library lacks to the error of its load, since Windows names neither a missing library nor
// a missing function.
func explainLoad(path string, err error) error {
	if err == nil {
		return nil
	}
	if lacking := lacks(path, map[string]bool{}); len(lacking) > 0 {
		return fmt.Errorf("it lacks %s", strings.Join(lacking[:min(len(lacking), 5)], ", "))
	}
	return err
}

// lacks follows a library's imports through the libraries beside it.
func lacks(path string, visited map[string]bool) (lacking []string) {
	file, err := pe.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	imports, _ := file.ImportedSymbols() // a file whose table cannot be read has nothing to name
	needed := map[string][]string{}
	for _, entry := range imports {
		function, library, _ := strings.Cut(entry, ":")
		needed[library] = append(needed[library], function)
	}
	for library, functions := range needed {
		if visited[strings.ToLower(library)] {
			continue
		}
		visited[strings.ToLower(library)] = true
		lacking = append(lacking, lacksOf(filepath.Dir(path), library, functions, visited)...)
	}
	slices.Sort(lacking)
	return lacking
}

func lacksOf(dir, library string, functions []string, visited map[string]bool) (lacking []string) {
	beside := filepath.Join(dir, library)
	_, absent := os.Stat(beside)
	m, err := windows.LoadLibraryEx(beside, 0, windows.LOAD_WITH_ALTERED_SEARCH_PATH)
	if absent != nil {
		m, err = windows.LoadLibrary(library)
	}
	switch {
	case err != nil && absent == nil:
		return lacks(beside, visited)
	case err != nil:
		return []string{library}
	}
	for _, function := range functions {
		if _, err := windows.GetProcAddress(m, function); err != nil {
			lacking = append(lacking, function+" of "+library)
		}
	}
	return lacking
}
