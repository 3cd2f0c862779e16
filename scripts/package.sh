#!/usr/bin/env bash
# Writes the packages for Linux and Windows, x64, to dist/. Arguments narrow that to "linux" or "windows".
# QUICK=1 compresses lightly. LINUX_RUNTIME and WINDOWS_RUNTIME name folders with a Vulkan pack to ship.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

build=${VERSION:-dev}
# Debian wants a version to begin with a digit, which a commit's name need not.
version=$(sed -n 's/^Version = "\(.*\)"/\1/p' FyneApp.toml)
if [[ $build =~ ^v?[0-9]+\.[0-9] ]]; then version=${build#v}; else version+="+$build"; fi
version=${version//[^A-Za-z0-9.+~]/.}

source=$PWD/installer/packaging
dist=$PWD/dist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist"
level=9 nsis_compressor="/SOLID lzma"
if [[ -n ${QUICK:-} ]]; then level=1 nsis_compressor=zlib; fi

# compile OUTPUT [LINKER FLAGS]
compile() { CGO_ENABLED=1 go build -trimpath -ldflags "-w -X shale/app.version=$build ${2:-}" -o "$1" .; }

# papers FOLDER PROGRAM
papers() {
	mkdir -p "$1"
	cp LICENSE THIRD_PARTY_NOTICES.md "$1"
	scripts/licenses.sh "$2" >"$1/THIRD_PARTY_LICENSES.txt"
}

# ship_runtime PLATFORM GIVEN FOLDER copies the given pack to the folder, or else one that it can download.
ship_runtime() {
	local pack=$2 home=${XDG_CACHE_HOME:-$HOME/.cache}/shale-build/package-$1
	if [[ -z $pack && $1 == linux ]]; then
		pack=$(
			export SHALE_HOME=$home SHALE_RUNTIME=
			scripts/runtime.sh "$work/tar/shale" && "$work/tar/shale" setup --print runtime
		) || pack=
	elif [[ -z $pack ]]; then
		pack=$(SHALE_HOME=$home go run ./installer/packaging/getpack windows/amd64) || pack=
	fi
	if [[ -z $pack ]]; then
		echo "The packages for $1 go without llama.cpp. Shale will download it at first launch." >&2
		return
	fi
	cp -a "$pack/." "$3"
	chmod -R u=rwX,go=rX "$3"
}

package_linux() {
	local tar=$work/tar deb=$work/deb name=shale-$version-linux-x64
	CC=${CC:-$(command -v clang || echo gcc)} compile "$tar/shale"
	ship_runtime linux "${LINUX_RUNTIME:-}" "$tar/runtime"
	papers "$tar" "$tar/shale"
	cp assets/icon.svg "$tar/shale.svg"
	cp "$source/shale.desktop" "$tar"
	tar -C "$work" --owner=0 --group=0 --transform "s,^tar,$name,S" -c tar | gzip "-$level" >"$dist/$name.tar.gz"

	install -Dm755 "$tar/shale" "$deb/usr/bin/shale"
	install -Dm644 "$tar/shale.desktop" -t "$deb/usr/share/applications"
	install -Dm644 "$tar/shale.svg" -t "$deb/usr/share/icons/hicolor/scalable/apps"
	install -Dm644 "$tar"/THIRD_PARTY_* docs/*.md -t "$deb/usr/share/doc/shale"
	install -Dm644 LICENSE "$deb/usr/share/doc/shale/copyright"
	if [[ -d $tar/runtime ]]; then
		mkdir -p "$deb/usr/lib/shale"
		mv "$tar/runtime" "$deb/usr/lib/shale"
	fi
	local size libc
	size=$(du -sk "$deb" | cut -f1)
	libc=$(grep -raoh 'GLIBC_2\.[0-9]*' "$deb/usr" | sort -uV | tail -1)
	mkdir "$deb/DEBIAN"
	sed "s/@VERSION@/$version/; s/@SIZE@/$size/; s/@LIBC@/${libc#GLIBC_}/" "$source/control" >"$deb/DEBIAN/control"
	dpkg-deb --root-owner-group "-Z$([[ -n ${QUICK:-} ]] && echo gzip || echo xz)" "-z$level" --build "$deb" "$dist/shale_${version}_amd64.deb" >/dev/null
}

package_windows() {
	local name=shale-$version-windows-x64 mingw=x86_64-w64-mingw32
	local files=$work/$name cc=$mingw-gcc
	command -v clang >/dev/null && cc="clang --target=$mingw"
	convert assets/icon.png -define icon:auto-resize=256,48,32,16 "$work/shale.ico"
	sed "s/@VERSION@/$version/" "$source/shale.rc" >"$work/shale.rc"
	$mingw-windres -I "$work" "$work/shale.rc" "$work/resources.o"
	# A Windows program either has a console or has none, so there are two.
	local link="-extld $mingw-gcc -extldflags $work/resources.o"
	GOOS=windows GOARCH=amd64 CC=$cc compile "$files/shale.exe" "$link"
	GOOS=windows GOARCH=amd64 CC=$cc compile "$files/shalew.exe" "$link -H windowsgui"
	# Package ffi unpacks this into the user's cache folder, and where it cannot, looks beside the program.
	install -m644 "$(go list -m -f '{{.Dir}}' github.com/jupiterrider/ffi)/assets/libffi/windows_amd64/libffi-8.dll" "$files"
	ship_runtime windows "${WINDOWS_RUNTIME:-}" "$files/runtime"
	papers "$files" "$files/shale.exe"
	rm -f "$dist/$name.zip"
	(cd "$work" && zip -qr "-$level" "$dist/$name.zip" "$name")
	LC_ALL=C.UTF-8 makensis -V2 "-XSetCompressor $nsis_compressor" "-DVERSION=$version" "-DFILES=$files" "-DICON=$work/shale.ico" \
		"-DOUTPUT=$dist/$name-setup.exe" "$source/shale.nsi"
}

(($#)) || set -- linux windows
for system in "$@"; do
	case $system in
	linux | windows) "package_$system" ;;
	*)
		echo "There are no packages for $system. Choose linux or windows." >&2
		exit 2
		;;
	esac
done
ls -1 "$dist"/*"$version"*
