package kubelet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

func readCapture(t testing.TB, name string) []byte {
	content, err := os.ReadFile("testdata/captures/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// The captures are seven consecutive responses of a real kubelet. The expected values, in nanocores and bytes, were
// computed from the files by a separate script. The empty name is the node.
func TestDecoderAndStoreReplayRealKubelet(t *testing.T) {
	expected := []map[string]string{
		{"burner": "main 100216928 290816", "two": "a 3483092 688128, b 5252583 622592", "sidecar": "none", "": "none"},
		{"oom": "main 0 413696", "": "1819741568"},
		{"burner": "main 99921414 290816", "sidecar": "main 1631806 282624, side 2256209 638976", "crash": "ok 1066108 421888, main 4350889 417792"},
		{"burner": "main 100336870 290816", "oom": "main 975235 421888", "": "1996985725"},
		{"burner": "main 99900211 290816", "two": "a 1058888 864256, b 2911522 712704", "crash": "ok 1013736 475136", "idle": "main 0 282624"},
		{"burner": "main 100112315 290816", "new0": "m 2825696 425984", "new2": "none", "oom": "none", "idle": "main 0 282624"},
		{"burner": "main 99896763 290816", "two": "a 1148039 602112, b 2032305 724992", "oom": "main 1103655 425984", "": "1997080518"},
	}
	synctest.Test(t, func(t *testing.T) {
		inv := inventory.New(inventory.Options{})
		st := store.New(inv, 15*time.Second)
		inv.SetNode(inventorytest.NewNode("node1"))
		for i, line := range strings.Split(strings.TrimSpace(string(readCapture(t, "fetched.txt"))), "\n") {
			var name string
			var fetched int64
			var pods corev1.PodList
			if _, err := fmt.Sscanf(line, "%s fetched_ms=%d", &name, &fetched); err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(readCapture(t, strings.Replace(name, "txt", "pods.json", 1)), &pods); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Until(time.UnixMilli(fetched)))
			for _, pod := range pods.Items {
				inv.SetPod(&pod)
			}
			result, err := NewDecoder().Decode(bytes.NewReader(readCapture(t, name)))
			if err != nil {
				t.Fatal(err)
			}
			st.Ingest(inv.Node("node1"), result)
			for pod, values := range expected[i] {
				usage := st.Node(inv.Node("node1"))
				if pod != "" {
					usage = st.Pod(inv.Pod("default", pod))
				}
				if actual := formatUsage(usage); actual != values {
					t.Errorf("after %s, %q has %q, expected %q", name, pod, actual, values)
				}
			}
		}
		for reason, count := range st.DroppedSamples() {
			if count > 0 {
				t.Errorf("%d samples were dropped as %s", count, reason)
			}
		}
	})
}

func formatUsage(u *store.Usage) string {
	if u == nil {
		return "none"
	}
	var parts []string
	for _, c := range u.Containers {
		if c.Name == "" {
			return fmt.Sprint(c.CPU)
		}
		parts = append(parts, fmt.Sprint(c.Name, " ", c.CPU, " ", c.Memory))
	}
	return strings.Join(parts, ", ")
}
