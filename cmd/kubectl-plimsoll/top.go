package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/top"
)

func (p *plugin) newTopCommand() *cobra.Command {
	o := top.Options{Interval: 5 * time.Second}
	var allNamespaces bool
	command := &cobra.Command{
		Use:   "top [KIND [NAME] | KIND/NAME]",
		Short: "Show usage together with requests and limits",
		Long:  "Show usage together with requests and limits.\n\nKIND is pods (the default), nodes, namespaces, workloads, or one kind of\nworkload: deploy, sts, ds, rs, job, cj or rc.",
		Example: `  kubectl plimsoll top pods -A --sort-by=memory/limit
  kubectl plimsoll top deploy/web --containers
  kubectl plimsoll top namespaces --sum
  kubectl plimsoll top workloads --watch
  kubectl plimsoll top nodes -o json`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: p.completeSubjects,
	}
	flags := command.Flags()
	flags.BoolVarP(&allNamespaces, "all-namespaces", "A", false, "Show all namespaces.")
	flags.StringVarP(&o.Selector, "selector", "l", "", "Label selector for the pods, or for the nodes.")
	flags.StringVar(&o.FieldSelector, "field-selector", "", "Field selector for the pods, or for the nodes, such as spec.nodeName=node-1.")
	flags.StringVar(&o.SortBy, "sort-by", "", "Sort key: name, cpu, memory, or a ratio such as cpu/request, memory/limit or cpu/allocatable.")
	flags.BoolVarP(&o.IsReversed, "reverse", "r", false, "Reverse the order: values ascending, names descending. Missing values stay last.")
	flags.BoolVar(&o.ShowContainers, "containers", false, "Show each container of the pods or workloads.")
	flags.BoolVar(&o.ShowTotal, "sum", false, "Add a row with the total of the rows that have usage.")
	flags.BoolVar(&o.ShowSwap, "show-swap", false, "Show swap usage.")
	flags.BoolVar(&o.NoHeaders, "no-headers", false, "Omit the header line.")
	flags.BoolVarP(&o.Watch, "watch", "w", false, "Update the output continuously, with sparklines of recent usage.")
	flags.Var(duration.NewFlag(&o.Interval), "interval", "With --watch, the time between two points of a sparkline, or two printed tables.")
	registerFlagCompletion(command, "sort-by", func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		subject, _, _ := parseSubject(args)
		return top.ListSortKeys(subject), cobra.ShellCompDirectiveNoFileComp
	})
	p.setAction(command, []string{string(terminal.Wide)}, func(ctx context.Context, args []string, c *cluster.Client, out *terminal.Output) (err error) {
		if o.Subject, o.Name, err = parseSubject(args); err != nil {
			return err
		}
		// Namespaces are cluster-scoped, so the kubeconfig's default namespace does not restrict them.
		if !allNamespaces && (o.Subject != top.Namespaces || c.IsNamespaceExplicit) {
			o.Namespace = c.Namespace
		}
		if err := validateTopOptions(&o); err != nil {
			return err
		}
		return top.Run(ctx, c, o, command.InOrStdin(), out)
	})
	return command
}

// parseSubject accepts "pods", "pod web-0" and "pod/web-0".
func parseSubject(args []string) (subject top.Subject, name string, err error) {
	if len(args) == 0 {
		return top.Pods, "", nil
	}
	subjectArg, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	subject, err = top.ParseSubject(subjectArg)
	// "top deploy deploy/web" repeats the kind, as the output of "kubectl get -o name" does.
	if kind, bareName, hasKind := strings.Cut(name, "/"); err == nil && hasKind && subject != top.Workloads {
		if repeated, _ := top.ParseSubject(kind); repeated != subject {
			return "", "", fmt.Errorf("expected KIND NAME or KIND/NAME, not %q", strings.Join(args, " "))
		}
		name = bareName
	}
	return subject, name, err
}

func validateTopOptions(o *top.Options) error {
	o.SortBy = strings.ToLower(o.SortBy)
	switch sortKeys := top.ListSortKeys(o.Subject); {
	case o.SortBy != "" && !slices.Contains(sortKeys, o.SortBy):
		return fmt.Errorf("--sort-by must be one of %s, not %q", strings.Join(sortKeys, ", "), o.SortBy)
	case o.ShowContainers && !o.Subject.IsNamespaced():
		return fmt.Errorf("--containers is for pods and workloads, not %ss", o.Subject)
	case o.Interval < time.Second:
		return fmt.Errorf("--interval must be at least 1s, not %v", o.Interval)
	}
	return nil
}
