package hardware

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"
)

func TestVariablesAreHiddenFromC(t *testing.T) {
	const name = "HIP_VISIBLE_DEVICES"
	t.Setenv(name, "")
	t.Setenv(hiddenVariables, "")
	seenBy := func() (count int) {
		for _, library := range []string{"ucrtbase.dll", "msvcrt.dll"} {
			if value, _, _ := windows.NewLazySystemDLL(library).NewProc("getenv").Call(uintptr(unsafe.Pointer(&[]byte(name + "\x00")[0]))); value != 0 {
				count++
			}
		}
		return count
	}
	if setVariable(name, "1"); seenBy() != 2 {
		t.Fatal("C does not see the test's variable")
	}
	if ShowAllCards(); seenBy() != 0 {
		t.Error("C still sees the variable")
	}
}
