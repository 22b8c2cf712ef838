package store_test

import (
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

func TestStoreIgnoresInstancesOfOtherPods(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"a second node that reports the pod's name is ignored": func(f *fixture) {
			since := time.Now().Add(-100 * time.Hour)
			for range 3 {
				f.scrape()
				f.ingestFrom("b", newProcess("app", since, 7), newProcess("proxy", since, 7))
				f.expectUsage(completeUsage)
			}
		},
		"a pod that moved is read from its new node": func(f *fixture) {
			oldApp, oldProxy := f.app, f.proxy
			f.createPod("b", time.Now())
			f.app.Cores = 1
			f.expectUsage(noUsage)
			f.advanceClock(3 * time.Second)
			f.ingestFrom("a", oldApp, oldProxy)
			f.expectUsage(noUsage)
			f.ingestFrom("b", f.app, f.proxy)
			f.expectUsage("app=1000m proxy=50m")
		},
		"an instance of the previous pod UID is ignored": func(f *fixture) {
			oldApp, oldProxy := f.app, f.proxy
			f.createPod("a", time.Now())
			for range 3 {
				f.advanceClock(resolution)
				f.ingestFrom("a", oldApp, oldProxy)
				f.expectUsage(noUsage)
			}
			f.app.Cores = 1
			f.scrape()
			f.scrape()
			f.expectUsage("app=1000m proxy=50m")
		},
		"an instance of a pod deleted one scrape earlier is ignored": func(f *fixture) {
			oldApp, oldProxy := f.app, f.proxy
			f.inventory.DeletePod("shop", "web")
			f.scrape()
			f.createPod("a", time.Now())
			f.advanceClock(resolution)
			f.ingestFrom("a", oldApp, oldProxy)
			f.expectUsage(noUsage)
		},
		"an unscraped instance of the previous pod UID is ignored": func(f *fixture) {
			f.restartProxy(1)
			oldProxy := f.proxy
			f.advanceClock(2 * time.Second)
			f.createPod("a", time.Now())
			f.advanceClock(5 * time.Second)
			f.ingestFrom("a", f.app, oldProxy)
			f.expectUsage(noUsage)
		},
		"the record of a replaced pod never shows the next one's usage": func(f *fixture) {
			old := f.podRecord()
			f.createPod("a", time.Now())
			f.scrape()
			f.expectUsage(completeUsage)
			if actual := f.store.Pod(old); actual != nil {
				f.Fatalf("the old pod has usage %s", formatUsage(actual))
			}
		},
		"a static pod's containers predate its mirror pod": func(f *fixture) {
			mirror := inventorytest.NewPod("shop", "web", "a", f.app.Start, "app", "proxy")
			mirror.CreationTimestamp.Time = time.Now()
			mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
			f.inventory.SetPod(mirror)
			f.scrape()
			f.expectUsage(completeUsage)
		},
		"a recreated node has no previous state": func(f *fixture) {
			old := f.inventory.Node("a")
			f.inventory.SetNode(inventorytest.NewNode("a"))
			f.expectUsage(noUsage)
			f.store.RecordScrapeFailure(old, reason.Unreachable)
			f.expectDiagnosis(reason.Waiting, "first scrape")
		},
	})
}

