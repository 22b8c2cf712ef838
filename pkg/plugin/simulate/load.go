package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/manifest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/trace"
)

func loadScenario(ctx context.Context, options Options) (s *scenario, err error) {
	s = &scenario{
		shared:   simulator.Options{PodCapacity: options.PodCapacity, IsMetricCapped: options.IsMetricCapped, StartupTime: defaultStartupTime, Excluded: options.Excluded},
		location: cmp.Or(options.Trace.Location, time.UTC),
	}
	if options.Query != "" {
		err = s.loadHistory(ctx, options)
	} else {
		s.points, err = readInput(ctx, options.DemandPath, options.Stdin, func(r io.Reader) ([]forecast.Point, error) { return trace.Read(r, options.Trace) })
	}
	if err != nil {
		return nil, err
	}
	for _, path := range options.SpecPaths {
		autoscalers, err := readInput(ctx, path, options.Stdin, func(r io.Reader) ([]*v1alpha1.HorizontalAutoscaler, error) { return manifest.Read(ctx, r) })
		if err != nil {
			return nil, err
		}
		for _, autoscaler := range autoscalers {
			s.specs = append(s.specs, spec{autoscaler: autoscaler, source: formatPath(path)})
		}
	}
	assignNames(s.specs)
	s.shared.PodRequest, s.shared.StartupTime = cmp.Or(options.PodRequest, s.shared.PodRequest), ptr.Deref(options.StartupTime, s.shared.StartupTime)
	return s, nil
}

func formatPath(path string) string {
	if path == stdinPath {
		return "stdin"
	}
	return path
}

// readInput calls decode with the file at path, or with stdin. It returns when ctx ends, even if a read blocks.
func readInput[T any](ctx context.Context, path string, stdin io.Reader, decode func(io.Reader) ([]T, error)) ([]T, error) {
	reader := stdin
	if path != stdinPath {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		reader = file
	}
	var items []T
	decodeErr := make(chan error, 1)
	go func() {
		var err error
		items, err = decode(reader)
		decodeErr <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-decodeErr:
		if err != nil {
			return nil, fmt.Errorf("%s: %w", formatPath(path), err)
		}
		return items, nil
	}
}

// loadHistory adds the autoscaler that options.Query selects, and sets the points and the defaults from its checkpoint.
func (s *scenario) loadHistory(ctx context.Context, options Options) error {
	c, err := options.NewClient()
	if err != nil {
		return err
	}
	autoscaler, err := findForecastingAutoscaler(ctx, c, options.Query)
	if err != nil {
		return err
	}
	var checkpoint v1alpha1.HorizontalAutoscalerCheckpoint
	err = c.GetJSON(ctx, v1alpha1.SchemeGroupVersion.WithResource(v1alpha1.CheckpointResource), c.Namespace, autoscaler.Metadata.Name, &checkpoint)
	if err == nil {
		s.points, err = forecast.ReadPoints(&checkpoint)
	}
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("reading the checkpoint of %s: %w", autoscaler, err)
	case len(s.points) < 2:
		return fmt.Errorf("%s has no recorded history yet; the controller saves it every 30 minutes, so retry later or use -f with --demand", autoscaler)
	}
	recorded := spec{autoscaler: autoscaler.Horizontal, source: "cluster"}
	if name := recorded.getFirstMetric().Name; !strings.Contains(checkpoint.Data.Source, name) {
		return fmt.Errorf("the recorded history of %s is of %q, but its first metric is now %s; retry once the controller has saved a new one", autoscaler, checkpoint.Data.Source, name)
	}
	s.specs, s.historySource = append(s.specs, recorded), checkpoint.Data.Source
	s.shared.PodRequest = checkpoint.Data.PodRequest
	s.shared.StartupTime = cmp.Or(time.Duration(checkpoint.Data.LeadTimeSeconds)*time.Second, s.shared.StartupTime)
	return nil
}

func findForecastingAutoscaler(ctx context.Context, c *cluster.Client, query string) (cluster.Autoscaler, error) {
	autoscalers, forbiddenKinds, err := c.ListAutoscalers(ctx, c.Namespace)
	if err != nil {
		return cluster.Autoscaler{}, err
	}
	if len(forbiddenKinds) > 0 && forbiddenKinds[0] == cluster.KindHorizontalAutoscaler {
		return cluster.Autoscaler{}, errors.New(cluster.FormatForbiddenKind(forbiddenKinds[0], c.Namespace))
	}
	matches, err := cluster.FindAutoscalers(cluster.Filter(autoscalers, cluster.Autoscaler.IsHorizontal), query, c.Namespace)
	if err != nil {
		return cluster.Autoscaler{}, err
	}
	switch forecasting := cluster.Filter(matches, func(a cluster.Autoscaler) bool { return a.Horizontal.Spec.Forecast != nil }); len(forecasting) {
	case 0:
		return cluster.Autoscaler{}, fmt.Errorf("%s has no recorded history, because only a HorizontalAutoscaler with spec.forecast records one; "+
			"set spec.forecast.mode to Observe, or use -f with --demand", matches[0])
	case 1:
		return forecasting[0], nil
	default:
		return cluster.Autoscaler{}, fmt.Errorf("%q matches %s; name one of them", query, terminal.JoinTruncated(cluster.FormatNames(forecasting), len(forecasting)))
	}
}
