# `make help` lists the targets. Those of one area live in mk/.
export YUBA_TOOLS ?= $(CURDIR)/.tools
export PATH := $(YUBA_TOOLS)/bin:$(PATH)
export CGO_ENABLED := 0
# The tag leaves out a transport of the Google Cloud Storage client that yuba never uses, but would start up.
TAGS := disable_grpc_modules
# The binary is stripped anyway, and debug information is a fifth of the compile time.
export GOFLAGS := -gcflags=all=-dwarf=false $(GOFLAGS) -trimpath -tags=$(TAGS)
# An older Go, conda-forge's included, then fetches the release that go.mod asks for.
export GOTOOLCHAIN ?= auto
export CHECKPOINT_DISABLE := 1

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/yuba/yuba/internal/cli.version=$(VERSION)

# Older makes look commands up in the PATH that they started with, unless a shell runs them.
GO := env go
# The analysers read every library, and spend much of their time collecting garbage.
LESS_GC := GOGC=400 GOMEMLIMIT=6GiB

# Groups in tools/. The files in mk/ add theirs.
TEST_TOOLS := core providers reference policy
E2E_TOOLS := large-providers kubernetes moto postgres

SCRIPTS := .ci/run tools/install examples/demo e2e/aws/node-root e2e/operator/cluster

.DEFAULT_GOAL := build
.PHONY: build test e2e lint vet toolchain help

include $(wildcard mk/*.mk)

build: toolchain ## Build bin/yuba
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/yuba ./cmd/yuba

test: build ## Run the tests
	@tools/install $(TEST_TOOLS)
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -count=1 -timeout 25m ./...

E2E = YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -count=1 -timeout 40m -tags e2e,$(TAGS)

# The operator's pods run alone. They take all the processors, and the etcd of other tests would miss its deadlines.
e2e: build ## Run the end-to-end suite, with real servers
	@tools/install $(TEST_TOOLS) $(E2E_TOOLS)
	$(E2E) ./e2e/operator
	$(E2E) $$(go list -tags e2e,$(TAGS) ./e2e/... | grep -v '/e2e/operator$$')

# ShellCheck takes a template's variables for unset ones (SC2154).
# The linter caches findings by content but keeps their absolute paths, so it would report another checkout's files.
lint: toolchain ## Run golangci-lint and ShellCheck
	@tools/install lint
	env shellcheck --severity=warning $(SCRIPTS)
	env shellcheck --severity=warning --exclude=SC2154 internal/cluster/aws/files/cluster/boot.sh.tftpl
	env $(LESS_GC) GOLANGCI_LINT_CACHE='$(YUBA_TOOLS)/lint-cache$(CURDIR)' golangci-lint run

vet: toolchain ## Run go vet
	env $(LESS_GC) go vet -tags e2e,$(TAGS) ./...

toolchain:
	@command -v git >/dev/null || tools/install git
	@go list -m >/dev/null 2>&1 || tools/install go

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /|/' | sort | awk -F'|' '{printf "%-16s %s\n", $$1, $$2}'
