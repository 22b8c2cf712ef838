package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/pause"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// defaultConfirmationTimeout covers a failover of the leader.
const defaultConfirmationTimeout = 20 * time.Second

func (p *plugin) newPauseCommand() *cobra.Command {
	options := pause.Options{Duration: 2 * time.Hour}
	command := &cobra.Command{
		Use:   "pause [KIND/]NAME",
		Short: "Hold or pin a workload's replica count for a limited time",
		Example: `  kubectl plimsoll pause web
  kubectl plimsoll pause deploy/web --replicas 20 --for 30m`,
	}
	replicas := command.Flags().Int32("replicas", 0, "Pin the replica count to this value, even outside the autoscaler's bounds. By default, the count is held.")
	command.Flags().Var(duration.NewFlag(&options.Duration), "for", "The time after which the pause ends, such as 30m or 1d.")
	p.setConfirmedAction(command, &options.Timeout, func(ctx context.Context, args []string, c *cluster.Client, out *terminal.Output) error {
		if options.Query = joinQuery(args); command.Flags().Changed("replicas") {
			options.Replicas = replicas
		}
		return pause.Pause(ctx, c, options, out)
	})
	return command
}

func (p *plugin) newResumeCommand() *cobra.Command {
	command := &cobra.Command{Use: "resume [KIND/]NAME", Short: "End a pause", Example: "  kubectl plimsoll resume web"}
	var timeout time.Duration
	p.setConfirmedAction(command, &timeout, func(ctx context.Context, args []string, c *cluster.Client, out *terminal.Output) error {
		return pause.Resume(ctx, c, joinQuery(args), timeout, out)
	})
	return command
}

// setConfirmedAction configures a command that changes one workload's autoscalers, and binds --timeout to timeout.
func (p *plugin) setConfirmedAction(command *cobra.Command, timeout *time.Duration, runAction action) {
	*timeout = defaultConfirmationTimeout
	command.Flags().Var(duration.NewFlag(timeout), "timeout", "How long to wait for a controller's confirmation.")
	command.Args, command.ValidArgsFunction = requireQuery, p.completeAutoscalers
	command.RunE = func(command *cobra.Command, args []string) error {
		c, err := p.newClient()
		if err != nil {
			return err
		}
		return runAction(command.Context(), args, c, terminal.NewOutput(command.OutOrStdout(), command.ErrOrStderr(), terminal.Text))
	}
}
