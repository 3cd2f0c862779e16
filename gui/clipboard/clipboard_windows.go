package clipboard

import (
	"context"
	"errors"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The standard formats.
const (
	cfDIB   = 8
	cfHDROP = 15
)

// mostBitmapBytes is a bitmap of 8,192 pixels square, which packs to far less.
const mostBitmapBytes = 257 << 20

func read(ctx context.Context, mostBytes int) (Content, error) {
	format, data, err := fetch(ctx)
	if err == nil && format == cfHDROP {
		return Content{Files: droppedFiles(data)}, nil
	}
	if err == nil && format == cfDIB {
		data, err = bitmapToPNG(data)
	}
	switch {
	case err != nil:
		return Content{}, unreadable(err)
	case len(data) > mostBytes:
		return Content{}, tooLarge(mostBytes)
	}
	return Content{Picture: data}, nil
}

// fetch copies the best format on offer, or nothing. Other programs wait while the clipboard is open.
func fetch(ctx context.Context) (format uintptr, data []byte, err error) {
	runtime.LockOSThread() // the clipboard is open to one thread
	defer runtime.UnlockOSThread()
	user32 := windows.NewLazySystemDLL("user32.dll")
	for {
		if opened, _, _ := user32.NewProc("OpenClipboard").Call(0); opened != 0 {
			break
		}
		select {
		case <-ctx.Done():
			return 0, nil, errors.New("another program keeps it open")
		case <-time.After(20 * time.Millisecond):
		}
	}
	defer func() { _, _, _ = user32.NewProc("CloseClipboard").Call() }()

	name := []uint16{'P', 'N', 'G', 0} // what browsers and the Snipping Tool offer beside a bitmap
	png, _, _ := user32.NewProc("RegisterClipboardFormatW").Call(uintptr(unsafe.Pointer(&name[0])))
	for _, format := range []uintptr{cfHDROP, png, cfDIB} {
		if handle, _, _ := user32.NewProc("GetClipboardData").Call(format); handle != 0 {
			data, err := copyGlobal(handle)
			return format, data, err
		}
	}
	return 0, nil, nil
}

func copyGlobal(handle uintptr) ([]byte, error) {
	kernel32 := windows.NewLazySystemDLL("kernel32.dll")
	size, _, _ := kernel32.NewProc("GlobalSize").Call(handle)
	if size == 0 || size > mostBitmapBytes {
		return nil, errors.New("its picture is empty or too large")
	}
	address, _, err := kernel32.NewProc("GlobalLock").Call(handle)
	if address == 0 {
		return nil, err
	}
	defer func() { _, _, _ = kernel32.NewProc("GlobalUnlock").Call(handle) }()
	data := make([]byte, size)
	return data, windows.ReadProcessMemory(windows.CurrentProcess(), address, &data[0], size, nil)
}
