package podinfo

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// BoostAnnotationPrefix and a container's name are the key of the annotation that records the container's start-up
// boost. The upstream components use the same key.
//
// Upstream removes the annotation to end a boost. That needs permission to patch any pod, so this server leaves it, and
// derives the state from the container's CPU request.
const BoostAnnotationPrefix = "vpaCpuStartupBoost/"

// maxBoostAnnotationBytes is twice the length of the longest real value.
const maxBoostAnnotationBytes = 512

// Boost is declared in package inventory, because its records contain it.
type Boost = inventory.Boost

// The states of a Boost.
const (
	// BoostActive means that the spec has the boosted request.
	BoostActive inventory.BoostState = iota
	// BoostEnding means that the spec has a lower request, which the kubelet has not applied yet.
	BoostEnding
	BoostEnded
)

// boostAnnotation is the upstream format, plus BoostedCPU.
type boostAnnotation struct {
	Requests   boostAnnotationCPU `json:"requests"`
	Limits     boostAnnotationCPU `json:"limits"`
	BoostedCPU annotatedCPU       `json:"boostedCPU"`
}

type boostAnnotationCPU struct {
	CPU annotatedCPU `json:"cpu,omitempty"`
}

// annotatedCPU is an amount in millicores that is encoded as a quantity.
type annotatedCPU int64

func (a annotatedCPU) MarshalText() ([]byte, error) {
	return []byte(resources.CPU.ToQuantity(int64(a)).String()), nil
}

func (a *annotatedCPU) UnmarshalText(text []byte) error {
	if err := resources.CheckExponent(string(text)); err != nil {
		return err
	}
	quantity, err := resource.ParseQuantity(string(text))
	if err != nil {
		return fmt.Errorf("parsing the CPU quantity %q: %w", text, err)
	}
	*a = annotatedCPU(resources.CPU.ToAmount(quantity))
	return nil
}

// FormatBoostAnnotation returns the key and the value of the annotation that records boost.
func FormatBoostAnnotation(boost Boost) (key, value string) {
	encoded, _ := json.Marshal(boostAnnotation{ // MarshalText cannot fail.
		Requests: boostAnnotationCPU{annotatedCPU(boost.BaseRequest)}, Limits: boostAnnotationCPU{annotatedCPU(boost.BaseLimit)},
		BoostedCPU: annotatedCPU(boost.BoostedRequest),
	})
	return BoostAnnotationPrefix + boost.Container, string(encoded)
}

// parseBoostAnnotation returns false for a malformed value, which any author of a pod can write.
func parseBoostAnnotation(container, value string) (Boost, bool) {
	var annotation boostAnnotation
	if len(value) > maxBoostAnnotationBytes || json.Unmarshal([]byte(value), &annotation) != nil {
		return Boost{}, false
	}
	boost := Boost{
		Container: container, BaseRequest: int64(annotation.Requests.CPU), BaseLimit: int64(annotation.Limits.CPU),
		BoostedRequest: int64(annotation.BoostedCPU),
	}
	return boost, boost.BaseRequest <= resources.LimitOrMax(boost.BaseLimit)
}

// findBoosts returns the boosts that the annotations of pod record, in the order of its containers.
func findBoosts(pod *corev1.Pod, resize Resize) []Boost {
	if !hasBoostAnnotation(pod) {
		return nil
	}
	var boosts []Boost
	for c := range iterateContainers(&pod.Spec) {
		boost, isValid := parseBoostAnnotation(c.Name, pod.Annotations[BoostAnnotationPrefix+c.Name])
		if !isValid {
			continue
		}
		request, actualRequest := resources.CPU.ToAmount(c.Resources.Requests[corev1.ResourceCPU]), resize.Actual[c.Name].Requests[resources.CPU]
		switch {
		case isBoostedRequest(boost, request, pod.Generation):
			boost.State = BoostActive
		case actualRequest > request && isBoostedRequest(boost, actualRequest, pod.Generation-1):
			boost.State = BoostEnding
		default:
			boost.State, boost.EndedAt = BoostEnded, time.Now()
		}
		boosts = append(boosts, boost)
	}
	return boosts
}

func hasBoostAnnotation(pod *corev1.Pod) bool {
	for key := range pod.Annotations {
		if strings.HasPrefix(key, BoostAnnotationPrefix) {
			return true
		}
	}
	return false
}

// isBoostedRequest reports whether request, which the pod had at generation, includes boost. A pod that was never
// resized need not have BoostedRequest: upstream records none, and a later webhook may have changed the request.
func isBoostedRequest(boost Boost, request, generation int64) bool {
	isNeverResized := generation <= 1
	return request > 0 && (request == boost.BoostedRequest || isNeverResized && (boost.BoostedRequest == 0 || request > boost.BaseRequest))
}

// Boosts returns the pod's start-up boosts, including those that have ended.
func (p *Pod) Boosts() []Boost {
	if p.Events == nil {
		return nil
	}
	return p.Events.Boosts
}

// FindBoost returns the start-up boost of container in any state, or nil.
func (p *Pod) FindBoost(container string) *Boost {
	for boost := range iteratePointers(p.Boosts()) {
		if boost.Container == container {
			return boost
		}
	}
	return nil
}

// FindActiveBoost returns the start-up boost of container if it is in the state BoostActive, or nil.
func (p *Pod) FindActiveBoost(container string) *Boost {
	if boost := p.FindBoost(container); boost != nil && boost.State == BoostActive {
		return boost
	}
	return nil
}

// HasBoostInState reports whether the start-up boost of any container is in state.
func (p *Pod) HasBoostInState(state inventory.BoostState) bool {
	for _, boost := range p.Boosts() {
		if boost.State == state {
			return true
		}
	}
	return false
}

// IsBoosted reports whether the spec of record has a boosted CPU request.
func IsBoosted(record *inventory.Pod) bool { return FromPodRecord(record).HasBoostInState(BoostActive) }

// CanResizeCPUWithoutRestart reports whether the CPU of container can change while it keeps running.
func (p *Pod) CanResizeCPUWithoutRestart(container string) bool {
	return !p.Shared.Value().IsWindows && !p.IsRestartedByResize(container, resources.CPU)
}

// UnschedulableSince returns since when the scheduler finds no node for a boosted pod. It is zero for any other pod.
func (p *Pod) UnschedulableSince() time.Time {
	if p.Events == nil {
		return time.Time{}
	}
	return p.Events.UnschedulableSince
}

func getUnschedulableSince(pod *corev1.Pod) time.Time {
	for c := range iteratePointers(pod.Status.Conditions) {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

func isWindowsPod(spec *corev1.PodSpec) bool {
	return spec.OS != nil && spec.OS.Name == corev1.Windows || spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows)
}
