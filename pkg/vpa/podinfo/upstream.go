package podinfo

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

// UpstreamRole is a set of components of the upstream VerticalPodAutoscaler.
type UpstreamRole uint8

const (
	// UpstreamRecommender is a recommender with the default name. One with another name does not compete.
	UpstreamRecommender UpstreamRole = 1 << iota
	// UpstreamUpdater is the updater or the admission controller.
	UpstreamUpdater
)

// detectUpstreamRole matches the last path element of each image name, which registry mirrors preserve.
func detectUpstreamRole(pod *corev1.Pod) UpstreamRole {
	if pod.Status.Phase != corev1.PodRunning {
		return 0
	}
	var role UpstreamRole
	for c := range iteratePointers(pod.Spec.Containers) {
		name := c.Image[strings.LastIndexByte(c.Image, '/')+1:]
		if end := strings.IndexAny(name, ":@"); end >= 0 {
			name = name[:end]
		}
		switch {
		case name == "vpa-updater" || name == "vpa-admission-controller":
			role |= UpstreamUpdater
		case name == "vpa-recommender" && parseRecommenderName(slices.Concat(c.Command, c.Args)) == policy.DefaultRecommender:
			role |= UpstreamRecommender
		}
	}
	return role
}

func parseRecommenderName(args []string) string {
	name := policy.DefaultRecommender
	for i, arg := range args {
		flag, value, hasInlineValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case flag != "recommender-name":
		case hasInlineValue:
			name = value
		case i+1 < len(args):
			name = args[i+1]
		}
	}
	return name
}
