# The OpenAPI models of k8s.io/apimachinery, which the Metrics API references.

KUBE_OPENAPI_VERSION = $(shell go list -m -f '{{.Version}}' k8s.io/kube-openapi)
APIMACHINERY_PACKAGES = $(addprefix k8s.io/apimachinery/pkg/,api/resource apis/meta/v1 runtime version)

.PHONY: generate-openapi
generate: generate-openapi
generate-openapi:
	go run k8s.io/kube-openapi/cmd/openapi-gen@$(KUBE_OPENAPI_VERSION) --report-filename=/dev/null \
		--output-dir=pkg/metricsapi/metaopenapi --output-pkg=metaopenapi --output-file=zz_generated.openapi.go $(APIMACHINERY_PACKAGES)
