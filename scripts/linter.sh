#!/usr/bin/env bash
# Puts the pinned golangci-lint in .cache/bin: conda-forge's build where micromamba is at hand, since compiling it
# takes minutes.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.12.2
bin=$PWD/.cache/bin
stamp=$bin/golangci-lint.$version
[[ -x $bin/golangci-lint && -f $stamp ]] && exit 0

echo "Installing golangci-lint $version" >&2
mkdir -p "$bin"
rm -f "$bin"/golangci-lint*
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if command -v micromamba >/dev/null && micromamba create -qy -p "$work/env" -c conda-forge "golangci-lint=$version"; then
	cp "$work/env/bin/golangci-lint" "$bin"
else
	CGO_ENABLED=0 GOBIN=$bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
touch "$stamp"
