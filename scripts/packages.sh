#!/usr/bin/env bash
# Installs the system packages that are missing for the given groups: window, runtime, windows, test, package, npm.
set -euo pipefail

manager=none
for candidate in apt-get dnf pacman; do
	if command -v "$candidate" >/dev/null; then
		manager=$candidate
		break
	fi
done

names() {
	case $1 in
	apt-get/window) echo clang gcc libc6-dev pkg-config libgl-dev libgl1-mesa-dri libx11-dev libxcursor-dev libxi-dev libxinerama-dev libxrandr-dev libxxf86vm-dev ;;
	apt-get/runtime) echo ca-certificates libffi8 libgomp1 libvulkan1 mesa-vulkan-drivers ;;
	apt-get/windows) echo gcc-mingw-w64-x86-64 ;;
	apt-get/test) echo dbus imagemagick wine wine64 xauth xclip xdotool xvfb ;;
	dnf/window) echo clang gcc pkgconf-pkg-config mesa-libGL-devel mesa-dri-drivers libX11-devel libXcursor-devel libXi-devel libXinerama-devel libXrandr-devel libXxf86vm-devel ;;
	dnf/runtime) echo ca-certificates libffi libgomp vulkan-loader mesa-vulkan-drivers ;;
	dnf/windows) echo mingw64-gcc ;;
	dnf/test) echo dbus-daemon ImageMagick wine-core xorg-x11-xauth xclip xdotool xorg-x11-server-Xvfb ;;
	pacman/window) echo clang gcc pkgconf libglvnd mesa libx11 libxcursor libxi libxinerama libxrandr libxxf86vm ;;
	pacman/runtime) echo ca-certificates libffi vulkan-icd-loader vulkan-intel vulkan-radeon vulkan-swrast ;;
	pacman/windows) echo mingw-w64-gcc ;;
	pacman/test) echo dbus imagemagick wine xorg-xauth xclip xdotool xorg-server-xvfb ;;
	apt-get/package) echo dpkg imagemagick nsis zip ;;
	dnf/package) echo dpkg ImageMagick mingw32-nsis zip ;;
	pacman/package) echo dpkg imagemagick zip ;;
	*/npm) echo npm ;;
	*)
		echo "There is no package group ${1#*/}." >&2
		return 1
		;;
	esac
}

installed() {
	case $manager in
	apt-get) [[ $(dpkg-query -W -f '${Status}' "$1" 2>/dev/null) == *" ok installed"* ]] ;;
	dnf) rpm -q --whatprovides "$1" >/dev/null 2>&1 ;;
	pacman) pacman -T "$1" >/dev/null ;;
	*) false ;;
	esac
}

missing=()
for group in "$@"; do
	list=$(names "${manager/none/apt-get}/$group")
	for name in $list; do
		installed "$name" || missing+=("$name")
	done
done
((${#missing[@]})) || exit 0

if [[ $manager == none ]]; then
	echo "Found no apt, dnf or pacman. If the next step fails, install what Debian calls: ${missing[*]}" >&2
	exit 0
fi

as_root() {
	if ((EUID == 0)); then "$@"; else command -v sudo >/dev/null && sudo "$@"; fi
}

install() {
	case $manager in
	apt-get)
		# One broken source fails the update, while the others may still have all that is needed.
		as_root apt-get update -qq || true
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
			-o DPkg::Lock::Timeout=120 "$@" >/dev/null
		;;
	dnf) as_root dnf install -y "$@" ;;
	pacman) as_root pacman -S --needed --noconfirm "$@" ;;
	esac
}

echo "Installing system packages: ${missing[*]}" >&2
if ! install "${missing[@]}"; then
	echo "Could not install them. As root, use $manager to install: ${missing[*]}" >&2
	exit 1
fi
