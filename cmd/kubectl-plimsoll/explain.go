package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/explain"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (p *plugin) newExplainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [[KIND/]NAME]",
		Short: "Explain the state and last decision of horizontal and vertical autoscalers",
		Example: `  kubectl plimsoll explain php-apache --history
  kubectl plimsoll explain sts/database --watch
  kubectl plimsoll explain vpa/hamster
  kubectl plimsoll explain -A -o json`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: p.completeAutoscalers,
	}
	getNamespace := addScopeFlag(command, "Explain the autoscalers of all namespaces.")
	showHistory := command.Flags().Bool("history", false, "Also print the recent rescales of each HorizontalAutoscaler.")
	isWatching := command.Flags().BoolP("watch", "w", false, "Print an autoscaler again whenever its explanation changes.")
	interval := 2 * time.Second
	command.Flags().Var(duration.NewFlag(&interval), "interval", "The polling interval of --watch.")
	p.setAction(command, nil, func(ctx context.Context, args []string, c *cluster.Client, out *terminal.Output) error {
		options := explain.Options{Query: joinQuery(args), Namespace: getNamespace(c), ShowHistory: *showHistory}
		if *isWatching {
			if interval < time.Second {
				return fmt.Errorf("--interval must be at least 1s, not %s", interval)
			}
			options.WatchInterval = interval
		}
		return explain.Run(ctx, c, options, out)
	})
	return command
}
