package plugin

import (
	"testing"
)

func TestExplainPrintsDecisionOfEachKind(t *testing.T) {
	f := newFixture(t)
	f.waitForOutput("explain front", 0, "ha/front scales Deployment/web between 1 and 5 replicas\n", "Decision stay at 2", "(rule: Tolerance)",
		"Metric cpu is 50% over 2 pods, target 50%, proposes 2 replicas\n", "Next scales up at 56%, scales down at 25%\n")
	f.waitForOutput("explain vpa resources", 0, "vpa/resources recommends resources for Deployment/web", "of cpu for container app", "Target 250Mi of memory", "(ShortHistory)")
	f.waitForOutput("explain deploy/web", 0, "ha/front scales", "vpa/resources recommends")
	f.waitForOutput("explain ha/front -o json", 0, `"rule": "Tolerance"`)

	f.ApplyFile("testdata/competing-hpa.yaml")
	f.waitForOutput("explain hpa/competing", 0, "Decision stay at 2 replicas\n", "Metric cpu is 50%, target 50%\n")
	f.waitForOutput("explain front", 0, "Problem HorizontalPodAutoscaler/competing also scales Deployment/web")
}
