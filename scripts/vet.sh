#!/usr/bin/env bash
# Runs go vet on the given packages. Only the binding packages, which get addresses from native libraries as
# integers, are spared the unsafeptr check.
set -euo pipefail

bindings=()
others=()
packages=$(go list "$@")
for package in $packages; do
	case $package in
	shale/engine/ggml* | shale/engine/llama* | shale/telemetry/*) bindings+=("$package") ;;
	*) others+=("$package") ;;
	esac
done
if ((${#others[@]})); then go vet "${others[@]}"; fi
if ((${#bindings[@]})); then go vet -unsafeptr=false "${bindings[@]}"; fi
