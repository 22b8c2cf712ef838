package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

// newOperatorCommands returns the subcommands other than top and version.
func (p *plugin) newOperatorCommands() []*cobra.Command {
	return []*cobra.Command{
		p.newRecommendCommand(), p.newExplainCommand(), p.newDoctorCommand(), p.newPauseCommand(), p.newResumeCommand(),
		p.newConvertCommand(), p.newSimulateCommand(),
	}
}

// addScopeFlag adds --all-namespaces to command. The returned function gives the selected namespace, or "" for all.
func addScopeFlag(command *cobra.Command, usage string) (getNamespace func(*cluster.Client) string) {
	isAllNamespaces := command.Flags().BoolP("all-namespaces", "A", false, usage)
	return func(c *cluster.Client) string {
		if *isAllNamespaces {
			return ""
		}
		return c.Namespace
	}
}

// joinQuery converts the arguments "KIND NAME" to "KIND/NAME".
func joinQuery(args []string) string { return strings.Join(args, "/") }

// requireQuery accepts the arguments NAME, KIND/NAME or KIND NAME.
func requireQuery(command *cobra.Command, args []string) error {
	if joinQuery(args) == "" {
		return errors.New(command.Name() + " requires the name of an autoscaler or of its target")
	}
	return cobra.MaximumNArgs(2)(command, args)
}
