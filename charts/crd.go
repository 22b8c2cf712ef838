// Package charts embeds the files of the Helm chart that Go programs need.
package charts

import _ "embed"

// HorizontalAutoscalerCRD is the YAML of the CustomResourceDefinition, with its defaults and validation rules.
//
//go:embed metrics-server/files/crds/horizontal/autoscaling.plimsoll.dev_horizontalautoscalers.yaml
var HorizontalAutoscalerCRD []byte
