package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/top"
)

// completionTimeout prevents an unreachable cluster from blocking the shell.
const completionTimeout = 5 * time.Second

func registerFlagCompletion(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, complete))
}

// completeNames returns the names from listNames that start with prefix. Errors are ignored.
func (p *plugin) completeNames(command *cobra.Command, prefix string, listNames func(context.Context, *cluster.Client) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	var names []string
	if c, err := p.newClient(); err == nil {
		names = slices.DeleteFunc(listNames(ctx, c), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), cobra.ShellCompDirectiveNoFileComp
}

func newNameLister(resource schema.GroupVersionResource, isNamespaced bool) func(context.Context, *cluster.Client) []string {
	return func(ctx context.Context, c *cluster.Client) (names []string) {
		var namespace string
		if isNamespaced {
			namespace = c.Namespace
		}
		objects := c.Metadata.Resource(resource).Namespace(namespace)
		_, _ = cluster.ForEachItem(ctx, objects.List, metav1.ListOptions{}, func(o *metav1.PartialObjectMetadata) { names = append(names, o.Name) })
		return names
	}
}

func (p *plugin) completeNamespaces(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return p.completeNames(command, prefix, newNameLister(corev1.SchemeGroupVersion.WithResource("namespaces"), false))
}

func (p *plugin) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := p.configFlags.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func (p *plugin) completeSubjects(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	subject, name, err := parseSubject(args)
	switch resource, hasResource := subject.GetResource(); {
	case len(args) == 0:
		return top.ListSubjects(), cobra.ShellCompDirectiveNoFileComp
	case err == nil && name == "" && hasResource:
		return p.completeNames(command, prefix, newNameLister(resource, subject.IsNamespaced()))
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func (p *plugin) completeAutoscalers(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return p.completeNames(command, prefix, func(ctx context.Context, c *cluster.Client) (names []string) {
		autoscalers, _, _ := c.ListAutoscalers(ctx, c.Namespace)
		if strings.Contains(prefix, "/") {
			return cluster.FormatNames(autoscalers)
		}
		for _, a := range autoscalers {
			names = append(names, a.Metadata.Name)
		}
		return names
	})
}
