package autovpa

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
)

const web, api = "Deployment/web", "Deployment/api"

func TestRunSelectsTargets(t *testing.T) {
	type list = []string
	everyKind := list{web, "StatefulSet/web", "DaemonSet/web", "CronJob/web", "ReplicaSet/web", "ReplicationController/web"}
	for name, testCase := range map[string]struct{ workloads, userTargets, expectedManaged list }{
		"one name in every kind":      {workloads: everyKind, expectedManaged: everyKind},
		"Jobs":                        {workloads: list{"Job/once", "Job/step Workflow/build", "Job/report-1 CronJob/report"}},
		"ReplicaSet of a Deployment":  {workloads: list{web, "ReplicaSet/web-1 " + web}, expectedManaged: list{web}},
		"StatefulSets of an operator": {workloads: list{"StatefulSet/a Database/db", "StatefulSet/b Database/db"}, expectedManaged: list{"StatefulSet/a", "StatefulSet/b"}},
		"ReplicaSets of a Rollout":    {workloads: list{"ReplicaSet/web-1 Rollout/web", "ReplicaSet/web-2 Rollout/web"}, expectedManaged: list{"Rollout/web"}},
		"user VPA on the workload":    {workloads: list{web, api}, userTargets: list{web}, expectedManaged: list{api}},
		"user VPA on its ReplicaSet":  {workloads: list{web, "ReplicaSet/web-1 " + web}, userTargets: list{"ReplicaSet/web-1"}},
		"user VPA on its Job":         {workloads: list{"CronJob/report", "Job/report-1 CronJob/report"}, userTargets: list{"Job/report-1"}},
		"user VPA on its custom owner": {
			workloads:   list{"StatefulSet/a Database/a", "StatefulSet/b Database/b"},
			userTargets: list{"Database/a"}, expectedManaged: list{"StatefulSet/b"},
		},
		"user VPA on a possible indirect owner": {
			workloads:   list{web, "StatefulSet/a Shard/a", "ReplicaSet/b-1 Shard/b"},
			userTargets: list{"Database/db"}, expectedManaged: list{web},
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				f.createWorkloads(testCase.workloads...)
				for i, target := range testCase.userTargets {
					f.createVPA(newVPA(fmt.Sprint("user-", i), target))
				}
				f.start()
				f.assertTargets(slices.Concat(testCase.userTargets, testCase.expectedManaged)...)
				if actual := f.countWrites(); actual != len(testCase.expectedManaged) {
					f.Errorf("writes: expected %d, actual %d", len(testCase.expectedManaged), actual)
				}
			})
		})
	}
}

func TestRunFollowsWorkloadsAndLabel(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.start()
		f.assertTargets()
		f.createWorkloads(web, api, "ReplicaSet/api-1")
		f.assertTargets(web, api, "ReplicaSet/api-1")
		resource, adopted := newWorkload("ReplicaSet/api-1 " + api)
		f.requireNoError(f.client.Tracker().Update(resource, adopted, testNamespace))
		f.assertTargets(web, api)
		f.deleteWorkload(api)
		f.assertTargets(web)
		f.deleteVPA(getManagedName(web))
		f.assertTargets(web)
		f.updateNamespace(newNamespace("false"))
		f.assertTargets()
		f.updateNamespace(newNamespace("True"))
		f.assertTargets(web)
		terminating := newNamespace("true")
		terminating.DeletionTimestamp = new(metav1.Now())
		f.updateNamespace(terminating)
		f.assertTargets()
	})
}

func TestRunAppliesChangesMadeWithoutLeader(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.createWorkloads(web, api)
		stop := f.start()
		f.assertTargets(web, api)
		stop()
		f.deleteWorkload(api)
		stop = f.start()
		f.assertTargets(web)
		stop()
		unlabeled := newNamespace("")
		unlabeled.Labels = nil
		f.updateNamespace(unlabeled)
		f.start()
		f.assertTargets()
		if actual := f.countWrites(); actual != 4 {
			f.Errorf("writes: expected 2 creations and 2 deletions, actual %d", actual)
		}
	})
}

func TestRunReplacesManagedVPAWhileUserVPAExists(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.createWorkloads(web)
		f.start()
		f.assertTargets(web)
		f.createVPA(newVPA("copy", web))
		f.assertTargets(web)
		f.deleteVPA("copy") // Fails if the controller has deleted it.
		f.assertTargets(web)
	})
}

