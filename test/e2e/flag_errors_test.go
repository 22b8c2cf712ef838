package e2e

import (
	"strings"
	"testing"
)

func TestServerPrintsFlagErrorWithoutUsage(t *testing.T) {
	t.Parallel()
	for flag, expected := range map[string]string{
		"--metric-resolution-x=15s":           "unknown flag: --metric-resolution-x",
		"-Z":                                  "unknown shorthand flag: 'Z'",
		"--serving-certificate-lifetime=soon": `invalid argument "soon" for "--serving-certificate-lifetime"`,
	} {
		t.Run(flag, func(t *testing.T) {
			f := newParallelFixture(t)
			output := f.getStartupError(flag)
			f.AssertContains(output, expected, "metrics-server --help")
			if lineCount := strings.Count(output, "\n"); lineCount > 3 {
				t.Errorf("actual %d lines, expected at most 3:\n%s", lineCount, output)
			}
		})
	}
}

func TestServerRejectsUnknownFeatureGate(t *testing.T) {
	f := newParallelFixture(t)
	f.AssertContains(f.getStartupError("--feature-gates=Unknown=true"), "unrecognized feature gate: Unknown")
}

func TestServerStartsWithoutComponentGlobalsWarning(t *testing.T) {
	f := newParallelFixture(t)
	replica := f.startReplica()
	if log := replica.ReadLog(); strings.Contains(log, "componentGlobalsRegistry") {
		t.Errorf("the log mentions componentGlobalsRegistry:\n%s", log)
	}
}
