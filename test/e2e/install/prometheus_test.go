package install

import (
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

func TestChartPassesPrometheusFlagsForForecastsAlone(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	const horizontalOnly = "--set=horizontalAutoscaling=own,verticalAutoscaling=off,customMetrics=off"
	defaultArgs := f.renderServerArgs(horizontalOnly)
	values := f.writeValuesFlag(`{prometheus: {url: "http://p"}, vertical: {historyLabelMatchers: 'cluster="prod"', historyLength: 2d, minReplicas: 1}}`)
	args := slices.DeleteFunc(f.renderServerArgs(horizontalOnly, values), func(arg string) bool { return slices.Contains(defaultArgs, arg) })
	f.RequireNoError(fixture.CheckEqual("the flags", strings.Join(args, " "), `--history-label-matchers=cluster="prod" --prometheus-url=http://p`))
}
