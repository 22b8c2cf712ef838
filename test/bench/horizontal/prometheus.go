package horizontal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

const (
	// The baseline's settings.
	prometheusScrapeInterval = 15 * time.Second
	prometheusRateWindow     = time.Minute

	portAnnotation = "prometheus.io/port"
)

const prometheusConfig = `global: {scrape_interval: %s}
scrape_configs: [{job_name: pods, file_sd_configs: [{files: [%q]}]}]
`

// startPrometheus starts a Prometheus that scrapes all running pods with portAnnotation. Debian's build has no
// Kubernetes service discovery, so it reads a target file, which is updated every second until ctx is canceled.
func startPrometheus(ctx context.Context, cluster *sandbox.Cluster) (*sandbox.Prometheus, error) {
	factory := informers.NewSharedInformerFactory(cluster.Client, 0)
	podLister := factory.Core().V1().Pods().Lister()
	// Discard the informer's logs, because the cluster may stop before ctx is canceled.
	factory.StartWithContext(klog.NewContext(ctx, klog.Logger{}))
	factory.WaitForCacheSync(ctx.Done())

	file := &targetFile{path: filepath.Join(cluster.Dir, "prometheus-targets.json")}
	go wait.UntilWithContext(ctx, func(context.Context) {
		pods, err := podLister.List(labels.Everything())
		if err == nil {
			err = file.writeTargets(pods)
		}
		if err != nil {
			klog.ErrorS(err, "Cannot update the targets of Prometheus", "path", file.path)
		}
	}, time.Second)
	return cluster.StartPrometheus(ctx, fmt.Sprintf(prometheusConfig, prometheusScrapeInterval, file.path))
}

// targetFile is a file for Prometheus's file_sd_configs.
type targetFile struct {
	path    string
	content []byte
}

// writeTargets atomically replaces the file if its content changes.
func (f *targetFile) writeTargets(pods []*corev1.Pod) error {
	type targetGroup struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	groups := []targetGroup{}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	for _, pod := range pods {
		if port := pod.Annotations[portAnnotation]; port != "" && pod.Status.Phase == corev1.PodRunning {
			groups = append(groups, targetGroup{[]string{net.JoinHostPort(pod.Status.PodIP, port)}, map[string]string{"namespace": pod.Namespace, "pod": pod.Name}})
		}
	}
	content, err := json.Marshal(groups)
	if err != nil || bytes.Equal(content, f.content) {
		return err
	}
	temporaryPath := f.path + ".tmp"
	if err := os.WriteFile(temporaryPath, content, 0o600); err != nil {
		return err
	}
	if err := os.Rename(temporaryPath, f.path); err != nil {
		return err
	}
	f.content = content
	return nil
}
