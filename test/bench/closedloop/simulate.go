package closedloop

import (
	"math/rand/v2"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
)

// variant is a metrics server combined with an autoscaler.
type variant string

const (
	// upstreamVariant scrapes all nodes every 15 s, and decides every 15 s by the HPA rules.
	upstreamVariant variant = "Upstream"
	// defaultVariant and burstVariant scrape each node every 3 s, and decide on each new sample.
	defaultVariant variant = "Plimsoll"
	burstVariant   variant = "Plimsoll with burst"
)

func listVariants() []variant { return []variant{upstreamVariant, defaultVariant, burstVariant} }

func (v variant) buildSpec(t trace) *v1alpha1.HorizontalAutoscalerSpec {
	spec := &v1alpha1.HorizontalAutoscalerSpec{HorizontalPodAutoscalerSpec: autoscalingv2.HorizontalPodAutoscalerSpec{
		MinReplicas: new(int32(minReplicas)),
		MaxReplicas: maxReplicas,
		Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(targetPercent))},
		}}},
	}}
	if v == burstVariant {
		spec.Burst = &v1alpha1.Burst{}
	}
	if t.hasSlowStart {
		spec.WarmUpSeconds = int32(slowStartTime.Seconds())
	}
	return spec
}

// score is the mean of several runs. Lower is better.
type score struct{ unservedCoreSeconds, replicaSeconds, reversals float64 }

// simulateTrace returns one snapshot per second. The demand depends on seed, but not on the variant.
func simulateTrace(t trace, limit float64, v variant, seed uint64) []simulator.Snapshot {
	const warmUp = 6 * time.Minute // Exceeds the initial stabilization window.
	config := simulator.Config{
		Options:  simulator.Options{Spec: v.buildSpec(t), IsHPA: v == upstreamVariant, PodCapacity: limit, PodRequest: 1, StartupTime: minReadyDelay},
		Replicas: t.replicas,
		Kubelet:  &simulator.KubeletModel{Rand: rand.New(rand.NewPCG(seed, 1)), StartupJitter: maxReadyDelay - minReadyDelay},
	}
	if t.hasSlowStart {
		config.SlowStartUsage, config.SlowStartTime = slowStartCores, slowStartTime
	}
	start, initialDemand := time.Unix(1_800_000_000, 0), float64(t.replicas)*coresPerPod
	loop, computeDemand := simulator.NewLoop(config, start), t.newDemandFunc(rand.New(rand.NewPCG(seed, 2)))
	timeline := make([]simulator.Snapshot, 0, t.duration/time.Second)
	for elapsed := -warmUp; elapsed < t.duration; elapsed += time.Second {
		if t.hasRollout && elapsed == changeAt {
			loop.StartRollout()
		}
		if elapsed < 0 {
			loop.Advance(start.Add(elapsed), initialDemand)
		} else {
			timeline = append(timeline, loop.Advance(start.Add(elapsed), initialDemand*computeDemand(elapsed)))
		}
	}
	return timeline
}
