// Command kubectl-plimsoll is the kubectl plugin. It shows usage, recommends requests, explains and simulates
// autoscalers, and diagnoses the metrics pipeline.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The same auth providers as kubectl.
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
)

func main() {
	// Library logs would corrupt the live view, and every failure is also returned as an error.
	klog.SetLogger(logr.Discard())
	stderr := terminal.NewEscapingWriter(os.Stderr)
	rest.SetDefaultWarningHandler(rest.NewWarningWriter(stderr, rest.WarningWriterOptions{Deduplicate: true}))

	root := newRootCommand()
	// kubectl runs an executable with this prefix to complete a plugin's arguments.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	exitCode := executeCommand(ctx, root, stderr)
	stop()
	os.Exit(exitCode)
}

// executeCommand runs root, and is the only function that prints the error that a command returns.
func executeCommand(ctx context.Context, root *cobra.Command, stderr io.Writer) (exitCode int) {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	// Cobra indents its suggestions with a tab, which stderr would escape.
	fmt.Fprintln(stderr, "error:", strings.TrimSpace(strings.ReplaceAll(cluster.FormatError(err), "\n\t", "\n  ")))
	return 1
}

// plugin holds the flags that all commands share.
type plugin struct {
	configFlags  *genericclioptions.ConfigFlags
	outputFormat string
}

func newRootCommand() *cobra.Command {
	p := &plugin{configFlags: genericclioptions.NewConfigFlags(false)}
	root := &cobra.Command{
		Use:           "kubectl-plimsoll",
		Short:         "Show usage, recommend requests, explain and simulate autoscalers, and check the metrics pipeline",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl plimsoll"},
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.CompletionOptions.DisableDefaultCmd = true // kubectl's own completion covers plugins.
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, command.CommandPath())
	})
	p.configFlags.AddFlags(root.PersistentFlags())
	registerFlagCompletion(root, "namespace", p.completeNamespaces)
	registerFlagCompletion(root, "context", p.completeContexts)

	root.AddCommand(p.newTopCommand(), p.newVersionCommand())
	root.AddCommand(p.newOperatorCommands()...)
	return root
}

type action func(ctx context.Context, args []string, c *cluster.Client, out *terminal.Output) error

// setAction makes command call runAction, and adds an --output flag that accepts json, yaml and extraFormats.
func (p *plugin) setAction(command *cobra.Command, extraFormats []string, runAction action) {
	newOutput := p.addOutputFlag(command, extraFormats)
	command.RunE = func(command *cobra.Command, args []string) error {
		out, err := newOutput()
		if err != nil {
			return err
		}
		c, err := p.newClient()
		if err != nil {
			return err
		}
		return runAction(command.Context(), args, c, out)
	}
}

// addOutputFlag adds --output to command, and returns a function that validates its value and creates the Output.
func (p *plugin) addOutputFlag(command *cobra.Command, extraFormats []string) func() (*terminal.Output, error) {
	formats := append([]string{string(terminal.JSON), string(terminal.YAML)}, extraFormats...)
	command.Flags().StringVarP(&p.outputFormat, "output", "o", "", "Output format: "+strings.Join(formats, ", ")+".")
	registerFlagCompletion(command, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return func() (*terminal.Output, error) {
		format := strings.ToLower(p.outputFormat)
		if format != "" && !slices.Contains(formats, format) {
			return nil, fmt.Errorf("--output must be one of %s, not %q", strings.Join(formats, ", "), p.outputFormat)
		}
		return terminal.NewOutput(command.OutOrStdout(), command.ErrOrStderr(), terminal.Format(format)), nil
	}
}

func (p *plugin) newClient() (*cluster.Client, error) {
	config, err := p.configFlags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	namespace, isNamespaceExplicit, err := p.configFlags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	if err := preloadCredentials(config); err != nil {
		return nil, err
	}
	return cluster.New(config, namespace, isNamespaceExplicit)
}
