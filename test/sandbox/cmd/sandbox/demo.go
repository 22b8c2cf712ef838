package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metrics "k8s.io/metrics/pkg/client/clientset/versioned"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const (
	// The target is 100m per pod, half of its request, so 690m needs seven replicas and 40m one.
	cpuDeployment            = "php-apache"
	peakDemand, peakReplicas = "690m", 7
	idleDemand               = "40m"
	// The target is 50 requests per second per pod, so 180 needs four replicas.
	rateDeployment             = "httpserver"
	peakRate, peakRateReplicas = "180", 4

	initialPodCount = 5
	stepTimeout     = 3 * time.Minute
)

type demoStep func(context.Context) error

func (r *runner) newKubectlStep(args ...string) demoStep {
	return func(ctx context.Context) error { return r.printKubectl(ctx, args...) }
}

func (r *runner) newAnnotateStep(deployment, key, value string) demoStep {
	return r.newKubectlStep("annotate", "--overwrite", "deployment/"+deployment, key+"="+value)
}

func (r *runner) newProgressStep(line string) demoStep {
	return func(context.Context) error {
		r.printProgress(line)
		return nil
	}
}

func (r *runner) newWaitStep(deployment string, isExpected func(replicas int32) bool) demoStep {
	return func(ctx context.Context) error { return r.waitForReplicas(ctx, deployment, isExpected) }
}

func (r *runner) listRateSteps() []demoStep {
	if runtime.GOOS != "linux" {
		return []demoStep{r.newProgressStep("Skipping the request rate: simulated pods can listen on their own addresses only on Linux")}
	}
	return []demoStep{
		r.newAnnotateStep(rateDeployment, fleet.RequestRate, peakRate),
		r.newProgressStep("Waiting for the autoscaler, which reads the pods' counter " + fleet.RequestCounterName),
		r.newWaitStep(rateDeployment, func(replicas int32) bool { return replicas >= peakRateReplicas }),
	}
}

func (r *runner) listCPUSteps() []demoStep {
	explainDelay := r.newProgressStep("Waiting for the autoscaler; kubelets update their samples every 10 to 20 s")
	return []demoStep{
		r.newAnnotateStep(cpuDeployment, fleet.CPUDemand, peakDemand),
		explainDelay,
		r.newWaitStep(cpuDeployment, func(replicas int32) bool { return replicas >= peakReplicas }),
		r.newKubectlStep("get", "horizontalautoscalers"),
		r.newAnnotateStep(cpuDeployment, fleet.CPUDemand, idleDemand),
		explainDelay,
		r.newWaitStep(cpuDeployment, func(replicas int32) bool { return replicas == 1 }),
		r.newKubectlStep("events", "--types=Normal", "--for", "horizontalautoscaler/"+cpuDeployment),
	}
}

func (r *runner) runDemo(ctx context.Context) error {
	topSteps := []demoStep{r.waitForMetrics, r.newKubectlStep("top", "nodes"), r.newKubectlStep("top", "pods", "--containers")}
	for _, step := range slices.Concat(topSteps, r.listRateSteps(), r.listCPUSteps()) {
		stepCtx, cancel := context.WithTimeout(ctx, stepTimeout)
		err := step(stepCtx)
		cancel()
		if err != nil {
			return err
		}
	}
	fmt.Println()
	r.printProgress("Done. `make sandbox` starts the same cluster for interactive use.")
	return nil
}

// printKubectl runs kubectl with args, and prints the command and its output.
func (r *runner) printKubectl(ctx context.Context, args ...string) error {
	output, err := r.cluster.RunKubectl(ctx, args...)
	fmt.Printf("\n$ kubectl %s\n%s", strings.Join(args, " "), output)
	return err
}

func (r *runner) waitForMetrics(ctx context.Context) error {
	r.printProgress("Waiting for a second sample of every node and pod")
	client, err := metrics.NewForConfig(r.cluster.Config)
	if err != nil {
		return err
	}
	return r.server.WaitUntil(ctx, func(ctx context.Context) error {
		nodes, err := client.MetricsV1beta1().NodeMetricses().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		pods, err := client.MetricsV1beta1().PodMetricses(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err == nil && (len(nodes.Items) < len(r.cluster.Fleet.Nodes()) || len(pods.Items) < initialPodCount) {
			err = fmt.Errorf("only %d nodes and %d pods have usage", len(nodes.Items), len(pods.Items))
		}
		return err
	})
}

// waitForReplicas prints each change of spec.replicas, until isExpected accepts it and all replicas are ready.
func (r *runner) waitForReplicas(ctx context.Context, deploymentName string, isExpected func(replicas int32) bool) error {
	var previousReplicas int32
	return r.server.WaitUntil(ctx, func(ctx context.Context) error {
		deployment, err := r.cluster.Client.AppsV1().Deployments(metav1.NamespaceDefault).Get(ctx, deploymentName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		replicas := *deployment.Spec.Replicas
		if previousReplicas != 0 && replicas != previousReplicas {
			r.printProgress(fmt.Sprintf("%s %-10s %d -> %d replicas", deploymentName, strings.Repeat("#", int(replicas)), previousReplicas, replicas))
		}
		previousReplicas = replicas
		if !isExpected(replicas) || deployment.Status.ReadyReplicas != replicas {
			return fmt.Errorf("%s has %d of %d replicas ready", deploymentName, deployment.Status.ReadyReplicas, replicas)
		}
		return nil
	})
}
