package filedialog

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/sqweek/dialog"
	"golang.org/x/sys/windows"
)

// Ask blocks until the user has chosen or ctx ends. It returns no paths if the user has cancelled.
func Ask(ctx context.Context, r Request) (paths []string, err error) {
	type outcome struct {
		path string
		err  error
	}
	done := make(chan outcome, 1)
	go func() { // nothing can close the dialog from outside, so it may outlive ctx
		path, err := show(r)
		done <- outcome{path, err}
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case o := <-done:
		if errors.Is(o.err, dialog.ErrCancelled) {
			return nil, nil
		}
		if o.err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNone, o.err)
		}
		return []string{o.path}, nil
	}
}

// show keeps its thread, which thus ends with the goroutine: the shell's dialogs need a COM apartment of their own.
func show(r Request) (string, error) {
	runtime.LockOSThread()
	if err := windows.CoInitializeEx(0, windows.COINIT_APARTMENTTHREADED); err != nil {
		return "", err
	}
	defer windows.CoUninitialize()
	if r.Kind == Folder {
		return dialog.Directory().Title(r.Title).Browse()
	}
	file := dialog.File().Title(r.Title).SetStartFile(r.Name)
	if r.Ending != "" {
		file.Filter("*"+r.Ending, strings.TrimPrefix(r.Ending, "."))
	}
	if r.Kind == Save {
		return file.Save()
	}
	return file.Load()
}
