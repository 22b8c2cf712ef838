// Package resources represents CPU and memory amounts as integers, with saturating arithmetic.
package resources

import (
	"math/bits"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Kind identifies a resource: CPU or Memory.
type Kind uint8

const (
	// CPU is measured in millicores.
	CPU Kind = iota
	// Memory is measured in bytes.
	Memory
	// KindCount is the number of kinds, for use with range.
	KindCount
)

// Max is the amount at which arithmetic saturates. It exceeds any node's capacity, and sums of it do not overflow
// int64.
const Max int64 = 1e14

// ParseKind returns the Kind for an API resource name, and false if name is neither cpu nor memory.
func ParseKind(name corev1.ResourceName) (Kind, bool) {
	for k := range KindCount {
		if k.Name() == name {
			return k, true
		}
	}
	return 0, false
}

// Name returns the kind's name in the API.
func (k Kind) Name() corev1.ResourceName {
	if k == CPU {
		return corev1.ResourceCPU
	}
	return corev1.ResourceMemory
}

// ToAmount converts q to millicores or bytes, rounded up and clamped to [0, Max].
func (k Kind) ToAmount(q resource.Quantity) int64 {
	scale, unitsPerQuantity := resource.Scale(0), 1.0
	if k == CPU {
		scale, unitsPerQuantity = resource.Milli, 1000
	}
	switch {
	case q.Sign() <= 0:
		return 0
	case q.AsApproximateFloat64()*unitsPerQuantity >= float64(Max):
		return Max
	}
	return q.ScaledValue(scale)
}

// ToQuantity converts amount, in millicores or bytes, to an API quantity.
func (k Kind) ToQuantity(amount int64) *resource.Quantity {
	if k == CPU {
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	return resource.NewQuantity(amount, resource.BinarySI)
}

// Set is a set of resources, indexed by Kind.
type Set [KindCount]bool

// Amounts holds one amount per Kind. Zero means unset.
type Amounts [KindCount]int64

// FromList extracts CPU and memory from list.
func FromList(list corev1.ResourceList) Amounts {
	var a Amounts
	for k := range KindCount {
		a[k] = k.ToAmount(list[k.Name()])
	}
	return a
}

// ToResourceList returns the nonzero amounts as a ResourceList.
func (a Amounts) ToResourceList() corev1.ResourceList {
	list := corev1.ResourceList{}
	for k := range KindCount {
		if a[k] > 0 {
			list[k.Name()] = *k.ToQuantity(a[k])
		}
	}
	return list
}

// Add returns the saturating sum of a and b.
func (a Amounts) Add(b Amounts) Amounts {
	return Amounts{min(a[CPU]+b[CPU], Max), min(a[Memory]+b[Memory], Max)}
}

// IsAtLeast reports whether a[k] >= b[k] for every Kind k.
func (a Amounts) IsAtLeast(b Amounts) bool {
	return a[CPU] >= b[CPU] && a[Memory] >= b[Memory]
}

// OmitEqual returns a with every amount that equals the one in b set to zero.
func (a Amounts) OmitEqual(b Amounts) Amounts {
	for k := range KindCount {
		if a[k] == b[k] {
			a[k] = 0
		}
	}
	return a
}

// List is an Amounts that distinguishes an unset amount from an explicit zero. The zero value is empty.
type List struct {
	Amounts Amounts
	Has     Set
}

// NewList extracts CPU and memory from list, and records which of them are set.
func NewList(list corev1.ResourceList) List {
	l := List{Amounts: FromList(list)}
	for k := range KindCount {
		_, l.Has[k] = list[k.Name()]
	}
	return l
}

// NewCPUList returns a list that has only CPU.
func NewCPUList(millicores int64) List { return List{Amounts{CPU: millicores}, Set{CPU: true}} }

// LimitOrMax returns limit, or Max if limit is zero (unset).
func LimitOrMax(limit int64) int64 {
	if limit == 0 {
		return Max
	}
	return limit
}

// Scale returns amount·numerator/denominator, rounded down. The denominator must be positive.
func Scale(amount, numerator, denominator int64) int64 {
	quotient, _ := multiplyDivide(amount, numerator, denominator)
	return quotient
}

// ScaleUp is Scale, rounded up.
func ScaleUp(amount, numerator, denominator int64) int64 {
	quotient, isExact := multiplyDivide(amount, numerator, denominator)
	if isExact {
		return quotient
	}
	return min(quotient+1, Max)
}

// multiplyDivide uses 128-bit arithmetic, because the product of two memory amounts overflows 64 bits.
func multiplyDivide(amount, numerator, denominator int64) (quotient int64, isExact bool) {
	high, low := bits.Mul64(uint64(amount), uint64(numerator))
	if high >= uint64(denominator) {
		return Max, true
	}
	q, remainder := bits.Div64(high, low, uint64(denominator))
	return int64(min(q, uint64(Max))), remainder == 0
}

// Truncate rounds amount down and clamps it to [0, Max].
func Truncate(amount float64) int64 {
	if amount > 0 {
		return int64(min(amount, float64(Max)))
	}
	return 0
}
