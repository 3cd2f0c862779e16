#!/usr/bin/env bash
# Gets llama.cpp and the four small models that the tests use, then tests the given packages.
set -euo pipefail
cd "$(dirname "$0")/.."

# Outside the clone, so that every clone shares the downloads, and apart from the user's own Shale home.
export SHALE_TEST_HOME=${SHALE_TEST_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/shale-build/home}

shale=.cache/bin/shale-nogui
CGO_ENABLED=0 go build -tags nogui -o "$shale" .

export SHALE_HOME=$SHALE_TEST_HOME
scripts/runtime.sh "$shale"
SHALE_TEST_RUNTIME=$("$shale" setup --print runtime)
SHALE_TEST_STARTER=$("$shale" setup --model starter --print model)
SHALE_TEST_SMOL=$("$shale" setup --model HuggingFaceTB/SmolLM2-135M-Instruct --print model)
SHALE_TEST_VISION=$("$shale" setup --model starter-vision --print model)
SHALE_TEST_MMPROJ=$("$shale" setup --model starter-vision --print mmproj)
SHALE_TEST_EMBED=$("$shale" setup --model sentence-transformers/all-MiniLM-L6-v2 --print model)
export SHALE_TEST_RUNTIME SHALE_TEST_STARTER SHALE_TEST_SMOL SHALE_TEST_VISION SHALE_TEST_MMPROJ SHALE_TEST_EMBED
unset SHALE_HOME SHALE_RUNTIME

# ggml passes over Mesa's software Vulkan device unless it is named. Named twice, it is two cards.
export GGML_VK_VISIBLE_DEVICES=0,0
# Debian 12's release of that driver corrupts its heap under ggml; lavapipe.c says how, and works around it.
mesa=$(dpkg-query -W -f '${Version}' mesa-vulkan-drivers 2>/dev/null || true)
if [[ $mesa ]] && dpkg --compare-versions "$mesa" lt 23; then
	gcc -shared -fPIC -o .cache/lavapipe.so engine/enginetest/testdata/lavapipe.c
	echo '{"file_format_version": "1.0.0", "ICD": {"api_version": "1.3.0", "library_path": "./lavapipe.so"}}' >.cache/lavapipe.json
	export VK_DRIVER_FILES=$PWD/.cache/lavapipe.json
fi

# The vendors' SDKs take minutes to compile for the race detector, and the server that they call has its own tests.
packages=$(go list "$@")
status=0
if others=$(grep -v /sdktest$ <<<"$packages"); then
	# Those that use the GPU device take turns at it and take longest, so they start first.
	mapfile -t ordered < <(awk '/\/engine(\/runner|\/bench)?$/ { print; next } { rest = rest $0 "\n" } END { printf "%s", rest }' <<<"$others")
	go test -race -vet=off -p 5 -timeout 30m "${ordered[@]}" || status=$?
fi
if sdk=$(grep /sdktest$ <<<"$packages"); then
	GOFLAGS=${SDK_GOFLAGS:-} CGO_ENABLED=0 go test -vet=off -timeout 30m "$sdk" || status=$?
fi
exit "$status"
