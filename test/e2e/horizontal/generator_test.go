package horizontal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	testCaseNodeCount = 4
	// A new pod stays within the initialization period regardless of how slowly the test runs.
	initializationPeriod = time.Hour
	newPodAge, oldPodAge = 10 * time.Minute, 3 * time.Hour
)

// testCase is a target, its pods, adapter samples and an autoscaler spec, all constant over time. No container has
// crashed, and no pod started after another's memory sample. listKnownDifferences has the other intended differences.
type testCase struct {
	rng            *rand.Rand
	deployment     *appsv1.Deployment
	pods           []*corev1.Pod
	adapterSamples map[string][]sample
	metrics        []string
	spec           string
	// loadFactor is the load as a multiple of the target.
	loadFactor float64
	// hasPodFault is set if injectPodFault was applied to any pod.
	hasPodFault bool
}

func pickRandom[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (tc *testCase) isOneIn(n int) bool { return tc.rng.IntN(n) == 0 }

func newTestCase(seed uint64) *testCase {
	rng := rand.New(rand.NewPCG(seed, 0))
	replicas := pickRandom[int32](rng, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 11)
	tc := &testCase{
		rng: rng, adapterSamples: map[string][]sample{},
		deployment: sandbox.NewDeployment(metav1.NamespaceDefault, fmt.Sprint("s", seed), replicas),
		loadFactor: pickRandom(rng, 0, 0.1, 0.3, 0.5, 0.7, 0.88, 0.95, 1, 1.05, 1.12, 1.3, 1.6, 2, 3, 7),
	}
	tc.deployment.Spec.Template.Spec = tc.generatePodSpec()
	podCount := max(0, replicas+pickRandom[int32](rng, 0, 0, 0, 0, 0, 0, -1, 1, 2))
	tc.deployment.Status.Replicas = max(1, podCount)
	if tc.isOneIn(40) {
		tc.deployment.Spec.Replicas = new(int32(0))
	}
	for i := range podCount {
		tc.pods = append(tc.pods, tc.generatePod(int(i)))
	}
	for range pickRandom(rng, 1, 1, 1, 2, 3) {
		tc.metrics = append(tc.metrics, tc.generateMetric())
	}
	faultOneIn := pickRandom(rng, 2, 4, 1000)
	for _, pod := range tc.pods {
		if tc.isOneIn(faultOneIn) {
			tc.injectPodFault(pod)
			tc.hasPodFault = true
		}
	}
	tc.spec = fmt.Sprintf("%s, metrics: [%s]%s", tc.generateBounds(replicas), strings.Join(tc.metrics, ", "), tc.generateBehavior())
	if tc.hasZeroMinReplicas() && tc.isOneIn(10) {
		tc.deployment.Spec.Replicas = new(int32(0))
	} else if tc.hasMetric("type: Value") && tc.isOneIn(6) {
		for _, pod := range tc.pods {
			pod.Status.Conditions, tc.hasPodFault = nil, true
		}
	}
	return tc
}

func (tc *testCase) hasZeroMinReplicas() bool { return strings.HasPrefix(tc.spec, "minReplicas: 0,") }

func (tc *testCase) hasMetric(substring string) bool {
	return strings.Contains(strings.Join(tc.metrics, ""), substring)
}

func (tc *testCase) generateBounds(replicas int32) string {
	minReplicas := pickRandom(tc.rng, 1, 1, 1, 1, 1, 1, max(1, replicas-1), replicas, replicas+1)
	if (tc.hasMetric("External") || tc.hasMetric("Object")) && tc.isOneIn(2) {
		minReplicas = 0
	}
	return fmt.Sprintf("minReplicas: %d, maxReplicas: %d", minReplicas, max(1, minReplicas, pickRandom(tc.rng, 100, 100, 100, 100, 100, 2*replicas, replicas+1, replicas, replicas-1)))
}

func (tc *testCase) generateBehavior() string {
	if tc.isOneIn(2) {
		return ""
	}
	return fmt.Sprintf(", behavior: {scaleUp: {%s}, scaleDown: {%s}}", tc.generateScalingRules(), tc.generateScalingRules())
}

func (tc *testCase) generateScalingRules() string {
	var policies []string
	for range tc.rng.IntN(3) {
		policies = append(policies, fmt.Sprintf("{%s, periodSeconds: 1800}", pickRandom(tc.rng,
			"type: Pods, value: 1", "type: Pods, value: 3", "type: Percent, value: 10", "type: Percent, value: 50", "type: Percent, value: 200")))
	}
	fields := []string{
		pickRandom(tc.rng, "", "", "", "stabilizationWindowSeconds: 0", "stabilizationWindowSeconds: 3600"),
		pickRandom(tc.rng, "", "", "selectPolicy: Max", "selectPolicy: Min", "selectPolicy: Min", "selectPolicy: Disabled"),
		pickRandom(tc.rng, "", "", "", "tolerance: 0", "tolerance: 0.02", "tolerance: 350m"),
	}
	if policies != nil {
		fields = append(fields, "policies: ["+strings.Join(policies, ", ")+"]")
	}
	return strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), ", ")
}

