.PHONY: test-prometheus
test-prometheus: programs ## Test External metrics and the history import against prometheus and promtool on PATH
	go build -race -ldflags '$(LDFLAGS)' -o bin/race/ ./cmd/metrics-server
	PLIMSOLL_SERVER='$(CURDIR)/bin/race/metrics-server' go test -count=1 -tags=prometheus ./test/prometheus/... $(TESTFLAGS)
