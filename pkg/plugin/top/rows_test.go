package top

import (
	"fmt"
	"net/url"
	"slices"
	"syscall"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func TestSortRowsKeepsMissingValuesLast(t *testing.T) {
	for _, test := range []struct {
		options  Options
		expected string
	}{
		{Options{SortBy: "cpu"}, "cadb"},
		{Options{SortBy: "cpu", IsReversed: true}, "dacb"},
		{Options{IsReversed: true}, "dcba"},
	} {
		rows := []*row{
			{id: rowID{name: "a"}, usage: usageValues{1}, hasUsage: true}, {id: rowID{name: "b"}},
			{id: rowID{name: "c"}, usage: usageValues{2}, hasUsage: true}, {id: rowID{name: "d"}, hasUsage: true},
		}
		test.options.sortRows(rows)
		var actual string
		for _, r := range rows {
			actual += r.id.name
		}
		if actual != test.expected {
			t.Errorf("%+v: expected %s, actual %s", test.options, test.expected, actual)
		}
	}
}

func TestBuildTotalRowSumsOnlyNodesWithUsage(t *testing.T) {
	allocatable, limited := resources.Amounts{1000, resources.Max}, requestsAndLimits{limit: resources.Amounts{500, 0}}
	total := buildTotalRow(Nodes, []*row{
		{allocatable: allocatable, hasUsage: true, resources: limited}, {allocatable: allocatable, hasUsage: true}, {allocatable: allocatable, resources: limited},
	})
	if expected := (resources.Amounts{2000, 2 * resources.Max}); total.allocatable != expected || total.resources != limited {
		t.Errorf("expected allocatable %v and resources %v, actual %+v", expected, limited, total)
	}
}

func TestSumSwapPropagatesUnknownValues(t *testing.T) {
	known := swapValues{usage: 1, capacity: 4, hasUsage: true}
	for other, expected := range map[swapValues]swapValues{
		known:                      {usage: 2, capacity: 8, hasUsage: true},
		{hasUsage: true}:           known,
		{capacity: 4}:              {capacity: 8},
		{usage: 1, hasUsage: true}: {usage: 2, hasUsage: true},
	} {
		if actual := sumSwap([]swapValues{known, other}); actual != expected {
			t.Errorf("adding %+v: expected %+v, actual %+v", other, expected, actual)
		}
	}
}

func TestTakeSnapshotReportsEachCauseOnce(t *testing.T) {
	v := &view{options: Options{Subject: Pods}}
	for _, path := range []string{"pods", "jobs"} {
		v.caches = append(v.caches, &resourceCache{listErr: fmt.Errorf("listing %s: %w", path, &url.Error{URL: path, Err: syscall.ECONNREFUSED})})
	}
	if warnings := v.takeSnapshot().warnings; len(warnings) != 1 {
		t.Errorf("expected 1 warning, actual %q", warnings)
	}
}

func FuzzParseSubject(f *testing.F) {
	for _, seed := range []string{"", ".", "STS", "deployments.v1.apps", "jobs.apps"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if subject, err := ParseSubject(text); (err == nil) != slices.Contains(ListSubjects(), string(subject)+"s") {
			t.Errorf("expected either a listed subject or an error, actual %q, %v", subject, err)
		}
	})
}
