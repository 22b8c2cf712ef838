package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/convert"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (p *plugin) newConvertCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "convert [[KIND/]NAME]",
		Short: "Print HorizontalAutoscalers for native HPAs, or the reverse",
		Example: `  kubectl plimsoll convert hpa/web
  kubectl plimsoll convert -n shop --observe | kubectl apply -f -
  kubectl plimsoll convert -A --to hpa`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: p.completeAutoscalers,
	}
	getNamespace := addScopeFlag(command, "Convert the autoscalers of all namespaces.")
	to := command.Flags().String("to", "", "The kind to print: ha or hpa. The default is ha, unless NAME matches only HorizontalAutoscalers.")
	registerFlagCompletion(command, "to", cobra.FixedCompletions([]string{"ha", "hpa"}, cobra.ShellCompDirectiveNoFileComp))
	observe := command.Flags().Bool("observe", false, "Print HorizontalAutoscalers in Observe mode, to compare them with the HPAs first.")
	p.setAction(command, nil, func(ctx context.Context, args []string, c *cluster.Client, out *terminal.Output) error {
		options := convert.Options{Query: joinQuery(args), Namespace: getNamespace(c), Observe: *observe}
		for _, kind := range []cluster.Kind{cluster.KindHorizontalAutoscaler, cluster.KindHPA} {
			if strings.EqualFold(*to, kind.ShortName()) || strings.EqualFold(*to, string(kind)) {
				options.To = kind
			}
		}
		if *to != "" && options.To == "" {
			return fmt.Errorf("--to must be ha or hpa, not %q", *to)
		}
		out.Format = cmp.Or(out.Format, terminal.YAML)
		return convert.Run(ctx, c, options, out)
	})
	return command
}
