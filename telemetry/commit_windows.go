package telemetry

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// memoryStatus is MEMORYSTATUSEX.
type memoryStatus struct {
	length, _                    uint32
	ramBytes, _                  int64
	commitBytes, freeCommitBytes int64
	_                            [3]int64
}

// Commit returns how much all programs together may allocate, which is RAM and page files, and how much of that is
// left. Both count what the page files can still grow by. They are zero if unknown.
func Commit() (totalBytes, freeBytes int64) {
	status := memoryStatus{length: uint32(unsafe.Sizeof(memoryStatus{}))}
	get := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if ok, _, _ := get.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return 0, 0
	}
	files := pageFiles{entries: pagingFiles(), sizeBytes: status.commitBytes - status.ramBytes, ramBytes: status.ramBytes, disk: volume}
	growth := files.growthBytes()
	return status.commitBytes + growth, status.freeCommitBytes + growth
}

func pagingFiles() []string {
	usual := []string{`?:\pagefile.sys`}
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management`, registry.QUERY_VALUE)
	if err != nil {
		return usual
	}
	defer key.Close()
	entries, _, err := key.GetStringsValue("PagingFiles")
	if err != nil {
		return usual
	}
	return entries
}

// volume returns zeros for a drive that is not there.
func volume(drive string) (freeBytes, totalBytes int64) {
	if drive == "?:" {
		drive = os.Getenv("SystemDrive")
	}
	var free, total uint64
	if root, err := windows.UTF16PtrFromString(drive + `\`); err == nil {
		_ = windows.GetDiskFreeSpaceEx(root, nil, &total, &free)
	}
	return int64(free), int64(total)
}
