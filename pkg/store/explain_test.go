package store_test

import (
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

func TestDiagnoseNodeNamesTheMissingSample(t *testing.T) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		f := newFixture(t, resolution)
		for _, step := range []struct {
			apply    func()
			expected store.Diagnosis
		}{
			{func() {}, store.Diagnosis{Code: reason.Waiting, Message: `waiting for the first scrape of node "a"`}},
			{func() { f.scrape(func(r *store.ScrapeResult) { r.Node = store.Sample{} }) }, store.Diagnosis{Code: reason.Waiting, Message: "waiting for the kubelet to report the node"}},
			{func() { f.scrape() }, store.Diagnosis{Code: reason.Waiting, Message: "waiting for a second sample of the node"}},
			{func() { f.scrape(func(r *store.ScrapeResult) { r.Node.CPU = -1 }) }, store.Diagnosis{Code: reason.InvalidSample, Message: "the kubelet's last sample of the node was not usable"}},
		} {
			step.apply()
			if actual := f.store.DiagnoseNode(f.inventory.Node("a")); actual != step.expected {
				t.Errorf("diagnosis = %+v, expected %+v", actual, step.expected)
			}
		}
	})
}
