package vpa

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/promhistory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

const (
	historyLength = 8 * 24 * time.Hour
	// importedCPUTarget is the recommendation, in millicores, for the 2 cores of fakePrometheus.
	importedCPUTarget = 2406
	shortHistory      = "LowConfidence=True/ShortHistory"
	provided          = "RecommendationProvided=True/"
)

// fakePrometheus has one pod that uses 2 cores and 1Gi at all times.
type fakePrometheus struct {
	// failsCPU makes the second query of each page fail.
	failsCPU atomic.Bool
	// delay is the duration of each query.
	delay          atomic.Int64
	queryCount     atomic.Int32
	lastExpression atomic.Value
}

func (p *fakePrometheus) QueryRange(ctx context.Context, query promquery.RangeQuery) ([]promquery.Series, error) {
	p.queryCount.Add(1)
	p.lastExpression.Store(query.Expression)
	select {
	case <-time.After(time.Duration(p.delay.Load())):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	series, value := promquery.Series{Labels: map[string]string{"pod": "old"}}, float64(1<<30)
	if strings.Contains(query.Expression, "cpu") {
		if value = 2; p.failsCPU.Load() {
			return nil, errors.New("injected failure")
		}
	}
	for at := query.Start; !at.After(query.End); at = at.Add(query.Step) {
		series.Points = append(series.Points, promquery.Point{UnixSeconds: at.Unix(), Value: value})
	}
	return []promquery.Series{series}, nil
}

// enableImport starts a new leadership that imports from the returned server.
func (f *fixture) enableImport() *fakePrometheus {
	prometheus := &fakePrometheus{}
	importer, err := promhistory.New(promhistory.DefaultOptions(), prometheus)
	if err != nil {
		f.t.Fatal(err)
	}
	f.controller.config.History = importer
	f.startLeader()
	return prometheus
}

// sampleFor publishes one sample of the pod web in each minute of duration.
func (f *fixture) sampleFor(duration time.Duration) {
	for range int(duration.Minutes()) {
		f.publishUsage("web", 100*vpatest.Mi)
		advanceTime(time.Minute)
	}
}

// assertStoredHistory checks the checkpoint of the autoscaler web. The tolerance covers the margins of an import.
func (f *fixture) assertStoredHistory(expectedState checkpoint.ImportState, expectedDuration time.Duration) {
	f.t.Helper()
	stored, _, err := checkpoint.New(f.dynamic).Find(f.t.Context(), checkpoint.Key{Autoscaler: types.NamespacedName{Namespace: "default", Name: "web"}, Container: "app"})
	if err != nil || stored == nil {
		f.t.Fatalf("expected a checkpoint, actual error %v", err)
	}
	if minutes := stored.History.SampledMinutes(); stored.Import != expectedState || math.Abs(minutes-expectedDuration.Minutes()) > 5 {
		f.t.Errorf("checkpoint: expected %q with %v minutes, actual %q with %v", expectedState, expectedDuration.Minutes(), stored.Import, minutes)
	}
}

func TestImportIsSavedPromptlyAndOnlyOnce(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		prometheus := f.enableImport()
		// The only pod has finished, so there is no live sample.
		f.setPod("web", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		f.createVPA("web", nil)
		advanceTime(time.Second)
		assertEqual(t, "CPU target", importedCPUTarget, f.getTarget("web")[resources.CPU])
		f.assertConditions(provided)
		f.assertStoredHistory(checkpoint.ImportComplete, historyLength)

		queryCount := prometheus.queryCount.Load()
		f.startLeader()
		advanceTime(time.Hour)
		assertEqual(t, "queries", queryCount, prometheus.queryCount.Load())
		f.assertStoredHistory(checkpoint.ImportComplete, historyLength)
	})
}

