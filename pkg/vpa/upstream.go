package vpa

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// upstreamWriteTTL is how long after its last status write an upstream recommender is assumed to be running.
const upstreamWriteTTL = 5 * time.Minute

// upstreamDetector detects upstream components by their pods and, since a managed control plane may run them outside
// the cluster, by their status writes.
type upstreamDetector struct {
	client kubernetes.Interface

	mu sync.Mutex
	// candidates holds the pods that run an upstream image, and pods the roles that verifyCandidates has confirmed.
	candidates map[inventory.Key]*upstreamCandidate
	pods       map[inventory.Key]podinfo.UpstreamRole
	// lastWriteTimes is keyed by namespace, so that a tenant cannot suspend autoscaling in another namespace.
	lastWriteTimes map[string]time.Time
	lastLogged     upstreamComponents
}

// upstreamComponents describes a running upstream component for each role. A field is empty if there is none.
type upstreamComponents struct {
	recommender, updater string
}

func (components upstreamComponents) isRunning() bool { return components != upstreamComponents{} }

func (components upstreamComponents) String() string {
	return fmt.Sprintf(`the upstream VerticalPodAutoscaler is running (%s); follow "Taking over from the upstream VPA" in docs/vertical-autoscaling.md, `+
		"and do not run its teardown, which deletes all VerticalPodAutoscalers and their history", cmp.Or(components.recommender, components.updater))
}

func newUpstreamDetector(client kubernetes.Interface) *upstreamDetector {
	return &upstreamDetector{
		client: client, candidates: map[inventory.Key]*upstreamCandidate{},
		pods: map[inventory.Key]podinfo.UpstreamRole{}, lastWriteTimes: map[string]time.Time{},
	}
}

func (d *upstreamDetector) handlePodChange(before, after *inventory.Pod) {
	var role podinfo.UpstreamRole
	if after != nil {
		role = podinfo.FromPodRecord(after).UpstreamRole()
	}
	key := cmp.Or(after, before).Key
	d.mu.Lock()
	defer d.mu.Unlock()
	if candidate := d.candidates[key]; candidate != nil && candidate.role == role && candidate.uid == after.UID {
		return
	}
	delete(d.candidates, key)
	delete(d.pods, key)
	if role != 0 {
		d.candidates[key] = &upstreamCandidate{key: key, uid: after.UID, role: role}
	}
}

func (d *upstreamDetector) handleAutoscalerChange(_, after *vpacache.Autoscaler) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if after != nil && after.Policy.Recommender == policy.DefaultRecommender && after.LastUpstreamWrite.After(d.lastWriteTimes[after.Namespace]) &&
		time.Until(after.LastUpstreamWrite) < upstreamWriteTTL {
		d.lastWriteTimes[after.Namespace] = after.LastUpstreamWrite
	}
}

// detectComponents considers upstream pods, and status writes in namespace. Any tenant can forge the
// latter, so they have no effect outside namespace.
func (d *upstreamDetector) detectComponents(now time.Time, namespace string) upstreamComponents {
	d.mu.Lock()
	defer d.mu.Unlock()
	var components upstreamComponents
	for key, role := range d.pods {
		name := "pod " + key.Namespace + "/" + key.Name
		if role&podinfo.UpstreamRecommender != 0 {
			components.recommender = max(components.recommender, name)
		}
		if role&podinfo.UpstreamUpdater != 0 {
			components.updater = max(components.updater, name)
		}
	}
	if components.recommender == "" && now.Sub(d.lastWriteTimes[namespace]) < upstreamWriteTTL {
		components.recommender = "its recommender has written a status in the last five minutes"
	}
	return components
}

func (d *upstreamDetector) deleteExpiredWrites(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.lastWriteTimes, func(_ string, writeTime time.Time) bool { return now.Sub(writeTime) >= upstreamWriteTTL })
}

// logTransition updates the detection, and logs the start and end of a cluster-wide suspension. It is not safe for concurrent use.
func (d *upstreamDetector) logTransition(ctx context.Context, now time.Time) upstreamComponents {
	d.verifyCandidates(ctx, now)
	d.deleteExpiredWrites(now)
	components := d.detectComponents(now, "")
	switch {
	case components == d.lastLogged:
	case components.isRunning():
		klog.FromContext(ctx).Info("Suspended vertical autoscaling of pods", "reason", components.String(), "stillRecommending", components.recommender == "")
	default:
		klog.FromContext(ctx).Info("Resumed vertical autoscaling: the upstream VerticalPodAutoscaler is no longer running")
	}
	d.lastLogged = components
	return components
}
