package custommetrics

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetricsapi"
)

func TestCollectorScrapesAPodOnceAndOnlyWhileItIsNeeded(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.setPodCount(4)
		f.setRequestRate(200)
		if advanceTime(time.Minute); f.countTargets() > 0 {
			f.Error("pods are scraped without an autoscaler")
		}
		first, second := f.applyAutoscaler("first", nil, newPodsMetric("requests", 50)), f.applyAutoscaler("second", nil, newServiceMetric("requests"), newPodsMetric("depth", 1))
		advanceTime(2 * time.Minute)
		f.assertTotal("first", 200)
		f.assertTotal("second", 200)
		f.update(func() {
			if actual, limit := len(f.pods[0].scrapeTimes), 120/6+3; actual > limit {
				f.Errorf("expected at most %d scrapes of a pod, actual %d", limit, actual)
			}
		})

		f.autoscalers.Delete(first)
		advanceTime(time.Minute)
		f.assertTotal("second", 200)
		f.autoscalers.Delete(second)
		if advanceTime(2 * minScrapeGap); f.countTargets() > 0 {
			f.Error("pods are scraped after the last autoscaler was deleted")
		}
	})
}

func TestCollectorBoundsScrapeFrequency(t *testing.T) {
	for name, isVolatile := range map[string]bool{"steady load": false, "volatile load and an autoscaler that is edited": true} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				const stepCount, stepDuration = 600, time.Second
				random := rand.New(rand.NewPCG(1, 1))
				f.update(func() { f.random = rand.New(rand.NewPCG(2, 2)) })
				f.setPodCount(100)
				f.setRequestRate(500)
				f.applyAutoscaler("web", nil, newPodsMetric("requests", 5))
				for range stepCount {
					if advanceTime(stepDuration); isVolatile {
						f.setRequestRate(2000 * random.Float64())
						f.applyAutoscaler("web", nil, newPodsMetric([]string{"requests", "depth"}[random.IntN(2)], 5))
					}
				}
				f.update(func() {
					for _, pod := range f.pods {
						for i := 1; i < len(pod.scrapeTimes); i++ {
							if gap := pod.scrapeTimes[i].Sub(pod.scrapeTimes[i-1]); gap < 2*time.Second {
								f.Fatalf("pod %s was scraped twice in %s", pod.object.Name, gap)
							}
						}
						if meanInterval := stepCount * stepDuration / time.Duration(len(pod.scrapeTimes)); !isVolatile && meanInterval < 10*time.Second {
							f.Fatalf("pod %s was scraped every %s", pod.object.Name, meanInterval)
						}
					}
				})
			})
		})
	}
}

func TestCollectorIgnoresResetsAndNewSeries(t *testing.T) {
	for name, change := range map[string]func(*fakePod){
		"restart":                      func(pod *fakePod) { pod.count = 0 },
		"counter that falls slightly":  func(pod *fakePod) { pod.count *= 0.5 },
		"new series with a high value": func(pod *fakePod) { pod.extraSeries = []podscraper.Series{{ID: 1, Value: 1e9}} },
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				f.setPodCount(2)
				f.setRequestRate(100)
				f.applyAutoscaler("web", nil, newPodsMetric("requests", 50))
				advanceTime(time.Minute)
				f.update(func() { change(f.pods[0]) })
				for range 90 {
					advanceTime(time.Second)
					f.assertTotal("web", 50*float64(len(f.readResult("web").ByPod)))
				}
				f.assertTotal("web", 100)
			})
		})
	}
}

func TestCollectorReportsFailedPodsAndNeverCountsThemAsZero(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.setPodCount(3)
		f.setRequestRate(150)
		f.applyAutoscaler("pods", nil, newPodsMetric("requests", 50))
		f.applyAutoscaler("service", nil, newServiceMetric("requests"))
		f.applyAutoscaler("typo", nil, newPodsMetric("reqests", 50))
		advanceTime(time.Minute)
		f.assertError(f.readResult("typo").Err, "3 of 3 pods", "pod web-0 at http://127.1.0.1:8080/metrics: no such metric")

		f.update(func() { f.pods[0].isHanging = true })
		advanceTime(15 * time.Second)
		f.assertTotal("pods", 100)
		f.assertError(f.readResult("pods").PartialErr, "pod web-0", "deadline")
		f.assertError(f.readResult("service").PartialErr, "pod web-0")
		_, err := f.collector.GetObjectValue(namespace, schema.GroupKind{Kind: "Service"}, "web", "requests", labels.Everything())
		f.assertError(err, "pod web-0")
		if values, err := f.collector.ListPodValues(namespace, labels.Everything(), "requests", labels.Everything()); len(values) != 2 {
			f.Errorf("expected the values of 2 pods, actual %v (error %v)", values, err)
		}
		if value, err := f.collector.GetPodValue(namespace, "web-1", "requests", labels.Everything()); err != nil || value.Value <= 0 {
			f.Errorf("expected a positive value of web-1, actual %v (error %v)", value, err)
		}
		for _, name := range []string{"web-0", "missing"} {
			_, err = f.collector.GetPodValue(namespace, name, "requests", labels.Everything())
			f.assertError(err, "not found", name+`" has no value`)
		}

		f.update(func() { f.pods[1].err, f.pods[2].err = errors.New("refused"), errors.New("refused") })
		advanceTime(15 * time.Second)
		f.assertError(f.readResult("pods").Err, "3 of 3 pods")
		_, err = f.collector.GetPodValue(namespace, "web-1", "requests", labels.Everything())
		f.assertError(err, "3 of 3 pods")

		f.setPodCount(0)
		advanceTime(time.Second)
		f.assertError(f.readResult("service").Err, "Service/web has no ready pods")
	})
}

