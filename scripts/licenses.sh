#!/usr/bin/env bash
# Prints the licence and notice files of Go and of every module in the given shale binary.
set -euo pipefail
modules=$(go version -m "$1" | awk '$1 == "dep" { print $2 }')
cd "$(dirname "$0")/.."

printf '==== Go\n\n'
cat "$(go env GOROOT)/LICENSE"
for module in $modules; do
	dir=$(go list -m -f '{{.Dir}}' "$module")
	find "$dir" -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -name 'NOTICE*' \) ! -name '*.go' | sort |
		while read -r file; do
			printf '\n==== %s\n\n' "$module${file#"$dir"}"
			cat "$file"
		done
done
