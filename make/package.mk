# The image, the chart and the manifests.

PACKAGING = test/tools/packaging
# ARCH is the architecture of the archive. A pushed image includes all ARCHES.
ARCH ?= $(shell go env GOARCH)
ARCHES ?= amd64 arm64
IMAGE_REPOSITORY = localhost/plimsoll/metrics-server
CHART_IMAGE = $(IMAGE_REPOSITORY):v$(shell sed -n 's/^appVersion: //p' charts/metrics-server/Chart.yaml)
PACK_IMAGE = go run -C $(PACKAGING) ./image

.PHONY: image generate-manifests check-alerts test-node always

ifdef IMAGE
image: $(ARCHES:%=dist/%/metrics-server)
	$(PACK_IMAGE) -name '$(IMAGE)' $(foreach arch,$(ARCHES),'$(arch)=$(CURDIR)/dist/$(arch)/metrics-server')
	@echo 'Pushed $(IMAGE)'
else
image: dist/metrics-server.tar ## Build the image into dist/metrics-server.tar, or push it to IMAGE=REGISTRY/NAME:TAG
	@echo 'Wrote $(CHART_IMAGE) to $<'
endif

dist/metrics-server.tar: dist/$(ARCH)/metrics-server
	$(PACK_IMAGE) -name $(CHART_IMAGE) -archive '$(CURDIR)/$@' '$(ARCH)=$(CURDIR)/$<'

dist/%/metrics-server: always
	CGO_ENABLED=0 GOOS=linux GOARCH=$* go build -tags $(TAGS) -trimpath -ldflags '-s -w $(LDFLAGS)' -o $@ ./cmd/metrics-server

bin/helm: $(PACKAGING)/go.mod
	go build -C $(PACKAGING) -o '$(CURDIR)/$@' helm.sh/helm/v4/cmd/helm
	@touch $@

test-e2e: bin/helm

generate: generate-manifests

generate-manifests: bin/helm generate-horizontal generate-vertical
	manifests/generate.sh bin/helm

check-alerts: ## Check and test the alert rules (needs promtool)
	promtool check rules charts/metrics-server/files/alerts.yaml
	promtool test rules test/e2e/install/testdata/alerts_test.yaml

bin/node/images/busybox.tar: test/node/fetch.sh
	test/node/fetch.sh '$(CURDIR)/bin/node'

test-node: dist/metrics-server.tar bin/helm bin/node/images/busybox.tar programs ## Test the image on a real kubelet (needs root)
	go test -tags node -count=1 -timeout=45m -v -exec '$(CURDIR)/test/node/with-node.sh' $(TESTFLAGS) ./test/node