func TestCollectorCountsPodWithoutItsSiblingsCounterAsIdle(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.setPodCount(2)
		f.setRequestRate(100)
		f.update(func() { f.pods[1].nextArrival = 1e18 })
		f.applyAutoscaler("web", nil, newPodsMetric("requests", 50))
		advanceTime(time.Minute)
		result := f.readResult("web")
		if value, hasValue := result.ByPod["web-1"]; !hasValue || value != 0 || result.PartialErr != nil {
			f.Errorf("expected pod web-1 to be idle, actual %+v", result)
		}
	})
}

func TestCollectorLeavesMetricsToAnotherServerUnlessOptedIn(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.setPodCount(1)
		f.update(func() {
			f.prometheusFn = func(string) ([]promquery.Sample, error) { return []promquery.Sample{{Value: 1}}, nil }
		})
		metrics := []string{"depth", "queue"}
		f.applyAutoscaler("existing", nil, newPodsMetric(metrics[0], 1), newExternalMetric(metrics[1]))
		f.applyAutoscaler("opted-in", map[string]string{v1alpha1.MetricsSourceAnnotation: "plimsoll", v1alpha1.QueryAnnotationPrefix + "queue": "up"},
			newPodsMetric(metrics[0], 1), newExternalMetric(metrics[1]))
		for foreign, expected := range map[ForeignAPIs][]bool{{}: {true, true}, {HasCustom: true}: {false, true}, {HasExternal: true}: {true, false}} {
			f.update(func() { f.foreign = foreign })
			for handler := range f.handlers.All() {
				handler()
			}
			advanceTime(5 * time.Second)
			for name, expected := range map[string][]bool{"existing": expected, "opted-in": {true, true}} {
				if results, _ := f.tryRead(name); !slices.Equal(expected, []bool{results[0] != nil, results[1] != nil}) {
					f.Errorf("with %+v, autoscaler %s: expected collected metrics %v, actual %v", foreign, name, expected, results)
				}
			}
		}
	})
}

func TestCollectorEvaluatesQueriesAndDetectsConflicts(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		listValues := func() ([]custommetricsapi.Value, error) {
			return f.collector.ListExternalValues(namespace, "queue", labels.Everything())
		}
		if _, err := listValues(); !errors.Is(err, custommetricsapi.ErrNotFound) {
			f.Errorf("expected ErrNotFound, actual %v", err)
		}
		f.update(func() {
			f.prometheusFn = func(string) ([]promquery.Sample, error) { return []promquery.Sample{{Value: 1}, {Value: 2}}, nil }
		})
		f.applyAutoscaler("web", map[string]string{v1alpha1.QueryAnnotationPrefix + "Queue": "depth"}, newExternalMetric("Queue"))
		f.applyAutoscaler("no-query", nil, newExternalMetric("queue"))
		advanceTime(time.Second)
		f.assertTotal("web", 3)
		f.assertError(f.readResult("no-query").Err, v1alpha1.QueryAnnotationPrefix+"queue")
		if values, err := listValues(); len(values) != 2 {
			f.Errorf("expected 2 values, actual %v (error %v)", values, err)
		}

		f.update(func() {
			f.prometheusFn = func(string) ([]promquery.Sample, error) { return nil, errors.New("empty result") }
		})
		f.applyAutoscaler("other", map[string]string{v1alpha1.QueryAnnotationPrefix + "queue": "other_depth"}, newExternalMetric("queue"))
		advanceTime(2 * queryInterval)
		f.assertError(f.readResult("web").Err, "empty result")
		_, err := listValues()
		f.assertError(err, "differently")
	})
}

func TestComputeFairShareLimitsOnlyTheLargestDemands(t *testing.T) {
	for expected, demands := range map[float64][]float64{100: {10, 20}, 70: {10, 20, 500}, 45: {10, 200, 500}} {
		if actual := computeFairShare(demands, 100); actual != expected {
			t.Errorf("demands %v: expected a share of %g, actual %g", demands, expected, actual)
		}
	}
}
