VPA_CRD = charts/metrics-server/files/crds/vertical/autoscaling.k8s.io_verticalpodautoscalers.yaml

.PHONY: generate-vertical

# controller-gen reports an error for the integer keys of a checkpoint's bucketWeights, but still writes the schema
# that the field's markers specify. Any other output fails the target.
generate: generate-vertical
generate-vertical:
	rm -rf charts/metrics-server/files/crds/vertical
	$(CONTROLLER_GEN) crd:allowDangerousTypes=true,maxDescLen=0 output:crd:dir=charts/metrics-server/files/crds/vertical \
		paths=k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1 2>&1 | \
		{ ! grep -v -e '^go: downloading' -e 'map keys must be strings' -e 'not all generators ran' -e 'available markers'; }
	awk -f hack/add-crd-hints.awk $(VPA_CRD) >$(VPA_CRD).tmp
	mv $(VPA_CRD).tmp $(VPA_CRD)

.PHONY: bench-vertical
bench-vertical: build programs ## Measure 5,000 VerticalPodAutoscalers (3 runs of about 4 minutes)
	PLIMSOLL_SERVER='$(CURDIR)/bin/metrics-server' go run ./test/bench -results='$(RESULTS)' $(BENCHFLAGS) vertical
