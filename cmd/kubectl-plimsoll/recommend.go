package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/recommend"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (p *plugin) newRecommendCommand() *cobra.Command {
	var o recommend.Options
	var allNamespaces bool
	var cpuPrice, memoryPrice, minHistory string
	command := &cobra.Command{
		Use:   "recommend",
		Short: "Compare each workload's requests with its recommendation, and print patches",
		Example: `  kubectl plimsoll recommend -n shop
  kubectl plimsoll recommend -A --cpu-price=0.031 --memory-price=0.004
  kubectl plimsoll recommend -n shop -o patch --output-directory=patches
  for file in patches/*.yaml; do kubectl patch -f "$file" --patch-file "$file"; done`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := command.Flags()
	flags.BoolVarP(&allNamespaces, "all-namespaces", "A", false, "Report on all namespaces.")
	flags.StringVarP(&o.Selector, "selector", "l", "", "Label selector for the workloads.")
	flags.StringVar(&minHistory, "min-history", "24h", "The usage history below which no request is lowered, such as 6h or 7d. 0 also accepts an unknown history.")
	flags.StringVar(&cpuPrice, "cpu-price", "", "Price of one core per hour, or per the given period: 0.031, '$0.031/h', '22 EUR/month'.")
	flags.StringVar(&memoryPrice, "memory-price", "", "Price of one GiB, in the format of --cpu-price.")
	flags.StringVar(&o.OutputDirectory, "output-directory", "", "With -o patch, write one file per workload to this directory.")
	formats := []string{string(terminal.CSV), string(terminal.Patch)}
	p.setAction(command, formats, func(ctx context.Context, _ []string, c *cluster.Client, out *terminal.Output) (err error) {
		if !allNamespaces {
			o.Namespace = c.Namespace
		}
		if o.OutputDirectory != "" && out.Format != terminal.Patch {
			return errors.New("--output-directory requires -o patch")
		}
		if o.MinHistory, err = duration.Parse(minHistory); err != nil || o.MinHistory < 0 {
			return fmt.Errorf("--min-history must be 0 or a duration such as 90m, 24h or 7d, not %q", minHistory)
		}
		if o.Prices, err = recommend.ParsePrices(cpuPrice, memoryPrice); err != nil {
			return err
		}
		return recommend.Run(ctx, c, o, out)
	})
	return command
}
