package hpa

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

// maxSourceBytes is within the limit of the checkpoint's schema.
const maxSourceBytes = 1000

// forecastState holds the forecaster of one autoscaler and one demand source. The reconcile worker and forecastStore
// share it.
type forecastState struct {
	source string

	mu         sync.Mutex
	object     *hpacache.Autoscaler
	forecaster forecast.Forecaster
	// isStopped is set once the autoscaler, its forecast or its source is gone.
	isStopped bool
	// isLoaded is set once the checkpoint has been merged, or is known not to exist. It is not written before.
	isLoaded bool
	// savedAt is zero if there is no checkpoint.
	savedAt           time.Time
	hasUnsavedSamples bool
	// err is the last failure to read or write the checkpoint, and seedErr that of the import.
	err, seedErr error
}

// String identifies the autoscaler in log entries.
func (f *forecastState) String() string {
	return f.getNamespace() + "/" + f.getObject().String()
}

func (f *forecastState) getNamespace() string { return f.getObject().Namespace }

func (f *forecastState) getObject() *hpacache.Autoscaler {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.object
}

// withLock calls access while holding f.mu.
func (f *forecastState) withLock(access func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	access()
}

// formatDemandSource identifies what the history of object measures. Values of different sources are not comparable.
func formatDemandSource(object *hpacache.Autoscaler) string {
	metric := decision.NewHPARules(&object.Spec.HorizontalPodAutoscalerSpec, decision.Settings{}).ListMeasurements(nil)[0]
	source, spec := object.Target.String()+": "+metric.Name, v1alpha1.GetMetricsOrDefault(&object.Spec.HorizontalPodAutoscalerSpec)[0]
	var selector *metav1.LabelSelector
	switch {
	case spec.Pods != nil:
		selector = spec.Pods.Metric.Selector
	case spec.Object != nil:
		selector = spec.Object.Metric.Selector
	case spec.External != nil:
		selector = spec.External.Metric.Selector
	}
	if metric.TargetType == autoscalingv2.ValueMetricType {
		source += " times the ready pods"
	}
	if selector != nil {
		source += " where " + metav1.FormatLabelSelector(selector)
	}
	source = truncateText(source, maxSourceBytes)
	if query := getFirstQuery(object); query != "" {
		// Whitespace is ignored, so that reformatting a query keeps its history.
		source += fmt.Sprintf(" from query %08x", crc32.ChecksumIEEE([]byte(strings.Join(strings.Fields(query), ""))))
	}
	return source
}

// getFirstQuery returns the PromQL query of the first metric, or "".
func getFirstQuery(object *hpacache.Autoscaler) string {
	if metrics := object.Spec.Metrics; object.Spec.Forecast != nil && len(metrics) > 0 && metrics[0].External != nil {
		return object.Annotations[v1alpha1.QueryAnnotationPrefix+metrics[0].External.Metric.Name]
	}
	return ""
}

// updateForecastState starts, reconfigures or stops the forecast of s after a change of its spec or its query.
func (c *leaderController) updateForecastState(s *autoscalerState) {
	query := getFirstQuery(s.object)
	if s.forecastRules == s.rules && s.forecastQuery == query {
		return
	}
	var source string
	if s.object.Spec.Forecast != nil {
		source = formatDemandSource(s.object)
	}
	if f := s.forecast.Load(); f != nil && f.source != source {
		s.stopForecast()
	}
	if source != "" {
		f := cmp.Or(s.forecast.Load(), &forecastState{source: source})
		f.withLock(func() {
			f.object = s.object
			f.forecaster.Configure(&s.object.Spec)
		})
		if s.forecast.Swap(f) == nil {
			c.forecasts.queue.Add(f)
		}
	}
	s.forecastRules, s.forecastQuery = s.rules, query
}

func (s *autoscalerState) stopForecast() {
	if f := s.forecast.Swap(nil); f != nil {
		f.withLock(func() { f.isStopped = true })
	}
	s.status.setForecast(nil)
}

// decideReplicas is decision.Decide with the autoscaler's forecast, which also observes the result.
func (s *autoscalerState) decideReplicas(input *decision.Input) (result *decision.Result) {
	f := s.forecast.Load()
	if f == nil {
		return decision.Decide(s.rules, input, s.history)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.isLoaded && f.err == nil && s.object.Spec.Forecast.Mode != v1alpha1.ModeObserve {
		input.ForecastReplicas = input.Replicas // The previous leader's forecast may have added them.
	}
	result = f.forecaster.Decide(s.rules, input, s.history)
	f.hasUnsavedSamples = f.hasUnsavedSamples || result.Demand != nil
	if f.isLoaded || f.err != nil {
		s.status.setForecast(f.forecaster.Status())
	}
	if err := cmp.Or(f.err, f.seedErr); err != nil {
		result.Warnings = append(result.Warnings, decision.Problem{Reason: "FailedForecastHistory", Message: err.Error()})
	}
	return result
}

func (r *statusRecord) setForecast(status *v1alpha1.ForecastStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isSameReason := r.forecast == status || r.forecast != nil && status != nil && r.forecast.Reason == status.Reason
	r.forecast, r.hasSignificantChange = status, r.hasSignificantChange || !isSameReason
}
