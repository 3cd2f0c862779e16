// Package userpath puts a folder on a Windows user's PATH.
package userpath

import (
	"slices"
	"strings"
)

// edited adds or removes dir, and leaves the other entries as they were written.
func edited(list, dir string, wanted bool) string {
	same := func(entry string) bool {
		return strings.EqualFold(strings.TrimRight(strings.Trim(entry, `" `), `\`), dir)
	}
	switch entries := strings.Split(list, ";"); {
	case !wanted:
		return strings.Join(slices.DeleteFunc(entries, same), ";")
	case slices.ContainsFunc(entries, same):
		return list
	case list == "":
		return dir
	}
	return list + ";" + dir
}
