#!/usr/bin/env bash
# Installs bin/shale under the given prefix, with llama.cpp's Vulkan and CPU libraries. DESTDIR stages it elsewhere.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

prefix=${1/#\~/$HOME} # make leaves a tilde as it is
if [[ $prefix != /* ]]; then
	echo "PREFIX must be an absolute path, such as $HOME/.local or /usr/local, and not '$prefix'." >&2
	exit 2
fi
root=${DESTDIR:-}$prefix
if ! mkdir -p "$root/bin" "$root/lib/shale" 2>/dev/null || [[ ! -w $root/bin || ! -w $root/lib/shale ]]; then
	echo "You may not write to $root. Choose another PREFIX, or run make build and then sudo $0 $prefix." >&2
	exit 1
fi

# Everything is fetched before anything is replaced.
export SHALE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/shale-build/package-linux SHALE_RUNTIME=
scripts/runtime.sh bin/shale
pack=$(bin/shale setup --print runtime)
runtime=$root/lib/shale/runtime
rm -rf "$runtime.new"
cp -a "$pack/." "$runtime.new"
chmod -R u=rwX,go=rX "$runtime.new"

rm -rf "$runtime"
mv "$runtime.new" "$runtime"
install -m755 bin/shale "$root/bin/shale"
install -Dm644 LICENSE THIRD_PARTY_NOTICES.md -t "$root/share/doc/shale"
if [[ ${TAGS:-} != *nogui* ]]; then
	install -Dm644 installer/packaging/shale.desktop -t "$root/share/applications"
	install -Dm644 assets/icon.svg "$root/share/icons/hicolor/scalable/apps/shale.svg"
fi

echo "Installed $root/bin/shale."
if [[ :$PATH: != *":$prefix/bin:"* ]]; then
	echo "Add $prefix/bin to your PATH, so that terminals and the desktop's menu find it."
fi
