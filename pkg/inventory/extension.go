package inventory

import (
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// PodExtension holds the pod fields that only vertical autoscaling reads. Package podinfo builds and interprets it.
type PodExtension struct {
	Shared unique.Handle[SharedPodExtension]
	// Events is nil for a pod that has no OOM kill, no unfinished resize and no start-up boost.
	Events *PodEvents
}

// SharedPodExtension is the interned part of a PodExtension, which a workload's pods usually share.
type SharedPodExtension struct {
	// Placement is a podinfo.Placement.
	Placement string
	Scope     QuotaScope
	// RestartOnResize lists, for each resource, the containers that restart when it is resized, each enclosed in commas.
	RestartOnResize [resources.KindCount]string
	// UpstreamRole is a podinfo.UpstreamRole.
	UpstreamRole uint8
	IsWindows    bool
}

// QuotaScope holds the pod fields that ResourceQuota scopes select on.
type QuotaScope struct {
	PriorityClass             string
	IsTerminating             bool
	HasCrossNamespaceAffinity bool
}

// PodEvents holds the OOM kills and the resize that a pod's status reports, and its start-up boosts.
type PodEvents struct {
	OOMKills []OOMKill
	Resize   Resize
	Boosts   []Boost
	// UnschedulableSince is set only for a pod that has Boosts.
	UnschedulableSince time.Time
}

// BoostState is the progress of a start-up boost. Package podinfo defines the values.
type BoostState uint8

// Boost is the start-up boost of one container. Amounts are in millicores.
type Boost struct {
	Container string
	// BaseRequest and BaseLimit are the container's CPU without the boost. Zero means unset.
	BaseRequest, BaseLimit int64
	// BoostedRequest is zero if the upstream webhook applied the boost.
	BoostedRequest int64
	State          BoostState
	// EndedAt is when this server first saw that the boost has ended, or zero.
	EndedAt time.Time
}

// inheritBoostEndTimes copies the EndedAt that previous already has. e and previous may be nil.
func (e *PodExtension) inheritBoostEndTimes(previous *PodExtension) {
	if e == nil || e.Events == nil || previous == nil || previous.Events == nil {
		return
	}
	for i := range e.Events.Boosts {
		boost := &e.Events.Boosts[i]
		for _, earlier := range previous.Events.Boosts {
			if earlier.Container == boost.Container && earlier.State == boost.State {
				boost.EndedAt = earlier.EndedAt
			}
		}
	}
}

// OOMKill is the termination of a container by the kernel's OOM killer, or by a kubelet eviction for memory pressure.
type OOMKill struct {
	Container string
	At        time.Time
	// RunDuration is how long the container had been running.
	RunDuration time.Duration
	// Bytes is the container's memory request, or its usage for an eviction.
	Bytes int64
}

// ResizeState is the progress of an in-place resize. Package podinfo defines the values.
type ResizeState uint8

// Resize is an unfinished in-place resize.
type Resize struct {
	State   ResizeState
	Since   time.Time
	Message string
	// Actual maps container names to the resources that they have until the resize completes.
	Actual map[string]ContainerResources
}

// ContainerResources is unnamed, so that it is assignable to any requests-and-limits struct.
type ContainerResources = struct{ Requests, Limits resources.Amounts }

// NodeExtension holds the node fields that only vertical autoscaling reads.
type NodeExtension struct {
	Allocatable resources.Amounts
	// Taints omits PreferNoSchedule taints and temporary ones.
	Taints []corev1.Taint
}
