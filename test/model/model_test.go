package model

import (
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

const fixedSeedCount = 25

func TestAutoscalersKeepInvariants(t *testing.T) {
	klog.SetLogger(klog.Logger{})
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // The heap is small, so the default collects too often.
	seed, hasSeed := parseEnvironment(t, "PLIMSOLL_MODEL_SEED", func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	duration, hasDuration := parseEnvironment(t, "PLIMSOLL_MODEL_DURATION", time.ParseDuration)
	if hasSeed && !hasDuration {
		r := runSeed(t, seed)
		t.Log(strings.Join(r.timeline, "\n"))
		return
	}
	var totals counters
	var failedSeeds []uint64
	firstSeed, deadline := seed, time.Now().Add(duration)
	for ; len(failedSeeds) < maxFailedSeeds && (hasDuration && time.Now().Before(deadline) || !hasDuration && seed < fixedSeedCount); seed++ {
		r := runSeed(t, seed)
		totals.add(r.counters)
		if r.violation != "" {
			failedSeeds = append(failedSeeds, seed)
		}
	}
	t.Logf("%d seeds from %d, failed: %v\n%s", seed-firstSeed, firstSeed, failedSeeds, totals)
	for _, name := range allSituations {
		if totals[name] == 0 {
			t.Errorf("no seed reached the situation %q", name)
		}
	}
}

func parseEnvironment[T any](t *testing.T, name string, parse func(string) (T, error)) (value T, isSet bool) {
	text := os.Getenv(name)
	if text == "" {
		return value, false
	}
	value, err := parse(text)
	if err != nil {
		t.Fatalf("parsing %s: %v", name, err)
	}
	return value, true
}

func TestAutoscalersKeepInvariantsInRareScenarios(t *testing.T) {
	klog.SetLogger(klog.Logger{})
	for name, seed := range map[string]uint64{
		"a rollout's first pod precedes a replacement under a quota": 10751,
		"evictions continue while replacements are rejected":         10898,
		"missing replicas take the quota that an eviction frees":     12270,
		"pods of different sizes are replaced under a quota":         20124,
	} {
		t.Run(name, func(t *testing.T) { runSeed(t, seed) })
	}
}

// runSeed runs one scenario until its end or its first violation, which fails t.
func runSeed(t *testing.T, seed uint64) *report {
	r := &report{counters: counters{}}
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		r.startTime = time.Now()
		newCluster(t, seed, r).run()
	})
	if r.violation != "" {
		t.Errorf("PLIMSOLL_MODEL_SEED=%d: %s", seed, r.violation)
	}
	return r
}
