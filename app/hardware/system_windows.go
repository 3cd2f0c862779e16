package hardware

import (
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// setCVariable changes the copies of the environment that Windows' two C libraries take when they are loaded.
func setCVariable(name, value string) {
	entry, err := windows.UTF16PtrFromString(name + "=" + value)
	for _, library := range []string{"ucrtbase.dll", "msvcrt.dll"} {
		if put := windows.NewLazySystemDLL(library).NewProc("_wputenv"); err == nil && put.Find() == nil {
			_, _, _ = put.Call(uintptr(unsafe.Pointer(entry))) // int _wputenv(const wchar_t *); no value removes the variable
		}
	}
}

// hideWindow keeps a console from flashing up for the child.
func hideWindow(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}
