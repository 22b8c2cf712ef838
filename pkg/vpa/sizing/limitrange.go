package sizing

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// ratioUnit is the fixed-point scale at which the API server compares limit-to-request ratios.
const ratioUnit = 1000

// Range bounds requests and limits. Zero means no bound.
type Range struct {
	Min, Max resources.Amounts
	// MaxRatio is maxLimitRequestRatio, in thousandths.
	MaxRatio resources.Amounts
}

// LimitRanges is the combined effect of a namespace's LimitRanges.
type LimitRanges struct {
	Container, Pod Range
	// Default holds the requests and limits that the API server sets on a container that omits them.
	Default Requirements
}

// Add intersects l with limitRange.
func (l *LimitRanges) Add(limitRange *corev1.LimitRange) {
	for _, item := range limitRange.Spec.Limits {
		switch item.Type {
		case corev1.LimitTypePod:
			l.Pod.addItem(&item)
		case corev1.LimitTypeContainer:
			l.Container.addItem(&item)
			l.Default.Requests = pickMinNonZero(l.Default.Requests, resources.FromList(item.DefaultRequest))
			l.Default.Limits = pickMinNonZero(l.Default.Limits, resources.FromList(item.Default))
		}
	}
}

func (r *Range) addItem(item *corev1.LimitRangeItem) {
	var ratio resources.Amounts
	for k := range resources.KindCount {
		r.Min[k] = max(r.Min[k], k.ToAmount(item.Min[k.Name()]))
		ratio[k] = resources.CPU.ToAmount(item.MaxLimitRequestRatio[k.Name()]) // thousandths, like millicores
	}
	r.Max = pickMinNonZero(r.Max, resources.FromList(item.Max))
	r.MaxRatio = pickMinNonZero(r.MaxRatio, ratio)
}

// computeMinRequest returns the lowest request that r allows for the given limit.
func (r *Range) computeMinRequest(k resources.Kind, limit int64) int64 {
	if r.MaxRatio[k] == 0 {
		return r.Min[k]
	}
	return max(r.Min[k], resources.ScaleUp(limit, ratioUnit, r.MaxRatio[k]))
}

func pickMinNonZero(a, b resources.Amounts) resources.Amounts {
	for k := range resources.KindCount {
		if a[k] == 0 || b[k] > 0 && b[k] < a[k] {
			a[k] = b[k]
		}
	}
	return a
}