func TestStoreRateNeverSpansDiscontinuity(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"a counter reset starts a new baseline while the last complete usage remains": func(f *fixture) {
			f.app.Offset = -800
			f.scrape()
			f.expectUsage(completeUsage)
			f.expectTimes(resolution, resolution)
			f.expectDropped(store.DropCounterReset, 1)
			f.scrape()
			f.expectUsage(completeUsage)
			f.expectTimes(0, resolution)
		},
		"a single zero sample is not a baseline": func(f *fixture) {
			f.scrape(func(result *store.ScrapeResult) { result.Containers[0].CPU = 0 })
			f.expectUsage(completeUsage)
			f.expectDropped(store.DropZeroCPU, 1)
			f.scrape()
			f.expectUsage(completeUsage)
			f.expectTimes(0, 2*resolution)
		},
		"a single low outlier is not a baseline": func(f *fixture) {
			f.scrape(func(result *store.ScrapeResult) { result.Containers[0].CPU -= 20 })
			for range 3 {
				f.scrape()
				f.expectUsage(completeUsage)
			}
			f.expectTimes(0, resolution)
		},
		"a restarted container keeps the pod served": func(f *fixture) {
			f.restartProxy(0.1)
			f.scrapeAfter(time.Second)
			f.expectUsage(completeUsage)
			f.expectTimes(time.Second, resolution)
			f.scrapeAfter(2 * time.Second)
			f.expectUsage("app=250m proxy=100m")
		},
		"a new instance whose counter has passed the old one's is not subtracted from it": func(f *fixture) {
			f.restartProxy(0.05)
			f.scrape()
			f.restartProxy(2)
			f.scrape()
			f.expectUsage("app=250m proxy=2000m")
		},
		"without start times, the pod's status distinguishes instances": func(f *fixture) {
			removeStartTimes := func(result *store.ScrapeResult) {
				for i := range result.Containers {
					result.Containers[i].Start, result.Containers[i].Has = 0, result.Containers[i].Has&^store.Start
				}
			}
			f.restartProxy(0.05)
			f.scrape(removeStartTimes)
			f.scrape(removeStartTimes)
			f.advanceClock(time.Second)
			f.restartProxy(2)
			f.scrape(removeStartTimes)
			f.expectUsage(completeUsage)
			f.scrape(removeStartTimes)
			f.expectUsage("app=250m proxy=2000m")
		},
		"an old container that gets a new start time is not measured from it": func(f *fixture) {
			f.proxy.Start, f.proxy.Offset = time.Now(), 20
			f.scrape()
			f.expectUsage(completeUsage)
			f.scrape()
			f.expectUsage(completeUsage)
			f.expectTimes(0, resolution)
		},
	})
}

