# docs/building.md describes these targets.

TAGS    ?=
PKG     ?= ./...
PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

NOGUI   := $(findstring nogui,$(TAGS))
CGO     := CGO_ENABLED=$(if $(NOGUI),0,1)
# With gcc, Fyne's OpenGL bindings take five minutes instead of half of one: it suggests a spelling for each of the
# thousands of errors that cgo provokes.
LINUX    = CC="$${CC:-$$(command -v clang || echo gcc)}"
MINGW   := x86_64-w64-mingw32
WINDOWS  = GOOS=windows GOARCH=amd64 CC="$$(command -v clang >/dev/null && echo clang --target=$(MINGW) || echo $(MINGW)-gcc)"
# Unoptimised, the vendors' SDKs compile in a fraction of the time. Only app/api/sdktest imports them.
export SDK_GOFLAGS := -tags=nogui '-gcflags=github.com/openai/...=-N -l' '-gcflags=github.com/anthropics/...=-N -l'
BUILD    = go build -tags '$(TAGS)' -ldflags '-X shale/app.version=$(VERSION) $(LINK)'

.PHONY: build install run test docs lint windows wine package precompile clean go
.NOTPARALLEL:

build: go
	@$(if $(NOGUI),,scripts/packages.sh window)
	$(CGO) $(LINUX) $(BUILD) -o bin/shale .

install: build
	@scripts/packages.sh runtime || echo "Going on without them; Shale may have to use the CPU alone." >&2
	@TAGS='$(TAGS)' scripts/install.sh '$(PREFIX)'

run: build
	@scripts/packages.sh runtime || echo "Going on without them; Shale may have to use the CPU alone." >&2
	@scripts/runtime.sh bin/shale
	@bin/shale setup --model starter
	bin/shale --model starter

test: go
	@scripts/packages.sh window runtime windows test
	@$(LINUX) scripts/test.sh $(PKG)

# The tests that compare the manual's generated parts with the code write them instead.
docs: go
	$(LINUX) SHALE_WRITE_DOCS=1 go test -count=1 -vet=off -run '^TestManual' ./installer/settings ./app/cli ./app/api/compat

# Each check reuses what `make test` compiled: the SDKs' tests without cgo, and all else with -race.
SDK    = $$(go list $(PKG) | sed -n 's|^shale\(.*/sdktest\)$$|.\1|p')
OTHERS = $$(go list $(PKG) | sed '/sdktest$$/d; s|^shale|.|')
# The linter's cache holds paths. Shared with a clone that was deleted or moved, it reports that clone's findings, even
# those that a comment there excused.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/lint$(CURDIR)
lint: go
	@scripts/packages.sh window
	@scripts/linter.sh
	$(LINUX) GOFLAGS=-race .cache/bin/golangci-lint run $(OTHERS)
	GOFLAGS="$$SDK_GOFLAGS" CGO_ENABLED=0 .cache/bin/golangci-lint run $(SDK) ./app/desktop
	$(LINUX) GOFLAGS=-race go vet $(OTHERS)
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go vet $(OTHERS)

windows: LINK = -extld $(MINGW)-gcc
windows: go
	@$(if $(NOGUI),,scripts/packages.sh windows)
	$(CGO) $(WINDOWS) $(BUILD) -o bin/shale.exe .

wine: go
	@scripts/packages.sh windows test
	@scripts/wine.sh $(OTHERS)

# What `make test` will compile, for a core that would otherwise wait for its downloads.
precompile: go
	@$(LINUX) go list -race -export -deps -test $(OTHERS) >/dev/null

package: go
	@scripts/packages.sh window windows package
	$(LINUX) VERSION=$(VERSION) scripts/package.sh

clean:
	rm -rf bin dist .cache

go:
	@command -v go >/dev/null || { echo "Building Shale needs Go. Install it from https://go.dev/dl and try again." >&2; exit 1; }