func TestImportIsRetriedAcrossAFailoverAndEndsAtTheFirstLiveSample(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		prometheus := f.enableImport()
		prometheus.failsCPU.Store(true)
		f.createVPA("web", nil)
		f.sampleFor(30 * time.Minute)
		f.assertConditions(provided, "FetchingHistory=True/ImportFailed", shortHistory)
		assertEqual(t, "live CPU target", expectedCPUTarget, f.getTarget("web")[resources.CPU])
		// The backoff doubles from 1s, and each attempt makes 2 queries.
		assertEqual(t, "queries", 2*11, prometheus.queryCount.Load())

		f.startLeader()
		f.assertStoredHistory(checkpoint.ImportPending, 30*time.Minute)
		prometheus.failsCPU.Store(false)
		advanceTime(time.Minute)
		f.assertConditions(provided)
		f.assertStoredHistory(checkpoint.ImportComplete, historyLength)
	})
}

func TestImportDoesNotDelayLiveRecommendationsOrAFailover(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		prometheus := f.enableImport()
		prometheus.delay.Store(int64(time.Hour))
		f.createVPA("web", nil)
		f.sampleFor(time.Minute)
		f.assertConditions(provided, "FetchingHistory=True/ImportInProgress", shortHistory)
		assertEqual(t, "live CPU target", expectedCPUTarget, f.getTarget("web")[resources.CPU])

		prometheus.delay.Store(0)
		f.startLeader()
		f.assertStoredHistory(checkpoint.ImportComplete, historyLength)
	})
}

func TestImportIsRepeatedIfItsCheckpointWasNotWritten(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(_ *testing.T, f *fixture) {
		prometheus := f.enableImport()
		prometheus.failsCPU.Store(true)
		f.createVPA("web", nil)
		f.sampleFor(time.Minute)
		f.forbiddenVerbs.Store("update", true)
		prometheus.failsCPU.Store(false)
		advanceTime(5 * time.Minute)
		f.assertConditions(provided)

		f.startLeader()
		f.assertStoredHistory(checkpoint.ImportPending, time.Minute)
		f.forbiddenVerbs.Clear()
		advanceTime(time.Minute)
		f.assertStoredHistory(checkpoint.ImportComplete, historyLength-5*time.Minute)
	})
}

func TestImportIsDiscardedIfAnotherWritersCheckpointArrivesFirst(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.enableImport().delay.Store(int64(time.Minute))
		f.createVPA("web", nil)
		_, err := f.dynamic.Resource(checkpoint.Resource()).Namespace("default").Create(t.Context(), &unstructured.Unstructured{Object: jsonObject{
			"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscalerCheckpoint", "metadata": jsonObject{"name": "web-app"},
			"spec": jsonObject{"vpaObjectName": "web", "containerName": "app"}, "status": jsonObject{"version": "v3", "totalSamplesCount": int64(500)},
		}}, metav1.CreateOptions{})
		if err != nil {
			t.Fatal(err)
		}
		f.sampleFor(20 * time.Minute)
		f.startLeader()
		f.assertStoredHistory(checkpoint.ImportNone, 520*time.Minute)
	})
}

func TestImportSkipsAnExistingCheckpointUntilARetarget(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.createVPA("web", nil)
		f.sampleFor(20 * time.Minute)
		prometheus := f.enableImport()
		f.sampleFor(time.Minute)
		assertEqual(t, "queries", 0, prometheus.queryCount.Load())
		f.assertStoredHistory(checkpoint.ImportNone, 20*time.Minute)

		f.setPod("web-2-bbbbb", func(pod *corev1.Pod) { pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = "web-2", "web-2" })
		vpas := f.dynamic.Resource(vpacache.Resource()).Namespace("default")
		object, err := vpas.Get(t.Context(), "web", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		object.SetGeneration(2)
		err = unstructured.SetNestedField(object.Object, "web-2", "spec", "targetRef", "name")
		if _, updateErr := vpas.Update(t.Context(), object, metav1.UpdateOptions{}); err != nil || updateErr != nil {
			t.Fatal(err, updateErr)
		}
		advanceTime(time.Second)
		f.assertStoredHistory(checkpoint.ImportComplete, historyLength)
		if expression := prometheus.lastExpression.Load().(string); !strings.Contains(expression, `pod=~"web-2`) {
			t.Errorf("expected a query for the pods of web-2, actual %s", expression)
		}
	})
}
