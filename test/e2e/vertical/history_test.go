package vertical

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	// halfCoreBucket is the CPU bucket of 500m.
	halfCoreBucket = 25
	// resourcesAfterPeak is the recommendation for a container that uses 500m and had a memory peak of 512Mi.
	resourcesAfterPeak = "app=587m/628694953"
)

// formatCheckpoint returns the checkpoint that the upstream recommender writes after sampleCount samples in cpuBucket.
func formatCheckpoint(sampleCount, cpuBucket int) string {
	now := time.Now().UTC()
	return fmt.Sprintf(`{"spec": {"vpaObjectName": "web", "containerName": "app"}, "status": {"version": "v3",
		"lastUpdateTime": %[1]q, "lastSampleStart": %[1]q, "firstSampleStart": %[2]q, "totalSamplesCount": %[3]d,
		"cpuHistogram": {"referenceTimestamp": %[1]q, "totalWeight": %[4]g, "bucketWeights": {"%[5]d": 10000}}}}`,
		now.Format(time.RFC3339), now.Add(-time.Duration(sampleCount)*time.Minute).Format(time.RFC3339), sampleCount, float64(sampleCount)/10, cpuBucket)
}

func (f *verticalFixture) createCheckpoint(name string, sampleCount, cpuBucket int) {
	f.Helper()
	f.withName(name).Create(checkpointKind, formatCheckpoint(sampleCount, cpuBucket))
}

func (f *verticalFixture) checkCheckpoint(name string, check func(*vpav1.VerticalPodAutoscalerCheckpoint) error) func() error {
	return func() error {
		var stored vpav1.VerticalPodAutoscalerCheckpoint
		if err := f.withName(name).Get(checkpointKind, &stored); err != nil {
			return err
		}
		return check(&stored)
	}
}

func (f *verticalFixture) hasSavedCheckpoint(name string, minSampleCount int) func() error {
	return f.checkCheckpoint(name, func(c *vpav1.VerticalPodAutoscalerCheckpoint) error {
		isSaved := c.Annotations[recommender.PeaksAnnotation] != "" && c.Status.TotalSamplesCount >= minSampleCount
		return fixture.CheckEqual(fmt.Sprintf("%+v was saved with %d minutes", c, minSampleCount), isSaved, true)
	})
}

func (f *verticalFixture) getResourceVersion(resource, name string) string {
	return f.RunKubectl("get", resource, name, "-o", "jsonpath={.metadata.resourceVersion}")
}

func (f *verticalFixture) setUsage(annotation, amount string) {
	f.RunKubectl("annotate", "pods", "--all", "--overwrite", annotation+"="+amount)
}

func TestUpstreamCheckpointIsLoadedAndSteadyUsageCausesNoWrites(t *testing.T) {
	f := newParallelFixture(t)
	f.createCheckpoint("web-app", 1440, halfCoreBucket)
	f.createDeployment(1, withUsage("1m", "20Mi"))
	f.createVPA("Off", "")
	f.WaitUntil(f.hasTargets(recommendedResources))
	f.setUsage(fleet.Memory, "512Mi")
	f.WaitUntil(f.hasTargets(resourcesAfterPeak), f.hasSavedCheckpoint("web-app", 1440), f.checkCheckpoint("web-app", func(c *vpav1.VerticalPodAutoscalerCheckpoint) error {
		return fixture.CheckEqual("the peak is saved", strings.Contains(c.Annotations[recommender.PeaksAnnotation], "536870912"), true)
	}))
	status, checkpoint := f.getResourceVersion("vpa", f.Name), f.getResourceVersion("vpacheckpoint", "web-app")
	f.assertStable()
	f.RequireNoError(fixture.CheckEqual("versions", f.getResourceVersion("vpa", f.Name)+f.getResourceVersion("vpacheckpoint", "web-app"), status+checkpoint))
}

func TestConcurrentlyWrittenLongerHistoryIsKept(t *testing.T) {
	f := newParallelFixture(t)
	f.createDeployment(1, withUsage("1m", "20Mi"))
	f.createVPA("Off", "")
	f.WaitUntil(f.hasSavedCheckpoint("web-app", 1))
	f.RunKubectl("patch", "vpacheckpoint", "web-app", "--type=merge", "-p", strings.Replace(formatCheckpoint(1440, halfCoreBucket), `{"25"`, `{"0": null, "25"`, 1))
	f.setUsage(fleet.Memory, "512Mi")
	f.WaitUntil(f.hasTargets(resourcesAfterPeak), f.hasSavedCheckpoint("web-app", 1440))
}