func TestRunKeepsAdoptedVPA(t *testing.T) {
	name := getManagedName(web)
	for description, adopt := range map[string]func(*fixture){
		"updateMode edited": func(f *fixture) { f.setVPAField(name, "spec.updatePolicy.updateMode", "InPlaceOrRecreate") },
		"policy edited":     func(f *fixture) { f.setVPAField(name, "spec.updatePolicy.minReplicas", int64(1)) },
		"label removed":     func(f *fixture) { f.setVPAField(name, "metadata.labels", map[string]any{}) },
		"restored from a backup after an edit": func(f *fixture) {
			restored := f.getVPA(name)
			f.requireNoError(unstructured.SetNestedField(restored.Object, "Recreate", "spec", "updatePolicy", "updateMode"))
			f.deleteVPA(name)
			f.createVPA(restored)
		},
		"edited during the deletion": func(f *fixture) {
			f.interceptWrite.Store(new(func(clienttesting.Action) error {
				f.setVPAField(name, "spec.updatePolicy.updateMode", "Recreate")
				return nil
			}))
		},
	} {
		t.Run(description, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				f.createWorkloads(web)
				f.start()
				f.assertTargets(web)
				adopt(f)
				f.assertTargets(web)
				f.deleteWorkload(web)
				f.updateNamespace(newNamespace("false"))
				f.assertTargets(web)
			})
		})
	}
}

func TestRunRetriesDeletionAfterStatusChange(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.createVPA(newVPA(getManagedName(web), web))
		f.interceptWrite.Store(new(func(clienttesting.Action) error {
			f.interceptWrite.Store(nil)
			f.setVPAField(getManagedName(web), "status.observedGeneration", int64(1))
			return nil
		}))
		f.start()
		f.assertTargets()
	})
}

func TestRunUsesNextNameIfUserVPAHasTheFirst(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.createWorkloads(web)
		f.createVPA(newVPA(getManagedName(web), api))
		f.start()
		f.assertTargets(web, api)
		f.deleteVPA(getManagedName(web))
		f.assertTargets(web)
		if actual := f.countWrites(); actual != 1 {
			f.Errorf("writes: expected 1, actual %d", actual)
		}
		f.deleteWorkload(web)
		f.assertTargets()
	})
}

func TestRunWritesNothingInExcludedNamespace(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.config.IncludesNamespace = func(namespace string) bool { return namespace != testNamespace }
		f.createWorkloads(web)
		f.createVPA(newVPA(getManagedName(api), api))
		f.start()
		f.assertTargets(api)
	})
}

func TestRunWritesNothingUntilListsSucceed(t *testing.T) {
	for _, resource := range []string{"namespaces", "deployments"} {
		t.Run(resource, func(t *testing.T) {
			runWithFixture(t, func(f *fixture) {
				var isAllowed atomic.Bool
				f.client.PrependReactor("list", resource, func(action clienttesting.Action) (bool, runtime.Object, error) {
					return !isAllowed.Load(), nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no RBAC rule"))
				})
				f.createWorkloads(web, api)
				f.createVPA(newVPA(getManagedName(web), web))
				f.start()
				f.assertTargets(web)
				isAllowed.Store(true)
				f.assertTargets(web, api)
			})
		})
	}
}

func TestRunLimitsWriteRateAndContinuesAfterErrors(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		var allowed []string
		for i := range 3 * maxWritesPerReconcile {
			allowed = append(allowed, fmt.Sprint(web, i))
		}
		f.createWorkloads(append(allowed, api)...)
		f.interceptWrite.Store(new(func(action clienttesting.Action) error {
			if name := action.(clienttesting.CreateAction).GetObject().(metav1.Object).GetName(); strings.HasPrefix(name, "api") {
				return apierrors.NewForbidden(action.GetResource().GroupResource(), name, errors.New("denied by a policy"))
			}
			return nil
		}))
		f.start()
		const seconds = 5
		time.Sleep(seconds * time.Second)
		if actual := f.countWrites(); actual == 0 || actual > (seconds+1)*writesPerSecond {
			f.Errorf("writes in %d s: expected 1 to %d, actual %d", seconds, (seconds+1)*writesPerSecond, actual)
		}
		f.assertTargets(allowed...)
		f.interceptWrite.Store(nil)
		f.assertTargets(append(allowed, api)...)
	})
}
