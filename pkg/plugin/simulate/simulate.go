// Package simulate replays a demand trace against autoscaler specs, and reports their scores and timelines. It connects
// to a cluster only to read a recorded history, and changes nothing there.
package simulate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/trace"
)

const (
	stdinPath          = "-"
	defaultStartupTime = time.Minute
)

// Options holds the arguments of the command. Amounts are in the base unit of the first metric, and zero if unset.
type Options struct {
	// Query is NAME or KIND/NAME of the autoscaler whose history to replay. It excludes DemandPath.
	Query     string
	NewClient func() (*cluster.Client, error)

	SpecPaths  []string
	DemandPath string
	Stdin      io.Reader
	Trace      trace.Options

	PodCapacity, PodRequest float64
	IsMetricCapped          bool
	// StartupTime is nil for the default.
	StartupTime *time.Duration
	Excluded    time.Duration
	PlotPath    string
}

// Run simulates each spec and prints the results.
func Run(ctx context.Context, options Options, out *terminal.Output) error {
	if err := options.validate(); err != nil {
		return err
	}
	s, err := loadScenario(ctx, options)
	if err != nil {
		return err
	}
	if err := s.validate(); err != nil {
		return err
	}
	for _, note := range s.listNotes() {
		out.PrintNote("Note: " + note + ".")
	}
	width, _ := out.Size()
	report, err := s.simulateSpecs(ctx, computeChartWidth(width))
	if err != nil {
		return err
	}
	if options.PlotPath != "" {
		if err := os.WriteFile(options.PlotPath, renderSVG(s, report), 0o666); err != nil {
			return fmt.Errorf("writing --plot: %w", err)
		}
	}
	if out.Format.IsStructured() {
		return out.Encode(report)
	}
	return out.Print(renderReport(s, report, width))
}

func (o *Options) validate() error {
	inputPaths := append(slices.Clone(o.SpecPaths), o.DemandPath)
	switch {
	case o.Query != "" && o.DemandPath != "":
		return fmt.Errorf("the argument %q names an autoscaler whose history replaces --demand; give only one of them, and -f before each file", o.Query)
	case o.Query == "" && o.DemandPath == "":
		return errors.New("simulate requires --demand, or the name of an autoscaler that has spec.forecast")
	case o.Query == "" && len(o.SpecPaths) == 0:
		return errors.New("--demand requires -f with a HorizontalAutoscaler or an HPA")
	case o.PodCapacity == 0:
		return errors.New("--pod-capacity is required: the highest demand that one pod serves, in the unit of the first metric")
	case o.StartupTime != nil && *o.StartupTime < 0, o.Excluded < 0:
		return errors.New("--startup-time and --exclude-first must not be negative")
	case slices.Contains(inputPaths[slices.Index(inputPaths, stdinPath)+1:], stdinPath):
		return errors.New("only one -f or --demand can read stdin")
	case slices.ContainsFunc(inputPaths, func(path string) bool { return isSameFile(path, o.PlotPath) }):
		return fmt.Errorf("--plot would overwrite the input file %s", o.PlotPath)
	}
	return nil
}

func isSameFile(path, otherPath string) bool {
	info, err := os.Stat(path)
	otherInfo, otherErr := os.Stat(otherPath)
	return err == nil && otherErr == nil && os.SameFile(info, otherInfo)
}

// scenario is the complete input of a simulation.
type scenario struct {
	specs []spec
	// points has at least two elements.
	points []forecast.Point
	// historySource names the target and the metric of a recorded history. It is empty for a trace file.
	historySource string
	// shared lacks the fields that depend on a spec.
	shared   simulator.Options
	location *time.Location
}

func (s *scenario) getSpan() time.Duration {
	return s.points[len(s.points)-1].Time.Sub(s.points[0].Time)
}

func (s *scenario) validate() error {
	if s.shared.Excluded >= s.getSpan() {
		return fmt.Errorf("--exclude-first %s must be shorter than the trace, which spans %s", terminal.FormatDuration(s.shared.Excluded), terminal.FormatDuration(s.getSpan()))
	}
	for _, spec := range s.specs {
		if metric := spec.getFirstMetric(); metric.TargetType == autoscalingv2.UtilizationMetricType && s.shared.PodRequest == 0 {
			return fmt.Errorf("%s has a utilization target, which requires --request: one pod's request of %s", spec.name, metric.Name)
		}
	}
	return nil
}

// listNotes returns the assumptions that the user may not expect.
func (s *scenario) listNotes() (notes []string) {
	if s.historySource != "" {
		notes = append(notes, fmt.Sprintf("the demand is the recorded history of %q, with one value for each %s", s.historySource, terminal.FormatDuration(forecast.Step)))
	}
	reference := s.specs[0]
	for _, spec := range s.specs {
		name := spec.getFirstMetric().Name
		if count := len(spec.autoscaler.Spec.Metrics); count > 1 {
			notes = append(notes, fmt.Sprintf("%s has %d metrics, and only the first, %s, is simulated", spec.name, count, name))
		}
		if referenceName := reference.getFirstMetric().Name; name != referenceName {
			notes = append(notes, fmt.Sprintf("%s scales on %s and %s on %s, but both use the same demand", spec.name, name, reference.name, referenceName))
		}
	}
	if note := s.describeMaxGap(); note != "" {
		notes = append(notes, note)
	}
	return notes
}

// describeMaxGap returns "" unless an interval between points is over 10 times the median interval.
func (s *scenario) describeMaxGap() string {
	intervals := make([]time.Duration, len(s.points)-1)
	for i := range intervals {
		intervals[i] = s.points[i+1].Time.Sub(s.points[i].Time)
	}
	maxInterval := slices.Max(intervals)
	start := s.points[slices.Index(intervals, maxInterval)].Time
	if slices.Sort(intervals); maxInterval/10 <= intervals[len(intervals)/2] {
		return ""
	}
	return fmt.Sprintf("gaps are interpolated linearly; the longest is %s, from %s", terminal.FormatDuration(maxInterval), s.formatTime(start))
}

func (s *scenario) formatTime(t time.Time) string {
	return t.In(s.location).Format("2006-01-02 15:04 MST")
}

// simulateSpecs replays the specs concurrently. It keeps only downsampled timelines, so memory does not grow with their count.
func (s *scenario) simulateSpecs(ctx context.Context, chartWidth int) (Report, error) {
	report := Report{Results: make([]Result, len(s.specs))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, spec := range s.specs {
		group.Go(func() error {
			options := s.shared
			options.Spec, options.IsHPA = &spec.autoscaler.Spec, spec.getKind() == cluster.KindHPA
			replay, err := simulator.Replay(ctx, s.points, options)
			if err != nil {
				return fmt.Errorf("simulating %s: %w", spec.name, err)
			}
			scored := replay.Timeline[options.Excluded/simulator.ReplayStep:]
			report.Results[i] = Result{
				Name: spec.name, UnservedFraction: replay.UnservedFraction, ReplicaHours: replay.ReplicaHours, Reversals: replay.Reversals,
				kind: spec.getKind(), forecast: replay.Forecast, chartBuckets: downsample(scored, chartWidth), svgBuckets: downsample(scored, svgPlotWidth),
			}
			return nil
		})
	}
	return report, group.Wait()
}
