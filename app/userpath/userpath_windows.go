package userpath

import (
	"errors"

	"golang.org/x/sys/windows/registry"
)

// Set adds or removes dir. Programs that start afterwards see the change.
func Set(dir string, wanted bool) error {
	key, _, err := registry.CreateKey(registry.CURRENT_USER, "Environment", registry.QUERY_VALUE|registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	list, _, err := key.GetStringValue("Path")
	if err != nil && !errors.Is(err, registry.ErrNotExist) {
		return err
	}
	return key.SetExpandStringValue("Path", edited(list, dir, wanted))
}
