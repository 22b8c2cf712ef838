package vpa

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

func parseOptions(args ...string) (Options, error) {
	options, flags := DefaultOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	options.AddFlags(flags)
	err := flags.Parse(args)
	return options, errors.Join(append(options.Validate(), err)...)
}

func TestOptionsRejectInvalidValueAndNameItsFlag(t *testing.T) {
	for _, arg := range []string{
		"--target-cpu-percentile=90", "--recommendation-margin-fraction=15", "--recommendation-margin-fraction=NaN", "--eviction-tolerance=50",
		"--pod-recommendation-min-memory-mb=100Mi", "--round-cpu-millicores=-1", "--memory-histogram-decay-half-life=0s", "--min-replicas=0",
		"--container-recommendation-max-allowed-memory=512m", "--max-allowed-cpu-boost=two", "--oom-bump-up-ratio=0.2", "--recommender-name=",
		"--vpa-object-namespace=a,b", "--ignored-vpa-object-namespaces=kube-*",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		if _, err := parseOptions(arg); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: expected an error that names the flag, actual %v", arg, err)
		}
	}
}

func TestNamespaceFlagsSelectNamespaces(t *testing.T) {
	for arg, expected := range map[string][3]bool{
		"--ignored-vpa-object-namespaces=":      {true, true, true},
		"--ignored-vpa-object-namespaces=a, b,": {false, false, true},
		"--vpa-object-namespace=b":              {false, true, false},
	} {
		options, err := parseOptions(arg)
		filter := options.Namespaces
		if actual := [3]bool{filter.Includes("a"), filter.Includes("b"), filter.Includes("c")}; err != nil || actual != expected {
			t.Errorf("%s: includes a, b and c = %v (%v), expected %v", arg, actual, err, expected)
		}
	}
}

func TestRecommenderNameReplacesDefault(t *testing.T) {
	options, err := parseOptions("--recommender-name=frugal")
	for name, expected := range map[string]string{"default": policy.OtherRecommender, "frugal": policy.OwnRecommender, "plimsoll": policy.OwnRecommender, "other": policy.OtherRecommender} {
		spec := &vpav1.VerticalPodAutoscalerSpec{Recommenders: []*vpav1.VerticalPodAutoscalerRecommenderSelector{{Name: name}}}
		if actual := options.Defaults.NewPolicy(spec, nil).Recommender; err != nil || actual != expected {
			t.Errorf("recommender %s is classified as %s (%v), expected %s", name, actual, err, expected)
		}
	}
}
