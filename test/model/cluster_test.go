package model

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
)

const appCount = 3

// cluster is the model. The test's goroutine calls synctest.Wait after each change that it publishes, so it never runs
// concurrently with a request of the autoscalers, and their caches are current.
type cluster struct {
	clusterSpec
	*report
	t      *testing.T
	random random
	server *server
	// requestMu serializes the requests of the autoscalers.
	requestMu sync.Mutex

	apps          []*app
	nodes         []*node
	objectCount   int
	evictionTimes []time.Time
}

// app is the state of one appSpec.
type app struct {
	appSpec
	replicas int32
	// current is the ReplicaSet of the latest template. previous is non-nil during a rollout.
	current, previous *replicaSet
	pods              []*pod
	demand            amounts
	publishedStatus   [2]int32
	resourceVersion   int
	quotaUsed         int64
	quotaSyncedAt     time.Time
	autoscaler        hpacachetest.Object

	scrapeFailsUntil, adapterFailsUntil, adapterHangsUntil time.Time
	lastOOMKillAt                                          time.Time

	horizontalHistory
	verticalHistory
}

func newCluster(t *testing.T, seed uint64, r *report) *cluster {
	c := &cluster{t: t, report: r, random: random{rand.New(rand.NewPCG(seed, 0))}}
	c.clusterSpec = generateClusterSpec(c.random, seed%longSeedInterval == 0)
	c.logEvent(clusterScope, "duration %s, nodes of %s", c.duration, c.nodeCapacity)
	c.server = startServer(c)
	for range 3 {
		c.addNode(c.nodeCapacity)
	}
	for i := range appCount {
		spec := generateAppSpec(c.random, fmt.Sprint("app", i))
		a := &app{appSpec: spec, replicas: spec.initialReplicas, demand: spec.initialDemand}
		c.apps = append(c.apps, a)
		c.logEvent(a.namespace, "%s", spec)
		a.current = c.newReplicaSet()
		c.publishDeployment(a)
		c.createVPA(a)
	}
	return c
}

func (c *cluster) run() {
	defer c.server.stopLeader()
	for elapsed := time.Duration(0); elapsed < c.duration && c.violation == ""; elapsed += c.stepInterval {
		if elapsed%c.cycleDuration < c.faultDuration {
			c.injectFaults()
		}
		c.server.electLeader()
		for _, a := range c.apps {
			c.createHorizontalAutoscaler(a, elapsed)
			c.syncQuota(a)
			c.syncDeployment(a)
			for _, p := range a.pods {
				c.schedulePod(p)
				c.syncPod(a, p)
			}
			c.checkConvergence(a)
			c.checkSettledPods(a)
		}
		c.removeIdleNodes()
		time.Sleep(c.stepInterval)
		synctest.Wait()
		for _, a := range c.apps {
			c.accumulateUsage(a)
			c.scrapePods(a, elapsed)
		}
		c.server.clearRecordedActions()
	}
	if panicCount := c.server.countPanics(); panicCount > 0 {
		c.t.Errorf("the autoscalers recovered from %v panics", panicCount)
	}
}

func (c *cluster) generateName(prefix string) string {
	c.objectCount++
	return prefix + "-" + strconv.Itoa(c.objectCount)
}

func (c *cluster) findApp(namespace string) *app {
	return c.apps[slices.IndexFunc(c.apps, func(a *app) bool { return a.namespace == namespace })]
}

func (a *app) countPods(matches func(*pod) bool) (count int32) {
	for _, p := range a.pods {
		if matches(p) {
			count++
		}
	}
	return count
}

// requireNoError panics on an error of the model itself.
func requireNoError(err error) {
	if err != nil {
		panic(err)
	}
}

func encodeJSON(value any) []byte {
	encoded, err := json.Marshal(value)
	requireNoError(err)
	return encoded
}

func decodeJSON[T any](encoded []byte) *T {
	value := new(T)
	requireNoError(json.Unmarshal(encoded, value))
	return value
}
