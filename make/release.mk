# The release artifacts. Nothing here publishes them.

RELEASE_DIR = dist/release
RELEASE_VERSION = $(VERSION:v%=%)
# The URL under which the krew manifest expects the files of RELEASE_DIR.
RELEASE_URL ?= https://github.com/plimsoll-k8s/plimsoll/releases/download/v$(RELEASE_VERSION)
# A semantic version without build metadata, because an image tag cannot contain "+".
VERSION_NUMBER = (0|[1-9][0-9]*)
VERSION_PATTERN = $(VERSION_NUMBER)(\.$(VERSION_NUMBER)){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?

GORELEASER_VERSION = v2.11.2
SYFT_VERSION = v1.44.0
GORELEASER ?= $(or $(shell command -v goreleaser),$(TOOL_CACHE)/goreleaser-$(GORELEASER_VERSION)/goreleaser)
SYFT ?= $(or $(shell command -v syft),$(TOOL_CACHE)/syft-$(SYFT_VERSION)/syft)

.PHONY: release build-release test-release

# The first sub-make gives every program the same VERSION, whether or not the argument starts with "v".
release: ## Build and check the artifacts of VERSION=vX.Y.Z in dist/release, and publish nothing
	@echo '$(RELEASE_VERSION)' | grep -Eqx '$(VERSION_PATTERN)' || \
		{ echo 'VERSION is "$(VERSION)", but must be a semantic version such as v1.2.0 or v1.2.0-rc.1' >&2; exit 1; }
	rm -rf $(RELEASE_DIR)
	mkdir -p $(RELEASE_DIR)
	$(MAKE) build-release VERSION=v$(RELEASE_VERSION)
	$(MAKE) test-release

# GoReleaser runs last, because its checksums include the images and the chart.
build-release: $(GORELEASER) $(SYFT) bin/helm $(ARCHES:%=$(RELEASE_DIR)/metrics-server-image_$(RELEASE_VERSION)_linux_%.tar)
	bin/helm package charts/metrics-server --version $(RELEASE_VERSION) --app-version $(RELEASE_VERSION) --destination $(RELEASE_DIR)
	RELEASE_VERSION=$(RELEASE_VERSION) RELEASE_URL='$(RELEASE_URL:%/=%)' RELEASE_TAGS=$(TAGS) RELEASE_LDFLAGS='$(LDFLAGS)' \
		PATH='$(dir $(abspath $(SYFT)))':"$$PATH" $(GORELEASER) release --snapshot --clean --timeout 2h
	cd dist/goreleaser && cp *.tar.gz *.zip *.sbom.json checksums.txt krew/plimsoll.yaml '$(CURDIR)/$(RELEASE_DIR)'

$(RELEASE_DIR)/metrics-server-image_$(RELEASE_VERSION)_linux_%.tar: dist/%/metrics-server $(SYFT)
	$(PACK_IMAGE) -name $(IMAGE_REPOSITORY):$(VERSION) -archive '$(CURDIR)/$@' '$*=$(CURDIR)/$<'
	SYFT_CHECK_FOR_APP_UPDATE=false $(SYFT) scan docker-archive:$@ --source-name $(@F) --source-version $(VERSION) --output spdx-json=$@.sbom.json

test-release: bin/helm
	go test -count=1 -tags release ./test/release -version=$(RELEASE_VERSION) -url='$(RELEASE_URL:%/=%)' -image-architectures='$(ARCHES)'

%/goreleaser-$(GORELEASER_VERSION)/goreleaser:
	GOBIN='$(@D)' go install github.com/goreleaser/goreleaser/v2@$(GORELEASER_VERSION)

%/syft-$(SYFT_VERSION)/syft:
	GOBIN='$(@D)' go install github.com/anchore/syft/cmd/syft@$(SYFT_VERSION)