func (tc *testCase) generatePodSpec() corev1.PodSpec {
	spec := corev1.PodSpec{Containers: []corev1.Container{sandbox.NewContainer("app", sandbox.NewResourceList(pickRandom(tc.rng, "200m", "200m", "170m"), "200Mi"), nil)}}
	defaultRequests := sandbox.NewResourceList("50m", "20Mi")
	proxy := sandbox.NewContainer("proxy", pickRandom(tc.rng, defaultRequests, defaultRequests, defaultRequests, defaultRequests, sandbox.NewResourceList("0", "0"), sandbox.NewResourceList("50m", ""), nil), nil)
	switch tc.rng.IntN(3) {
	case 0:
		spec.Containers = append(spec.Containers, proxy)
	case 1:
		proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = append(spec.InitContainers, proxy)
	}
	if tc.isOneIn(5) {
		spec.InitContainers = append(spec.InitContainers, sandbox.NewContainer("setup", sandbox.NewResourceList("10m", "10Mi"), nil))
	}
	if tc.isOneIn(5) {
		spec.Resources = &corev1.ResourceRequirements{Requests: sandbox.NewResourceList("300m", pickRandom(tc.rng, "300Mi", ""))}
	}
	if tc.isOneIn(5) {
		spec.Overhead = sandbox.NewResourceList("30m", "10Mi")
	}
	return spec
}

// generateValue returns a random value within 10% of target multiplied by loadFactor.
func (tc *testCase) generateValue(target float64) int {
	return int(target * tc.loadFactor * (0.9 + 0.2*tc.rng.Float64()))
}

func (tc *testCase) generatePod(i int) *corev1.Pod {
	template := tc.deployment.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = tc.deployment.Namespace, fmt.Sprintf("%s-%d", tc.deployment.Name, i)
	pod.UID, pod.Spec.NodeName = types.UID(pod.Name), sandbox.FormatNodeName(tc.rng.IntN(testCaseNodeCount))
	// The extra half millicore makes the rounded rate independent of the scrape time.
	pod.Annotations = map[string]string{
		fleet.ManualStatus: "true",
		fleet.CPU:          fmt.Sprintf("app=%d500u,proxy=%d500u", tc.generateValue(100), tc.generateValue(25)),
		fleet.Memory:       fmt.Sprintf("app=%dMi,proxy=%dMi", 1+tc.generateValue(100), 1+tc.generateValue(10)),
	}
	fleet.MarkRunning(pod, time.Now().Add(-oldPodAge))
	return pod
}

func (tc *testCase) injectPodFault(pod *corev1.Pod) {
	getPastTime := func(age time.Duration) *metav1.Time { return new(metav1.NewTime(time.Now().Add(-age))) }
	setReady := func(status corev1.ConditionStatus, age, since time.Duration) {
		pod.Status.StartTime = getPastTime(age)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: *getPastTime(since)}}
	}
	switch tc.rng.IntN(13) {
	case 0, 1:
		pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
	case 2, 3:
		pod.Spec.NodeName = "deleted-node"
	case 4:
		pod.Status = corev1.PodStatus{Phase: pickRandom(tc.rng, corev1.PodFailed, corev1.PodSucceeded)}
	case 5:
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = getPastTime(0), new(int64(30))
	case 6:
		setReady(pickRandom(tc.rng, corev1.ConditionFalse, corev1.ConditionTrue), newPodAge, newPodAge/2)
	case 7:
		setReady(corev1.ConditionFalse, oldPodAge, oldPodAge-10*time.Second) // Never ready.
	case 8:
		setReady(pickRandom(tc.rng, corev1.ConditionFalse, corev1.ConditionUnknown), oldPodAge, newPodAge)
	case 9:
		pod.Status.Conditions = nil
	case 10:
		pod.Status.StartTime = nil
	case 11:
		pod.Spec.Containers[0].Resources.Requests = pickRandom(tc.rng, nil, sandbox.NewResourceList("1", "1Gi"), sandbox.NewResourceList("50m", "50Mi"))
	case 12:
		if !tc.hasMetric("memory") {
			setReady(corev1.ConditionTrue, newPodAge, -oldPodAge) // Every sample starts before the pod is ready.
		}
	}
}

func (tc *testCase) generateMetric() string {
	name := fmt.Sprintf("%s-%d", tc.deployment.Name, len(tc.metrics))
	utilization := fmt.Sprintf("target: {type: Utilization, averageUtilization: %d}", pickRandom(tc.rng, 50, 50, 50, 45, 80, 150))
	usage := pickRandom(tc.rng, "name: cpu, "+utilization, "name: cpu, "+utilization, "name: memory, "+utilization,
		"name: cpu, target: {type: AverageValue, averageValue: 110m}", "name: memory, target: {type: AverageValue, averageValue: 100Mi}")
	target, total := "type: Value, value: 20", tc.generateValue(20_000)
	if tc.isOneIn(2) {
		target, total = "type: AverageValue, averageValue: 20", total*int(tc.deployment.Status.Replicas)
	}
	addSample := func(object string, milliValue int) {
		if !tc.isOneIn(8) {
			tc.adapterSamples[name] = append(tc.adapterSamples[name], sample{object: object, value: fmt.Sprintf("%dm", milliValue)})
		}
	}
	switch tc.rng.IntN(8) {
	case 0:
		for _, pod := range tc.pods {
			addSample(pod.Name, tc.generateValue(20_000))
		}
		if tc.isOneIn(4) {
			addSample("unknown-pod", tc.generateValue(60_000))
		}
		return fmt.Sprintf("{type: Pods, pods: {metric: {name: %s}, target: {type: AverageValue, averageValue: 20}}}", name)
	case 1:
		addSample("front", total)
		return fmt.Sprintf("{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: front}, metric: {name: %s}, target: {%s}}}", name, target)
	case 2:
		addSample("", total/3)
		addSample("", total-total/3)
		return fmt.Sprintf("{type: External, external: {metric: {name: %s}, target: {%s}}}", name, target)
	case 3:
		return fmt.Sprintf("{type: ContainerResource, containerResource: {container: %s, %s}}", pickRandom(tc.rng, "app", "app", "proxy"), usage)
	default:
		return fmt.Sprintf("{type: Resource, resource: {%s}}", usage)
	}
}
