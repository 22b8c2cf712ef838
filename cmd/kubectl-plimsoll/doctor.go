package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/doctor"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (p *plugin) newDoctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "doctor",
		Short:             "Check the metrics pipeline, and exit with status 1 if a component is broken",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	getNamespace := addScopeFlag(command, "Check the pods and autoscalers of all namespaces. This is the default without --namespace.")
	p.setAction(command, nil, func(ctx context.Context, _ []string, c *cluster.Client, out *terminal.Output) error {
		c.Namespace = getNamespace(c)
		return doctor.Run(ctx, c, out)
	})
	return command
}
