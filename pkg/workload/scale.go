package workload

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/scale"
)

// scaleCache holds the /scale client, and each workload's latest result for ttl.
type scaleCache struct {
	client       scale.ScalesGetter
	mapper       meta.ResettableRESTMapper
	resetLimiter rate.Sometimes
	ttl          time.Duration

	// storeMu makes the comparison and the write in storeResult atomic.
	storeMu sync.Mutex
	results *cache.Expiring
}

// scaleResult is the result of a /scale request. The zero value is a cache miss.
type scaleResult struct {
	workload *Workload
	err      error
}

func newScaleCache(config Config) *scaleCache {
	return &scaleCache{
		client: config.Scales, mapper: config.Mapper, ttl: config.ScaleTTL,
		resetLimiter: rate.Sometimes{Interval: config.ScaleTTL}, results: cache.NewExpiring(),
	}
}

func (s *scaleCache) getCachedResult(ref Ref) scaleResult {
	cached, _ := s.results.Get(ref)
	result, _ := cached.(scaleResult)
	return result
}

// storeResult caches result, unless the cached one has a newer resourceVersion: a ReadScale call
// may return after a later WriteScale call for the same ref.
func (s *scaleCache) storeResult(ref Ref, result scaleResult) {
	s.storeMu.Lock()
	defer s.storeMu.Unlock()
	if !s.getCachedResult(ref).workload.isNewerThan(result.workload) {
		s.results.Set(ref, result, s.ttl)
	}
}

// ReadScale reads a workload's /scale from the API server, and caches the result.
func (r *Resolver) ReadScale(ctx context.Context, ref Ref) (*Workload, error) {
	var workload *Workload
	resource, err := r.findResource(ref)
	if err == nil {
		var current *autoscalingv1.Scale
		if current, err = r.scales.client.Scales(ref.Namespace).Get(ctx, resource, ref.Name, metav1.GetOptions{}); err == nil {
			workload = convertScale(ref, current)
		}
	}
	if ctx.Err() == nil {
		r.scales.storeResult(ref, scaleResult{workload, err})
	}
	return workload, err
}

// WriteScale sets spec.replicas of current, which ReadScale returned. It fails with a conflict if the
// workload has changed since.
func (r *Resolver) WriteScale(ctx context.Context, current *Workload, replicas int32) error {
	resource, err := r.findResource(current.Ref)
	if err != nil {
		return err
	}
	updated, err := r.scales.client.Scales(current.Namespace).Update(ctx, resource, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: current.Namespace, Name: current.Name, UID: current.UID, ResourceVersion: current.resourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
	}, metav1.UpdateOptions{})
	if err == nil {
		r.scales.storeResult(current.Ref, scaleResult{workload: convertScale(current.Ref, updated)})
	}
	return err
}

// ResetMapper makes Config.Mapper discover newly installed kinds, at most once per Config.ScaleTTL.
func (r *Resolver) ResetMapper() { r.scales.resetLimiter.Do(r.scales.mapper.Reset) }

func (r *Resolver) findResource(ref Ref) (schema.GroupResource, error) {
	mapping, err := r.scales.mapper.RESTMapping(ref.GroupKind())
	if meta.IsNoMatchError(err) {
		r.ResetMapper()
		mapping, err = r.scales.mapper.RESTMapping(ref.GroupKind())
	}
	if err != nil {
		return schema.GroupResource{}, err
	}
	return mapping.Resource.GroupResource(), nil
}
