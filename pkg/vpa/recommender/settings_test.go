package recommender

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

// parsePolicy returns the policy of the container app, which is annotated for integer CPU.
func parsePolicy(t *testing.T, commandLine, containerFields string) *policy.Container {
	t.Helper()
	defaults, flags := policy.NewDefaults(), pflag.NewFlagSet("", pflag.ContinueOnError)
	defaults.AddFlags(flags)
	var spec vpav1.VerticalPodAutoscalerSpec
	err := errors.Join(flags.Parse(strings.Fields(commandLine)), errors.Join(defaults.Validate()...),
		yaml.UnmarshalStrict([]byte("resourcePolicy: {containerPolicies: [{containerName: '*', "+containerFields+"}]}"), &spec))
	if err != nil {
		t.Fatal(err)
	}
	return defaults.NewPolicy(&spec, map[string]string{"vpa-post-processor.kubernetes.io/app_integerCPU": "true"}).ForContainer("app")
}

func TestFlagsDetermineTargetAndBound(t *testing.T) {
	const none, podMinimum = v1alpha1.Bound(""), v1alpha1.BoundPodMinimum
	for _, testCase := range []struct {
		commandLine, containerFields string
		kind                         resources.Kind
		target                       int64
		bound                        v1alpha1.Bound
	}{
		{"", "", cpu, 587, none},
		{"", "", memory, 250 * mi, podMinimum},
		{"--pod-recommendation-min-memory-mb=0", "", memory, 11_500_000, none},
		{"--pod-recommendation-min-memory-mb=15.5", "", memory, 31 * mi / 2, podMinimum},
		{"--pod-recommendation-min-cpu-millicores=700", "", cpu, 700, podMinimum},
		{"--recommendation-margin-fraction=0", "", cpu, 511, none},
		{"--target-cpu-percentile=0.99", "", cpu, 1168, none},
		{"--round-cpu-millicores=250", "", cpu, 750, none},
		{"--round-memory-bytes=1.34217728e+08", "", memory, 256 * mi, podMinimum},
		{"--cpu-integer-post-processor-enabled", "", cpu, 1000, none},
		{"--container-recommendation-max-allowed-cpu=0.4", "", cpu, 400, v1alpha1.BoundGlobalMaximum},
		{"--container-recommendation-max-allowed-cpu=400m", "maxAllowed: {cpu: 500m}", cpu, 500, v1alpha1.BoundMaxAllowed},
		{"--container-recommendation-max-allowed-cpu=400m", "minAllowed: {cpu: 1}", cpu, 1000, v1alpha1.BoundMinAllowed},
	} {
		containerPolicy := parsePolicy(t, testCase.commandLine, testCase.containerFields)
		h := addConstantSamples(&History{}, 1, baseTime, day, time.Minute, resources.Amounts{500, mi})
		addConstantSamples(h, 1, baseTime.Add(day+time.Minute), time.Hour, time.Minute, resources.Amounts{1000, mi})
		c, k := h.Recommend("app", 1, containerPolicy, h.LastSeen()), testCase.kind
		var checkpoint vpav1.VerticalPodAutoscalerCheckpoint
		var basis v1alpha1.RecommendationBasis
		if !h.IsBasisOutdated() || h.Save(&checkpoint, h.LastSeen()) != nil || h.IsBasisOutdated() || json.Unmarshal([]byte(checkpoint.Annotations[v1alpha1.BasisAnnotation]), &basis) != nil {
			t.Fatalf("%s: the basis was not saved: %v", testCase.commandLine, checkpoint.Annotations)
		}
		if bound := [...]v1alpha1.Bound{basis.CPU.Bound, basis.Memory.Bound}[k]; c.Target[k] != testCase.target || bound != testCase.bound || c.LowerBound[k] > c.Target[k] || c.UpperBound[k] < c.Target[k] {
			t.Errorf("%s, %s: %+v with bound %q, expected a %s target of %d with bound %q", testCase.commandLine, testCase.containerFields, c, bound, k.Name(), testCase.target, testCase.bound)
		}
	}
}

func TestChangedHalfLifeAppliesToSavedHistory(t *testing.T) {
	// After 60 days the stored weights are 2^60 times a sample's, which a longer half-life must not leave in force.
	saved := addConstantSamples(&History{}, 1, baseTime, 60*day, time.Hour, resources.Amounts{1000, mi})
	for _, testCase := range []struct {
		halfLife string
		elapsed  time.Duration
		expected int64
	}{{"48h", day, 1168}, {"48h", 8 * day, 587}, {"1h", 12 * time.Hour, 587}} {
		containerPolicy, h := parsePolicy(t, "--cpu-histogram-decay-half-life="+testCase.halfLife, ""), &History{}
		for elapsed := time.Hour; elapsed <= testCase.elapsed; elapsed += time.Hour {
			h.Observe(1, Sample{Timestamp: saved.LastSeen().Add(elapsed), Window: time.Hour, Usage: resources.Amounts{500, mi}}, containerPolicy)
			if elapsed == time.Hour {
				h.Merge(mustLoadCheckpoint(t, roundTripCheckpoint(t, saved)))
			}
		}
		if actual := h.Recommend("app", 1, containerPolicy, h.LastSeen()).Target[cpu]; actual != testCase.expected {
			t.Errorf("half-life %s, after %s: target = %dm, expected %dm", testCase.halfLife, testCase.elapsed, actual, testCase.expected)
		}
	}
}