func TestIncompatibleCheckpointIsNotOverwritten(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{
		"unsupported version": strings.Replace(formatCheckpoint(1440, 3), `"v3"`, `"v4"`, 1),
		"undecodable":         strings.Replace(formatCheckpoint(1440, 3), `"3"`, `"three"`, 1),
		"another container":   strings.Replace(formatCheckpoint(1440, 3), `"app"`, `"other"`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			f.withName("web-app").Create(checkpointKind, body)
			version := f.getResourceVersion("vpacheckpoint", "web-app")
			f.createDeployment(1)
			f.createVPA("Off", "")
			f.WaitUntil(f.hasTargets(recommendedResources), func() error {
				list, err := cluster.Dynamic.Resource(checkpoint.Resource()).Namespace(f.Namespace).List(t.Context(), metav1.ListOptions{})
				f.RequireNoError(err)
				return fixture.CheckEqual("checkpoints", len(list.Items), 2)
			})
			f.RequireNoError(fixture.CheckEqual("version", f.getResourceVersion("vpacheckpoint", "web-app"), version))
		})
	}
}

func TestCheckpointIsDeletedAfterTwoConsecutiveCollectionsWithoutVPA(t *testing.T) {
	f := newParallelFixture(t)
	f.createCheckpoint("web-app", 1440, halfCoreBucket)
	var isVPAMissing bool
	collectGarbage := checkpoint.New(cluster.Dynamic).NewGarbageCollector(func(key types.NamespacedName) bool { return key.Namespace != f.Namespace || !isVPAMissing })
	for i, step := range []struct{ isVPAMissing, isDeleted bool }{{true, false}, {false, false}, {true, false}, {true, true}} {
		isVPAMissing = step.isVPAMissing
		f.RequireNoError(collectGarbage(t.Context()))
		f.RequireNoError(fixture.CheckEqual(fmt.Sprint("deleted after collection ", i), apierrors.IsNotFound(f.withName("web-app").Get(checkpointKind, new(any))), step.isDeleted))
	}
}

// clearRecommendation removes status.recommendation, so that the next one is known to be recomputed.
func (f *verticalFixture) clearRecommendation() {
	f.RunKubectl("patch", "vpa", f.Name, "--subresource=status", "--type=merge", "-p", `{"status":{"recommendation":null}}`)
}

// denyCheckpointReads revokes the server's permission to read checkpoints until restore is called or the test ends.
func (f *verticalFixture) denyCheckpointReads() (restore func()) {
	roles := cluster.Client.RbacV1().ClusterRoles()
	list, err := roles.List(f.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	for _, role := range list.Items {
		for i := range role.Rules {
			if rule := &role.Rules[i]; role.Name == "system:metrics-server:vertical" && slices.Contains(rule.Resources, checkpoint.Resource().Resource) {
				verbs := rule.Verbs
				role.ResourceVersion = ""
				setVerbs := func(verbs []string) {
					rule.Verbs = verbs
					_, err := roles.Update(f.Context(), &role, metav1.UpdateOptions{})
					f.RequireNoError(err)
				}
				restore = sync.OnceFunc(func() { setVerbs(verbs) })
				f.Cleanup(restore)
				setVerbs([]string{"create", "update", "delete"})
				return restore
			}
		}
	}
	f.Fatal("no ClusterRole has a rule for checkpoints")
	return nil
}

// replaceServer starts a replica in mode and assigns it to server. It does not stop the previous replica.
func (f *verticalFixture) replaceServer(mode string) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), sandboxtest.WaitTimeout)
	defer cancel()
	started, err := startServer(ctx, mode)
	f.RequireNoError(err)
	server = started
}

func TestRecommendationPersistsAcrossRestartReadErrorAndFailover(t *testing.T) {
	f := newFixture(t)
	f.createDeployment(1, withUsage("500m", "512Mi"))
	f.createVPA("Initial", "")
	f.WaitUntil(f.hasTargets(resourcesAfterPeak), f.hasSavedCheckpoint("web-app", 1))
	f.setUsage(fleet.Memory, "20Mi")

	pod := &f.newDeployment(1).Spec.Template
	t.Cleanup(func() {
		if t.Failed() { // The server may be stopped or in mode recommend.
			server.Kill()
			f.replaceServer("apply")
		}
	})
	f.RequireNoError(server.Stop())
	f.RequireNoError(f.isAdmittedWith(pod, originalResources)()) // the webhook fails open
	f.clearRecommendation()
	version, restore := f.getResourceVersion("vpacheckpoint", "web-app"), f.denyCheckpointReads()
	f.replaceServer("recommend")
	f.WaitUntil(f.hasCondition(vpav1.FetchingHistory, "CheckpointUnavailable", "forbidden"))
	f.RequireNoError(f.hasTargets("")())
	f.RequireNoError(fixture.CheckEqual("version of the checkpoint", f.getResourceVersion("vpacheckpoint", "web-app"), version))
	restore()
	f.WaitUntil(f.hasTargets(resourcesAfterPeak), f.hasCondition("UpdateBlocked", "RecommendOnly"))
	f.RequireNoError(f.isAdmittedWith(pod, originalResources)())

	leader := server
	f.replaceServer("apply")
	leader.Kill()
	f.WaitUntil(f.isAdmittedWith(pod, resourcesAfterPeak))
	f.clearRecommendation()
	f.WaitUntil(f.hasTargets(resourcesAfterPeak))
}
