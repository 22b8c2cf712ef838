package plugin

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/simulate"
)

// simulatedAutoscaler has a target that does not exist, so that it affects no other test.
const simulatedAutoscaler = `metadata: {name: simulated, namespace: default}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}
  maxReplicas: 20
`

func TestSimulateComparesSpecsWithoutCluster(t *testing.T) {
	f := newFixture(t)
	// A week in the format of a German spreadsheet, with a step from 1.5 to 7.5 cores each morning.
	demand := "\ufeffsep=;\r\nZeit;Kerne\r\n"
	for now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC); now.Day() < 8; now = now.Add(5 * time.Minute) {
		cores := "1,5"
		if now.Hour() >= 8 && now.Hour() < 11 {
			cores = "7,5"
		}
		demand += now.Format("02.01.2006 15:04") + ";" + cores + "\r\n"
	}
	plotPath := filepath.Join(t.TempDir(), "plot.svg")
	command := exec.CommandContext(t.Context(), pluginPath, "simulate", "-f", "-", "--demand", f.WriteTempFile(demand), "--pod-capacity=1",
		"--request=1000m", "--startup-time=10 min", "--exclude-first=5d", "--time-zone=Europe/Berlin", "--plot", plotPath, "-o", "json")
	command.Env, command.Stderr = []string{"KUBECONFIG=" + filepath.Join(t.TempDir(), "absent")}, t.Output()
	command.Stdin = strings.NewReader(hpaTypeMeta + simulatedAutoscaler + "---\n" + ownTypeMeta + simulatedAutoscaler + "  forecast: {}\n")
	output, err := command.Output()
	f.RequireNoError(err)
	var report simulate.Report
	f.RequireNoError(json.Unmarshal(output, &report))
	if r := report.Results; len(r) != 2 || r[0].Name != "simulated (hpa)" || r[1].UnservedFraction >= r[0].UnservedFraction/5 {
		t.Errorf("expected the forecast to leave under a fifth of the HPA's unserved demand, actual:\n%s", output)
	}
	plot, err := os.ReadFile(plotPath)
	f.RequireNoError(err)
	f.AssertContains(string(plot), "simulated (ha): ", "2026-06-01 00:00 CEST")
}

func TestSimulateReplaysCheckpoint(t *testing.T) {
	f := newFixture(t)
	f.assertOutput("simulate front --pod-capacity=1", 1, "only a HorizontalAutoscaler with spec.forecast records one")
	f.Applyf("%s", ownTypeMeta+simulatedAutoscaler+"  forecast: {mode: Observe}\n")
	f.assertOutput("simulate simulated --pod-capacity=1", 1, "ha/simulated has no recorded history yet")
	f.assertOutput("explain simulated", 0, "\nForecast ")
	f.assertOutput("convert ha/simulated", 0, "are lost: spec.forecast")

	// 25 steps span 2 hours. The value 0x4400 is 4 cores, which need 10 pods at 80% of the recorded request.
	demand := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0x44, 0}, 25))
	f.Applyf(`apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscalerCheckpoint
metadata: {name: simulated, namespace: default}
data: {version: 1, source: "Deployment/absent: cpu", startTime: %q, saveTime: %[1]q, demand: %q, leadTimeSeconds: 420, podRequest: 0.5}
`, "2026-06-01T00:00:00Z", demand)
	cappedPath := f.WriteTempFile(hpaTypeMeta + strings.Replace(simulatedAutoscaler, "maxReplicas: 20", "maxReplicas: 3", 1))
	f.assertOutput(fmt.Sprintf("simulate simulated -f %s --pod-capacity=1", cappedPath), 0,
		"Replayed 2h of demand", "request of 0.5 and a start-up time of 7m", "simulated (cluster) ha 0.00% 20.0 - 0\n", "hpa 25.00% 6.0 -70.0% 0\n")
	f.assertOutput("simulate ha/simulated --pod-capacity=1 --request=1 -o yaml", 0, "name: simulated\n", "replicaHours: 10\n")
}
