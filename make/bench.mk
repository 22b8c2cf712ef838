# docs/benchmarks.md explains the scenarios and these variables.
SCENARIOS ?= serving
NODES ?= 1000
PODS_PER_NODE ?= 30
WINDOW ?= 4
RESULTS ?= bin/bench-results

.PHONY: bench bench-docs

bench: build programs ## Benchmark the server, optionally against the server at PEER=path
	@go build -o bin/ ./test/bench
	@PLIMSOLL_SERVER=bin/metrics-server bin/bench -peer='$(PEER)' -nodes='$(NODES)' -pods-per-node='$(PODS_PER_NODE)' \
		-window='$(WINDOW)' -results='$(RESULTS)' -profiles='$(PROFILES)' $(BENCHFLAGS) $(SCENARIOS)

bench-docs: ## Regenerate the result tables and the chart in docs/ from test/bench/results
	go run ./test/bench -results=test/bench/results docs
