#!/usr/bin/env bash
# Runs the Windows build's tests of the given packages under Wine. Those that need llama.cpp or a model skip.
set -euo pipefail
cd "$(dirname "$0")/.."

WINEPREFIX=$(mktemp -d)
export WINEPREFIX WINEDEBUG=-all DISPLAY=''
export LC_ALL=C.UTF-8 # Wine stores file names in the locale's encoding
export WINEDLLOVERRIDES='winedbg.exe,winemenubuilder.exe=d;msvcp140=n,b' # Wine's own would hide the tests' stand-in
finish() {
	wineserver -k || true # it fails if the server has already left
	wineserver -w
	rm -rf "$WINEPREFIX"
}
trap finish EXIT

# Filling a prefix takes half a minute. One with Wine's own DLLs linked into it is enough.
drive=$WINEPREFIX/drive_c
builtins=$(find /usr/lib* /opt -maxdepth 4 -type d -path '*wine*/x86_64-windows' -print -quit 2>/dev/null || true)
mkdir -p "$drive"/{windows/system32,temp,user/local,user/roaming,dlls} "$WINEPREFIX/dosdevices"
echo disable >"$WINEPREFIX/.update-timestamp"
ln -s ../drive_c "$WINEPREFIX/dosdevices/c:"
ln -s / "$WINEPREFIX/dosdevices/z:"
ln -s "${builtins:?The 64-bit DLLs of Wine are not installed.}"/* "$drive/windows/system32"
# Go's runtime needs this one, which Wine has only from version 8.15.
prng=$drive/windows/system32/bcryptprimitives.dll
[[ -e $prng ]] || x86_64-w64-mingw32-gcc -shared -o "$prng" telemetry/testdata/fakes/prng.c -ladvapi32
engine/ggml/testdata/windows/build.sh "$drive/dlls"
wine=$(command -v /usr/lib/wine/wine64 || echo wine) # Debian's wrapper asks for 32-bit Wine on every start
wineserver --persistent
"$wine" wineboot --init >/dev/null 2>&1 # else programs that start together wait five minutes for it

export CGO_ENABLED=0 GOOS=windows GOARCH=amd64

# Wine 8 answers Go's way of deleting a file with an error that Go does not expect. Each test binary gets a file that
# chooses Go's other way, the one for older Windows.
replace=
while read -r name dir; do
	file=$WINEPREFIX/$name.go
	cat >"$file" <<-EOF
		package ${name}_test

		import _ "unsafe"

		//go:linkname deleteTheOldWay internal/syscall/windows.TestDeleteatFallback
		var deleteTheOldWay bool

		func init() { deleteTheOldWay = true }
	EOF
	replace+="${replace:+,}\"$dir/old_wine_test.go\": \"$file\""
done < <(go list -tags nogui -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Name}} {{.Dir}}{{end}}' "$@" | grep .)
echo "{\"Replace\": {$replace}}" >"$WINEPREFIX/overlay.json"

unset "${!SHALE_@}"
# A test's output goes through a file. Under Wine every child inherits it, and one that lingers would hold a pipe open.
cat >"$WINEPREFIX/run" <<'END'
output=$(mktemp -p "$WINEPREFIX")
export TEMP='C:\temp' TMP='C:\temp' USERPROFILE='C:\user' LOCALAPPDATA='C:\user\local' APPDATA='C:\user\roaming'
SHALE_TEST_DLLS='C:\dlls' "$@" >"$output" 2>&1
status=$?
cat "$output"
exit "$status"
END
go test -tags nogui -overlay "$WINEPREFIX/overlay.json" -ldflags '-s -w -checklinkname=0' -vet=off -count=1 -timeout 5m \
	-exec "sh $WINEPREFIX/run $wine" "$@"
