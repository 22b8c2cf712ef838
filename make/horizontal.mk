# controller-gen is in a separate module: its dependencies are newer than those
# that Kubernetes is released with, and would otherwise be linked into the control plane.
CONTROLLER_GEN ?= go tool -modfile=test/tools/controller-gen/go.mod controller-gen

.PHONY: generate-horizontal
generate: generate-horizontal
generate-horizontal:
	rm -rf charts/metrics-server/files/crds/horizontal
	$(CONTROLLER_GEN) object crd:allowDangerousTypes=true paths=./pkg/apis/autoscaling/... output:crd:dir=charts/metrics-server/files/crds/horizontal
	go run ./hack/constrain-crd charts/metrics-server/files/crds/horizontal/autoscaling.plimsoll.dev_horizontalautoscalers.yaml

.PHONY: closedloop closedloop-real
closedloop: ## Score the autoscaler against the upstream HPA rules in virtual time, and draw docs/closedloop.svg
	go run ./test/bench -results='$(RESULTS)' -plot=docs/closedloop.svg closedloop

closedloop-real: ## Run closedloop's step and rollout traces against kube-controller-manager (8 minutes)
	go run ./test/bench -results='$(RESULTS)' -peer='$(INCUMBENT)' closedloop-real
