; The installer for Windows. scripts/package.sh defines VERSION, FILES, ICON and OUTPUT.
Unicode true
Target amd64-unicode
ManifestDPIAware true
RequestExecutionLevel user
Name "Shale"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\Shale"

!include LogicLib.nsh
!include MUI2.nsh
!include WinMessages.nsh

!define CURRENT "Software\Microsoft\Windows\CurrentVersion"
!define ENTRY "${CURRENT}\Uninstall\Shale"
!define HOME "$LOCALAPPDATA\Shale"
!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_RUN "$INSTDIR\shalew.exe"

!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Windows does not let a running program be opened for writing.
!macro AwaitQuit program
	${DoWhile} ${FileExists} "$INSTDIR\${program}"
		ClearErrors
		FileOpen $0 "$INSTDIR\${program}" a
		${IfNot} ${Errors}
			FileClose $0
			${Break}
		${EndIf}
		${If} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "Shale is running. Quit it from its tray icon, then choose Retry." /SD IDCANCEL IDCANCEL`
			Abort "Shale is running."
		${EndIf}
	${Loop}
!macroend

; The program changes PATH, since an installer's strings are too short for a long one.
!macro ChangePath verb
	nsExec::ExecToLog '"$INSTDIR\shale.exe" path ${verb}'
	Pop $0
!macroend

Section
	!insertmacro AwaitQuit shalew.exe
	!insertmacro AwaitQuit shale.exe
	${If} ${FileExists} "$INSTDIR\shale.exe"
		RMDir /r "$INSTDIR\runtime" ; of the version before
	${EndIf}
	SetOutPath "$INSTDIR"
	File /r "${FILES}/*"
	WriteUninstaller "$INSTDIR\uninstall.exe"
	CreateShortcut "$SMPROGRAMS\Shale.lnk" "$INSTDIR\shalew.exe"
	!insertmacro ChangePath add
	SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=2000

	WriteRegStr HKCU "${ENTRY}" DisplayName "Shale"
	WriteRegStr HKCU "${ENTRY}" DisplayVersion "${VERSION}"
	WriteRegStr HKCU "${ENTRY}" DisplayIcon "$INSTDIR\shalew.exe"
	WriteRegStr HKCU "${ENTRY}" InstallLocation "$INSTDIR"
	WriteRegStr HKCU "${ENTRY}" UninstallString '"$INSTDIR\uninstall.exe"'
	WriteRegStr HKCU "${ENTRY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
	WriteRegDWORD HKCU "${ENTRY}" NoModify 1
	WriteRegDWORD HKCU "${ENTRY}" NoRepair 1
SectionEnd

Section Uninstall
	!insertmacro AwaitQuit shalew.exe
	!insertmacro AwaitQuit shale.exe
	!insertmacro ChangePath remove
	SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=2000
	Delete "$SMPROGRAMS\Shale.lnk"
	DeleteRegKey HKCU "${ENTRY}"
	DeleteRegValue HKCU "${CURRENT}\Run" Shale
	DeleteRegValue HKCU "${CURRENT}\Explorer\StartupApproved\Run" Shale

	; File by file, since /D may have named a folder that holds others.
	RMDir /r "$INSTDIR\runtime"
	Delete "$INSTDIR\shale.exe"
	Delete "$INSTDIR\shalew.exe"
	Delete "$INSTDIR\libffi-8.dll"
	Delete "$INSTDIR\LICENSE"
	Delete "$INSTDIR\THIRD_PARTY_NOTICES.md"
	Delete "$INSTDIR\THIRD_PARTY_LICENSES.txt"
	Delete "$INSTDIR\uninstall.exe"
	RMDir "$INSTDIR"

	${If} ${FileExists} "${HOME}\*.*"
	${AndIf} ${Cmd} `MessageBox MB_YESNO|MB_ICONQUESTION|MB_DEFBUTTON2 "Also delete the models and runtimes that Shale has downloaded to ${HOME}?$\n$\nChats, settings and models in other folders stay." /SD IDNO IDYES`
		RMDir /r "${HOME}\models"
		RMDir /r "${HOME}\runtimes"
		RMDir /r "${HOME}\prompts"
	${EndIf}
SectionEnd
