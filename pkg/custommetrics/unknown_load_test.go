package custommetrics

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (f *fixture) createService(name string) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}
	if _, err := f.collector.config.Services.Services(namespace).Create(f.Context(), service, metav1.CreateOptions{}); err != nil {
		f.Fatal(err)
	}
}

// crashFirstPod moves the load of the first pod to the others, and leaves it in the inventory.
func (f *fixture) crashFirstPod() (pod *fakePod) {
	f.update(func() {
		pod, f.pods = f.pods[0], f.pods[1:]
		pod.err, pod.count = errors.New("refused"), 0
	})
	return pod
}

func TestCollectorNeitherInventsNorLosesLoadAfterAGapInTheSamples(t *testing.T) {
	const requestRate = 200
	for name, causeGap := range map[string]func(*fixture){
		"all pods are replaced after an outage": func(f *fixture) {
			f.setPodCount(0)
			advanceTime(30 * time.Second)
			f.setPodCount(4)
		},
		"the Service is recreated": func(f *fixture) {
			if err := f.collector.config.Services.Services(namespace).Delete(f.Context(), "web", metav1.DeleteOptions{}); err != nil {
				f.Fatal(err)
			}
			advanceTime(resyncPeriod)
			f.createService("web")
		},
		"a crashed pod is deleted": func(f *fixture) {
			pod := f.crashFirstPod()
			advanceTime(5 * time.Minute)
			f.collector.config.Inventory.DeletePod(namespace, pod.object.Name)
		},
		"a crashed pod restarts": func(f *fixture) {
			pod := f.crashFirstPod()
			advanceTime(5 * time.Minute)
			f.update(func() { pod.err, f.pods = nil, append(f.pods, pod) })
		},
		"a pod that served but failed its scrapes is deleted": func(f *fixture) {
			f.update(func() { f.pods[0].err = errors.New("refused") })
			advanceTime(5 * time.Minute)
			f.setPodCount(3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				f.setPodCount(4)
				f.setRequestRate(requestRate)
				f.applyAutoscaler("web", nil, newServiceMetric("requests"))
				advanceTime(2 * time.Minute)
				causeGap(f)
				for second := range 90 {
					advanceTime(time.Second)
					result := f.readResult("web")
					if result.Err != nil {
						continue
					}
					total, allowsScaleIn := float64(result.Values[0])/1000, result.PartialErr == nil && !result.IsIncomplete
					if total > 1.1*requestRate || allowsScaleIn && total < 0.9*requestRate {
						f.Fatalf("after %d s: expected a total of %d, actual %g", second, requestRate, total)
					}
				}
				if f.assertTotal("web", requestRate); f.readResult("web").IsIncomplete {
					f.Error("the result is still incomplete")
				}
			})
		})
	}
}

func TestClosedLoopDoesNotScaleInOnAPauseInTheFirstSamples(t *testing.T) {
	runClosedLoop(t, 1, 50, 3.8, newImmediateScaleDown(), func(l *closedLoop) {
		l.update(func() {
			for _, pod := range l.pods {
				pod.count = 1000
			}
		})
		l.setRequestRate(0)
		if l.runFor(5 * time.Second); len(l.rescales) > 0 {
			l.Errorf("a pause of 5 s caused the rescales %v", l.rescales)
		}
		if l.runFor(30 * time.Second); l.replicas != 1 {
			l.Errorf("expected 1 replica without load, actual %d", l.replicas)
		}
	})
}

func TestCollectorSharesScrapesAmongObjectsWithTheSamePods(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const duration = 3 * time.Minute
		f.setPodCount(10)
		f.setRequestRate(200)
		names := []string{"public", "internal", "headless"}
		for _, name := range names {
			f.createService(name)
			metric := newServiceMetric("requests")
			metric.Object.DescribedObject.Name = name
			f.applyAutoscaler(name, nil, metric)
		}
		advanceTime(duration)
		for _, name := range names {
			f.assertTotal(name, 200)
		}
		f.update(func() {
			for _, pod := range f.pods {
				if actual, limit := len(pod.scrapeTimes), int(duration/maxScrapeInterval)+5; actual > limit {
					f.Fatalf("expected at most %d scrapes of pod %s, actual %d", limit, pod.object.Name, actual)
				}
			}
		})
	})
}

func TestCollectorAllowsNoScaleInWhileAGaugeLacksAnUnreadyPod(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.setPodCount(2)
		f.update(func() {
			pod := f.pods[0]
			pod.depth, pod.err, pod.object.Status.Conditions[0].Status = 100, errors.New("refused"), corev1.ConditionFalse
			f.collector.config.Inventory.SetPod(pod.object)
		})
		f.applyAutoscaler("web", nil, newServiceMetric("depth"))
		advanceTime(time.Minute)
		if result := f.readResult("web"); !result.IsIncomplete {
			f.Errorf("expected an incomplete sum, actual %+v", result)
		}
		f.update(func() { f.pods[0].err = nil })
		advanceTime(10 * time.Second)
		if f.assertTotal("web", 100); f.readResult("web").IsIncomplete {
			f.Error("the result is still incomplete")
		}
		if actual := f.readResult("web").ByPod; len(actual) != 2 {
			f.Errorf("expected the 2 pods of the sum, actual %v", actual)
		}
	})
}
