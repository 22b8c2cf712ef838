#!/bin/sh
# Renders the manifests from the chart.
# Run it through `make generate`, from the repository's root. The kustomization files are not generated.
set -eu
helm=$1
chart=charts/metrics-server

# render_file FILE [HELM FLAGS] writes the rendered chart to manifests/FILE.
render_file() {
	file=manifests/$1
	shift
	objects=$("$helm" template metrics-server "$chart" --namespace kube-system --set plainManifest=true "$@")
	{
		echo "# Generated from $chart by \`make generate\`. DO NOT EDIT."
		printf '%s\n' "$objects" | grep -v '^# Source: '
	} >"$file"
}

# render_templates OUTPUT_DIRECTORY "TEMPLATE..." [HELM FLAGS] renders each template to a separate file.
render_templates() {
	output_directory=$1 templates=$2
	shift 2
	for template in $templates; do
		render_file "$output_directory/$template.yaml" --show-only "templates/$template.yaml" "$@"
	done
}

# Deleting a CRD deletes every object of its kind, so `kubectl delete -f components.yaml` must not include one.
# The policy keeps a CRD that was applied from an earlier components.yaml from being pruned.
render_file components.yaml --set crds.horizontal=false
{ echo --- && grep -v '^#' manifests/base/crd-protection.yaml; } >>manifests/components.yaml
render_templates base "crds serviceaccounts certificate service deployment apiservices
	rbac-metrics rbac-kubelet rbac-certificate rbac-autoscaling rbac-horizontal rbac-custom-metrics"
render_templates high-availability "deployment poddisruptionbudget" --values "$chart/profiles/high-availability.yaml"
render_templates features/horizontal-all rbac-horizontal-all --set horizontalAutoscaling=all
render_templates features/vertical-recommend "crds rbac-vertical" --set verticalAutoscaling=recommend --set crds.horizontal=false
render_templates features/vertical-apply "webhook rbac-vertical-apply" --set verticalAutoscaling=apply
