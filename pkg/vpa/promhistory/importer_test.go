package promhistory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

type querierFunc func(promquery.RangeQuery) ([]promquery.Series, error)

func (f querierFunc) QueryRange(_ context.Context, query promquery.RangeQuery) ([]promquery.Series, error) {
	return f(query)
}

func parseOptions(t *testing.T, args ...string) Options {
	t.Helper()
	options, flags := DefaultOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return options
}

// stepsPerDay is the number of steps in an import of one day.
const stepsPerDay = 1416

// importDay imports the last day of a running pod's container.
func importDay(t *testing.T, querier querierFunc, container string, args ...string) (*recommender.History, error) {
	t.Helper()
	importer, err := New(parseOptions(t, append(args, "--history-length=1d")...), querier)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Unix(61*30_000_000, 0)
	return importer.Import(t.Context(), Request{
		Namespace: "shop", Container: container, Pods: podseries.PodPattern{Regexp: `a\.b`}, Now: now, End: now, HasRunningPod: true,
		Policy: policy.New(&vpav1.VerticalPodAutoscalerSpec{}).ForContainer(container),
	})
}

func generateSeries(query promquery.RangeQuery) []promquery.Series {
	series := promquery.Series{Labels: map[string]string{"pod": "a.b"}}
	for at := query.Start; !at.After(query.End); at = at.Add(query.Step) {
		series.Points = append(series.Points, promquery.Point{UnixSeconds: at.Unix(), Value: 1})
	}
	return []promquery.Series{series}
}

func TestImportReadsEachStepOnceWithinTheServersLimits(t *testing.T) {
	for name, testCase := range map[string]struct {
		maxStepCount    int
		limitErr        error
		isErrorExpected bool
	}{
		"no limit":          {stepsPerDay, nil, false},
		"sample limit":      {100, promquery.ErrRangeTooLarge, false},
		"one step":          {1, promquery.ErrRangeTooLarge, false},
		"slow server":       {100, promquery.ErrRangeTimeout, false},
		"always too large":  {0, promquery.ErrRangeTooLarge, true},
		"always times out":  {0, promquery.ErrRangeTimeout, true},
		"any other failure": {100, errors.New("injected failure"), true},
	} {
		t.Run(name, func(t *testing.T) {
			var failureCount int
			history, err := importDay(t, func(query promquery.RangeQuery) ([]promquery.Series, error) {
				// Only the second query of a page fails, after the first has returned data.
				if int(query.End.Sub(query.Start)/query.Step) >= testCase.maxStepCount && strings.Contains(query.Expression, "cpu") {
					failureCount++
					return nil, testCase.limitErr
				}
				return generateSeries(query), nil
			}, "app")
			if (err != nil) != testCase.isErrorExpected || (history == nil) != testCase.isErrorExpected || failureCount > 8 {
				t.Fatalf("actual error %v after %d failed queries, expected an error: %t", err, failureCount, testCase.isErrorExpected)
			}
			if err == nil && fmt.Sprintf("%.1f", history.SampledMinutes()*60/61) != fmt.Sprintf("%d.0", stepsPerDay) {
				t.Errorf("expected %d steps, actual %v", stepsPerDay, history.SampledMinutes()*60/61)
			}
		})
	}
}

func TestImportFailsOnlyIfARunningPodLacksSeries(t *testing.T) {
	for name, testCase := range map[string]struct{ presentQueries, expectedError string }{
		"no cAdvisor series":      {"nothing", "no series of container_memory_working_set_bytes"},
		"no memory series":        {"cpu", "no series of container_memory_working_set_bytes"},
		"no CPU series":           {"memory", "no series of container_cpu_usage_seconds_total"},
		"scraping began just now": {"count(", "<nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			history, err := importDay(t, func(query promquery.RangeQuery) ([]promquery.Series, error) {
				if strings.Contains(query.Expression, testCase.presentQueries) {
					return generateSeries(query), nil
				}
				return nil, nil
			}, "app")
			if !strings.Contains(fmt.Sprint(err), testCase.expectedError) || err == nil && history.Length() > 0 {
				t.Errorf("expected no history and the error %q, actual %v", testCase.expectedError, err)
			}
		})
	}
}

func TestImportQuotesNamesAndAppliesTheLabelFlags(t *testing.T) {
	const expected = `max by (p) (max_over_time(m{c="a\"} or x{",cluster="prod",job="kube\"let",n="shop",p=~"a\\.b"}[1m1s]))`
	for _, matchers := range []string{`cluster="prod"`, ` {cluster='prod',} `} {
		_, err := importDay(t, func(query promquery.RangeQuery) ([]promquery.Series, error) { return nil, errors.New(query.Expression) },
			`a"} or x{`, "--history-memory-metric=m", "--container-namespace-label=n", "--container-pod-name-label=p", "--container-name-label=c",
			`--prometheus-cadvisor-job-name=kube"let`, "--history-label-matchers="+matchers)
		if fmt.Sprint(err) != expected {
			t.Errorf("expected %s, actual %v", expected, err)
		}
	}
}

func TestOptionsValidateNamesTheInvalidFlag(t *testing.T) {
	for _, arg := range []string{
		"--history-resolution=0", "--history-resolution=2s", "--history-resolution=9d", "--history-cpu-metric=a b",
		"--container-name-label=", "--history-label-matchers=cluster=prod", `--history-label-matchers=a="b"} or x{`,
	} {
		options := parseOptions(t, arg)
		if flag, _, _ := strings.Cut(arg, "="); !strings.Contains(fmt.Sprint(options.Validate()), flag) {
			t.Errorf("%s: expected an error that names the flag, actual %v", arg, options.Validate())
		}
	}
}
