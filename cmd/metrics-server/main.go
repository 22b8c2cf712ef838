// Command metrics-server is Plimsoll's server: it serves the Kubernetes Metrics API, and can run
// horizontal and vertical autoscalers on the same data.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	genericapiserver "k8s.io/apiserver/pkg/server"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/server"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
)

const helpWidth = 120

func main() {
	os.Exit(cli.Run(newCommand()))
}

func newCommand() *cobra.Command {
	gates := utilfeature.DefaultMutableFeatureGate
	gatesErr := logsapi.AddFeatureGates(gates)
	options, logging := server.NewOptions(), logs.NewOptions()
	// Cobra could print the version through text/template, but then the linker would keep every method of every type.
	var shouldPrintVersion bool
	command := &cobra.Command{
		Use:  "metrics-server",
		Long: "Plimsoll serves the Kubernetes Metrics API, metrics.k8s.io, with the resource usage that it scrapes from kubelets.",
		Args: cobra.ArbitraryArgs,
		// Otherwise hundreds of lines of usage precede a flag error.
		SilenceUsage: true,
		RunE: func(command *cobra.Command, positional []string) error {
			if shouldPrintVersion {
				_, err := fmt.Fprintln(command.OutOrStdout(), version.String())
				return err
			}
			if err := errors.Join(gatesErr, options.Validate(), logsapi.ValidateAndApply(logging, gates)); err != nil {
				return fmt.Errorf("the flags are not valid:\n%w", err)
			}
			logIgnoredArguments(klog.Background(), command.Flags(), os.Args[1:], positional)
			// Setting GOMEMLIMIT from the cgroup's limit makes garbage collection more frequent near it, to avoid an
			// OOM kill.
			if _, err := memlimit.Set(); err != nil {
				klog.V(1).InfoS("No memory limit was found", "reason", err)
			}
			return server.Run(genericapiserver.SetupSignalContext(), options)
		},
	}
	var sections cliflag.NamedFlagSets
	sections.FlagSet("metrics server").BoolVar(&shouldPrintVersion, "version", false, "Print the version and exit.")
	options.AddFlags(&sections)
	logsapi.AddFlags(logging, sections.FlagSet("logging"))
	for _, flags := range sections.FlagSets {
		command.Flags().AddFlagSet(flags)
	}
	extendDurationFlags(command.Flags())
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun 'metrics-server --help' for the list of flags", err)
	})
	cliflag.SetUsageAndHelpFunc(command, sections, helpWidth)
	return command
}
