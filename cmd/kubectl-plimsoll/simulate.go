package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/simulate"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/trace"
)

func (p *plugin) newSimulateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate (-f FILE --demand FILE | NAME) --pod-capacity AMOUNT",
		Short: "Replay a demand trace against autoscaler specs, and compare unserved demand and cost",
		Example: `  kubectl plimsoll simulate -f autoscaler.yaml --demand trace.csv --pod-capacity 12.5 --startup-time 10m
  kubectl plimsoll simulate -f hpa.yaml -f forecast.yaml --demand cpu.csv --pod-capacity 1 --request 500m --exclude-first 7d
  kubectl plimsoll simulate web -f candidate.yaml --pod-capacity 2 --plot web.svg`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: p.completeAutoscalers,
	}
	options := simulate.Options{NewClient: p.newClient}
	flags := command.Flags()
	flags.StringArrayVarP(&options.SpecPaths, "filename", "f", nil, "A YAML or JSON `file` with HorizontalAutoscalers or HPAs, or - for stdin. Repeat it to compare specs.")
	flags.StringVar(&options.DemandPath, "demand", "", "A CSV `file` of times and total demand in the unit of the first metric, or - for stdin.")
	flags.Func("pod-capacity", "The highest `amount` of demand that one pod serves, such as 12.5, 500m or 1Gi.", newAmountSetter(&options.PodCapacity))
	flags.Func("request", "The `amount` that one pod requests, for a utilization target. With NAME, the default is the recorded request.", newAmountSetter(&options.PodRequest))
	flags.BoolVar(&options.IsMetricCapped, "served-only", false, "The application metric counts only the demand that pods served, as CPU does.")
	flags.Func("startup-time", "The `duration` from a scale-out to ready pods. The default is 1m or, with NAME, the measured time.", func(text string) error {
		options.StartupTime = new(time.Duration)
		return duration.NewFlag(options.StartupTime).Set(text)
	})
	flags.Var(duration.NewFlag(&options.Excluded), "exclude-first", "The leading period to simulate but not score, such as 7d while a forecast learns.")
	flags.StringVar(&options.PlotPath, "plot", "", "Write an SVG plot to this `file`.")
	addTraceFlags(command, &options.Trace)
	newOutput := p.addOutputFlag(command, nil)
	command.RunE = func(command *cobra.Command, args []string) error {
		out, err := newOutput()
		if err != nil {
			return err
		}
		options.Query, options.Stdin = joinQuery(args), command.InOrStdin()
		return simulate.Run(command.Context(), options, out)
	}
	return command
}

func addTraceFlags(command *cobra.Command, options *trace.Options) {
	command.Flags().StringVar(&options.Column, "column", "", "The header or number of the value column, if the trace has several.")
	command.Flags().Func("time-zone", "The IANA `zone` of the trace's times that have none, and of the output. The default is UTC.", func(text string) (err error) {
		if options.Location, err = time.LoadLocation(strings.TrimSpace(text)); err != nil {
			return errors.New("must be an IANA time zone, such as Europe/Paris, or Local")
		}
		return nil
	})
	addChoiceFlag(command, &options.DecimalSeparator, "decimal-separator", "The `separator` of decimals in the trace, if it is ambiguous",
		[]string{"point", "comma"}, map[string]byte{"point": '.', ".": '.', "comma": ',', ",": ','})
	addChoiceFlag(command, &options.DateOrder, "date-order", "The `order` of dates such as 01/02/2026, if it is ambiguous",
		[]string{"dmy", "mdy"}, map[string]trace.DateOrder{"dmy": trace.DayFirst, "mdy": trace.MonthFirst})
}

// addChoiceFlag adds a flag that accepts the keys of valuesByText in any case, and advertises choices.
func addChoiceFlag[T any](command *cobra.Command, destination *T, name, usage string, choices []string, valuesByText map[string]T) {
	command.Flags().Func(name, usage+": "+strings.Join(choices, " or ")+".", func(text string) error {
		value, isValid := valuesByText[strings.ToLower(text)]
		if !isValid {
			return errors.New("must be " + strings.Join(choices, " or "))
		}
		*destination = value
		return nil
	})
	registerFlagCompletion(command, name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func newAmountSetter(destination *float64) func(string) error {
	return func(text string) (err error) {
		switch *destination, err = trace.ParseAmount(text); {
		case err != nil:
			return fmt.Errorf("it %w", err)
		case *destination == 0:
			return errors.New("must be greater than 0")
		}
		return nil
	}
}