func TestStoreServesOnlyRunningContainers(t *testing.T) {
	runCases(t, map[string]func(*fixture){
		"a pod with a container in CrashLoopBackOff is served continuously with its other containers": func(f *fixture) {
			f.pod.Status.ContainerStatuses[1].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
			f.inventory.SetPod(f.pod)
			zeroProxy := func(result *store.ScrapeResult) { result.Containers[1].CPU, result.Containers[1].Memory = 0, 0 }
			omitProxy := func(result *store.ScrapeResult) { result.Containers = result.Containers[:1] }
			for _, edit := range []func(*store.ScrapeResult){zeroProxy, omitProxy, func(*store.ScrapeResult) {}, omitProxy} {
				f.scrape(edit)
				f.expectUsage("app=250m")
				f.expectTimes(0, resolution)
			}
		},
		"an absent container is not zero": func(f *fixture) {
			for range 3 {
				f.scrape(func(result *store.ScrapeResult) { result.Containers = result.Containers[:1] })
				f.expectUsage(completeUsage)
			}
			f.scrape(func(result *store.ScrapeResult) { result.Containers = result.Containers[:1] })
			f.expectDiagnosis(reason.NoContainerStatistics, `the kubelet reports no statistics for container "proxy"`)
		},
		"finished init containers are excluded; sidecars and ephemeral containers count": func(f *fixture) {
			now := time.Now()
			f.pod.Spec.InitContainers = []corev1.Container{{Name: "setup"}, {Name: "mesh", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
			f.pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug"}}}
			done := corev1.ContainerStatus{Name: "setup", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}
			f.pod.Status.InitContainerStatuses = []corev1.ContainerStatus{done, inventorytest.NewRunningStatus("mesh", now)}
			f.pod.Status.EphemeralContainerStatuses = []corev1.ContainerStatus{inventorytest.NewRunningStatus("debug", now)}
			f.inventory.SetPod(f.pod)
			f.advanceClock(resolution)
			f.ingestFrom("a", f.app, f.proxy, newProcess("setup", now, 0), newProcess("mesh", now, 0.02), newProcess("debug", now, 0.01))
			f.expectUsage(completeUsage + " mesh=20m debug=10m")
		},
		"a completed pod has no usage": func(f *fixture) {
			f.pod.Status.Phase = corev1.PodSucceeded
			f.inventory.SetPod(f.pod)
			f.expectDiagnosis(reason.NotRunning, "not running")
		},
		"swap is served only if reported": func(f *fixture) {
			if actual := f.usage().Total().Swap; actual != store.NoSwap {
				f.Fatalf("swap is %d although none was reported", actual)
			}
			f.scrape(func(result *store.ScrapeResult) {
				result.Containers[1].Swap, result.Containers[1].Has = 4096, result.Containers[1].Has|store.Swap
			})
			if actual := f.usage().Total().Swap; actual != 4096 {
				f.Fatalf("swap is %d, expected 4096", actual)
			}
		},
	})
}

func TestStoreDropsOnlyInvalidSample(t *testing.T) {
	const day = inventory.Time(24 * 60 * 60 * 1000)
	cases := map[string]func(*fixture){}
	for name, c := range map[string]struct {
		corrupt func(*store.Sample)
		reason  store.DropReason
	}{
		"NaN CPU":                      {func(sample *store.Sample) { sample.CPU = math.NaN() }, store.DropInvalidValue},
		"infinite CPU":                 {func(sample *store.Sample) { sample.CPU = math.Inf(1) }, store.DropInvalidValue},
		"negative CPU":                 {func(sample *store.Sample) { sample.CPU = -1 }, store.DropInvalidValue},
		"NaN memory":                   {func(sample *store.Sample) { sample.Memory = math.NaN() }, store.DropInvalidValue},
		"memory that wrapped around":   {func(sample *store.Sample) { sample.Memory = math.MaxUint64 }, store.DropInvalidValue},
		"memory far beyond the node's": {func(sample *store.Sample) { sample.Memory = 1 << 40 }, store.DropInvalidValue},
		"negative swap":                {func(sample *store.Sample) { sample.Swap, sample.Has = -1, sample.Has|store.Swap }, store.DropInvalidValue},
		"a rate far beyond the cores":  {func(sample *store.Sample) { sample.CPU += 15_000 }, store.DropImpossibleRate},
		"a negative timestamp":         {func(sample *store.Sample) { sample.At = -1 }, store.DropInvalidTimestamp},
		"a timestamp in seconds":       {func(sample *store.Sample) { sample.At /= 1000 }, store.DropInvalidTimestamp},
		"a timestamp hours ahead":      {func(sample *store.Sample) { sample.At += day / 4 }, store.DropInvalidTimestamp},
		"a timestamp years ahead":      {func(sample *store.Sample) { sample.At += 1000 * day }, store.DropInvalidTimestamp},
		"a timestamp days behind":      {func(sample *store.Sample) { sample.At -= 3 * day }, store.DropInvalidTimestamp},
		"two series":                   {func(sample *store.Sample) { sample.Has |= store.Duplicate }, store.DropDuplicate},
		"no memory series":             {func(sample *store.Sample) { sample.Has &^= store.Memory }, store.DropIncomplete},
	} {
		cases[name] = func(f *fixture) {
			f.scrape(func(result *store.ScrapeResult) { c.corrupt(&result.Containers[0].Sample) })
			f.expectDropped(c.reason, 1)
			f.expectUsage(completeUsage)
			f.expectTimes(resolution, resolution)
			if node := f.store.Node(f.inventory.Node("a")); node.Timestamp != inventory.NewTime(time.Now()) {
				f.Fatal("the node's sample was also dropped")
			}
			for range 2 {
				f.scrape()
				f.expectUsage(completeUsage)
			}
			f.expectTimes(0, resolution)
		}
	}
	runCases(t, cases)
}

func TestStoreToleratesNodeClockSteps(t *testing.T) {
	cases := map[string]func(*fixture){}
	for _, step := range []time.Duration{-10 * time.Minute, -5 * time.Second, 3 * time.Second, 10 * time.Minute} {
		cases["steps by "+step.String()] = func(f *fixture) {
			f.clockOffset = step
			f.app.Offset, f.proxy.Offset = -f.app.Cores*step.Seconds(), -f.proxy.Cores*step.Seconds()
			for range 4 {
				f.scrape()
				f.expectUsage(completeUsage)
			}
			f.expectTimes(0, resolution)
			f.advanceClock(59 * time.Second)
			f.expectUsage(completeUsage)
			f.advanceClock(time.Second)
			f.expectUsage(noUsage)
		}
	}
	runCases(t, cases)
}
