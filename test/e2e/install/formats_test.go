package install

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

func TestChartDescribesInvalidFormatsInWords(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	_, err := f.tryRenderChart(f.writeValuesFlag(`
replicas: two
image: {digest: latest}
autoscalingNamespaces: [shop, Team_A]
tls: {managed: {lifetime: 365}}
service: {port: https}
podDisruptionBudget: {minAvailable: half}
vertical: {historyLength: 8 fortnights, vpaObjectNamespace: other}
args: [--autoscaling-namespaces=shop]`))
	if err == nil {
		t.Fatal("the chart accepted invalid values")
	}
	f.AssertContains(err.Error(), `replicas is "two", but must be an integer`, `image.digest is "latest", but must be sha256:`,
		`autoscalingNamespaces is "shop,Team_A", but must be a list of namespace names`, `tls.managed.lifetime is "365", but must be a duration with units`,
		`service.port is "https"`, `podDisruptionBudget.minAvailable is "half"`, `vertical.historyLength is "8 fortnights"`,
		`"other", which is not in autoscalingNamespaces`, "set autoscalingNamespaces")

	schema, err := os.ReadFile(chartPath + "/values.schema.json")
	f.RequireNoError(err)
	if strings.Contains(string(schema), `"pattern"`) {
		t.Error("values.schema.json has a pattern, whose error is a regular expression: add the format to templates/_formats.tpl")
	}
}

func TestChartAcceptsCertificateLifetimesThatTheServerParses(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	const prefix = "--serving-certificate-lifetime="
	for lifetime, expected := range map[string]time.Duration{"1d": 24 * time.Hour, "9H": 9 * time.Hour, "1.5 Days 2h": 38 * time.Hour} {
		args := f.renderServerArgs("--set=tls.managed.lifetime=" + lifetime)
		actual, err := duration.Parse(args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, prefix) })][len(prefix):])
		f.RequireNoError(err)
		f.RequireNoError(fixture.CheckEqual(lifetime, actual, expected))
	}
}
