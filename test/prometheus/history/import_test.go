//go:build prometheus

package history

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/promhistory"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// expectedHistory describes a history in which a container's 90th percentiles are 500m and 400Mi.
type expectedHistory struct {
	// podTime is the sampled duration, summed over the pods.
	podTime time.Duration
	// The demands are in millicores and in MiB.
	cpuDemand, memoryDemand float64
}

func (e expectedHistory) assertMatches(t *testing.T, stored *vpav1.VerticalPodAutoscalerCheckpoint) {
	t.Helper()
	var basis v1alpha1.RecommendationBasis
	sandboxtest.RequireNoError(t, json.Unmarshal([]byte(stored.Annotations[v1alpha1.BasisAnnotation]), &basis))
	for _, c := range []struct {
		name                        string
		actual, expected, tolerance float64
	}{
		{"sampled minutes", float64(stored.Status.TotalSamplesCount), e.podTime.Minutes(), 0.015},
		{"CPU demand", float64(basis.CPU.Demand), e.cpuDemand, 0.08},
		{"memory demand", float64(basis.Memory.Demand), e.memoryDemand * mi, 0.08},
		// A percentile is the upper bound of a histogram bucket.
		{"CPU usage", float64(basis.CPU.Usage), 500, 0.08},
		{"memory usage", float64(basis.Memory.Usage), 400 * mi, 0.08},
	} {
		if math.Abs(c.actual-c.expected) > c.tolerance*c.expected {
			t.Errorf("%s: expected %v, actual %v", c.name, c.expected, c.actual)
		}
	}
}

func TestImportReconstructsThePastUsage(t *testing.T) {
	t.Parallel()
	client, err := promquery.New(promquery.Options{URL: prometheus.URL, NamespaceLabel: "namespace", MaxSampleAge: time.Minute})
	sandboxtest.RequireNoError(t, err)
	importer, err := promhistory.New(promhistory.DefaultOptions(), client)
	sandboxtest.RequireNoError(t, err)
	target, containerPolicy := workload.Ref{Group: "apps", Kind: "Deployment", Name: "web"}, policy.New(&vpav1.VerticalPodAutoscalerSpec{}).ForContainer("app")
	pods := podseries.BuildPodPattern(podseries.Workload{
		Target: target, Pods: []podseries.Pod{{Name: "web-4444444444-zzzzz", Owners: []workload.Ref{target}}}, Exists: func(workload.Ref) bool { return false },
	})
	for namespace, expected := range map[string]expectedHistory{
		"shop":         {8 * day, 500, 400},
		"duplicates":   {4 * time.Hour, 500, 400},
		"bursts":       {4 * time.Hour, (500 + 3*10) / 4.0, 50},
		"gap":          {4 * time.Hour, 500, 400},
		"slow-scrapes": {2 * 4 * time.Hour, 2 * 500, 2 * 400},
		"large":        {300 * 4 * time.Hour, 300 * 500, 300 * 400},
	} {
		t.Run(namespace, func(t *testing.T) {
			history, err := importer.Import(t.Context(), promhistory.Request{
				Namespace: namespace, Container: "app", Pods: pods, Policy: containerPolicy, Now: backfillEnd, End: backfillEnd, PodCount: 1,
			})
			sandboxtest.RequireNoError(t, err)
			var stored vpav1.VerticalPodAutoscalerCheckpoint
			history.Recommend("app", 1, containerPolicy, backfillEnd)
			sandboxtest.RequireNoError(t, history.Save(&stored, backfillEnd))
			expected.assertMatches(t, &stored)
		})
	}
}
