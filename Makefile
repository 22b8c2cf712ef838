# The targets of this file need only Go and make, and download the programs that they use.

.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS = -X github.com/plimsoll-k8s/plimsoll/pkg/version.release=$(VERSION)
# gRPC's unused tracing links text/template, which prevents the linker from eliminating a quarter of the binary.
TAGS = grpcnotrace
FUZZTIME ?= 30s
LINT_VERSION = v2.15.0
# The cache directory of the sandbox's programs, which all checkouts share.
TOOL_CACHE = $(shell dirname "$$(GOCACHE= go env GOCACHE)")/plimsoll
LINT_DIR = $(TOOL_CACHE)/golangci-lint-$(LINT_VERSION)
ACTIONLINT ?= go tool -modfile=test/tools/actionlint/go.mod actionlint

.PHONY: help build test test-unit test-e2e fuzz programs demo sandbox soak generate lint lint-workflows

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the programs of cmd/ into bin/
	go build -tags $(TAGS) -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

test: test-unit test-e2e ## Run the unit and end-to-end tests

test-unit: ## Run the unit tests, with the race detector
	go test -race ./cmd/... ./pkg/...

# Go's test cache does not track the server binary, so -count=1 disables it. The server is built without TAGS, like
# the unit tests, so that both share the compiled dependencies.
test-e2e: programs ## Run the end-to-end tests against a real control plane and a server built with -race
	go build -race -ldflags '$(LDFLAGS)' -o bin/race/ ./cmd/metrics-server
	PLIMSOLL_SERVER='$(CURDIR)/bin/race/metrics-server' go test -count=1 -timeout=20m ./test/... $(TESTFLAGS)

# This uses grep because `go test -list` would start the cluster of every end-to-end package.
fuzz: ## Run every fuzz test for FUZZTIME (default 30s)
	@grep -rHo --include='*_test.go' --exclude-dir=tools '^func Fuzz[[:alnum:]_]*' cmd pkg test | \
		while IFS=': ' read -r file _ name; do \
			echo "$$name ($$file)"; \
			go test -run='^$$' -fuzz="^$$name\$$" -fuzztime='$(FUZZTIME)' "./$${file%/*}" || exit; \
		done

programs:
	@go run ./test/sandbox/cmd/sandbox programs

demo: build ## Show kubectl top and autoscaling in a temporary cluster
	@go build -o bin/ ./test/sandbox/cmd/sandbox
	@PLIMSOLL_SERVER=bin/metrics-server bin/sandbox demo

sandbox: build ## Keep the demo's cluster running until Ctrl-C
	@go build -o bin/ ./test/sandbox/cmd/sandbox
	@PLIMSOLL_SERVER=bin/metrics-server bin/sandbox up

soak: build programs ## Check for leaks under constant churn of pods and nodes (8 minutes)
	PLIMSOLL_SERVER='$(CURDIR)/bin/metrics-server' go test -count=1 -timeout=0 -v -tags=soak ./test/soak $(TESTFLAGS)

generate: ## Regenerate all generated files

lint: lint-workflows ## Run actionlint, go vet and golangci-lint
	@test -x '$(LINT_DIR)/golangci-lint' || \
		GOBIN='$(LINT_DIR)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	go vet -tags=soak,node,prometheus,release ./...
	go vet -C test/tools/packaging ./...
	'$(LINT_DIR)/golangci-lint' run
	cd test/tools/packaging && '$(LINT_DIR)/golangci-lint' run

lint-workflows:
	$(ACTIONLINT) .github/workflows/*.yaml

-include make/*.mk
