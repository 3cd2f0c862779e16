#!/usr/bin/env bash
# Builds into the given folder the stand-in DLLs of the Windows tests.
set -euo pipefail
cd "$1"
mingw=x86_64-w64-mingw32

# Visual C++ runtimes that state their version.
for minor in 39 40; do
	printf '1 VERSIONINFO\nFILEVERSION 14,%d,1,0\nBEGIN\nEND\n' "$minor" | $mingw-windres -J rc -o version.o
	echo 'void lock(void) {}' | $mingw-gcc -shared -o msvcp140.dll version.o -xc -
	cp msvcp140.dll "14.$minor.dll"
done
# A library that needs one.
echo 'void lock(void); void run(void) { lock(); }' | $mingw-gcc -shared -o user.dll -xc - -xnone msvcp140.dll
# A backend that loads a library by its bare name, long after its own load.
printf '#include <windows.h>\nvoid *load_later(char *name) { return LoadLibraryA(name); }' | $mingw-gcc -shared -o backend.dll -xc -
