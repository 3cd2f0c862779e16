package awake

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// reasonContext is REASON_CONTEXT with a simple string.
type reasonContext struct {
	version, flags uint32
	text           *uint16
	_              [2]uintptr // the rest of the union
}

// hold makes a power request, which `powercfg /requests` lists. It lasts while its handle is open.
func hold() (release func(), err error) {
	const simpleString, systemRequired = 1, 1
	kernel := windows.NewLazySystemDLL("kernel32.dll")
	why := reasonContext{flags: simpleString, text: windows.StringToUTF16Ptr(reason)}
	// HANDLE PowerCreateRequest(PREASON_CONTEXT Context);
	request, _, err := kernel.NewProc("PowerCreateRequest").Call(uintptr(unsafe.Pointer(&why)))
	if windows.Handle(request) == windows.InvalidHandle {
		return nil, err
	}
	release = func() { _ = windows.CloseHandle(windows.Handle(request)) }
	// BOOL PowerSetRequest(HANDLE PowerRequest, POWER_REQUEST_TYPE RequestType);
	if ok, _, err := kernel.NewProc("PowerSetRequest").Call(request, systemRequired); uint32(ok) == 0 {
		release()
		return nil, err
	}
	return release, nil
}
