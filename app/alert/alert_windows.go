package alert

import "golang.org/x/sys/windows"

func show(text string) error {
	wide, err := windows.UTF16PtrFromString(text)
	if err == nil {
		_, err = windows.MessageBox(0, wide, windows.StringToUTF16Ptr("Shale"), windows.MB_OK|windows.MB_ICONWARNING)
	}
	return err
}
