package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/json"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
)

// metricsOpenAPIPath is proxied to the metrics server, and every authenticated user may read it.
const metricsOpenAPIPath = "/openapi/v3/apis/metrics.k8s.io/v1beta1"

// versionReport is the schema of JSON and YAML output.
type versionReport struct {
	Plugin string `json:"plugin"`
	// Server is nil with --client, or if the server could not be read.
	Server *serverInfo `json:"server,omitempty"`
}

// serverInfo is the info object of the metrics server's OpenAPI document.
type serverInfo struct {
	Title   string `json:"title"`
	Version string `json:"version"`
}

func (p *plugin) newVersionCommand() *cobra.Command {
	var isClientOnly bool
	command := &cobra.Command{
		Use:               "version",
		Short:             "Print the versions of the plugin and the metrics server",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.Flags().BoolVar(&isClientOnly, "client", false, "Print only the plugin's version, without connecting to a cluster.")
	newOutput := p.addOutputFlag(command, nil)
	command.RunE = func(command *cobra.Command, _ []string) error {
		out, err := newOutput()
		if err != nil {
			return err
		}
		report := versionReport{Plugin: version.String()}
		if !isClientOnly {
			report.Server, err = p.fetchServerInfo(command.Context())
		}
		return errors.Join(printVersions(report, out), err)
	}
	return command
}

func (p *plugin) fetchServerInfo(ctx context.Context) (*serverInfo, error) {
	c, err := p.newClient()
	if err != nil {
		return nil, err
	}
	var document struct {
		Info serverInfo `json:"info"`
	}
	body, err := c.Core.Discovery().RESTClient().Get().AbsPath(metricsOpenAPIPath).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.UnmarshalCaseSensitivePreserveInts(body, &document)
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsServiceUnavailable(err), err == nil && document.Info.Version == "":
		return nil, errors.New(`no metrics server reports a version; run "kubectl plimsoll doctor" to find the cause`)
	case err != nil:
		return nil, fmt.Errorf("reading the metrics server's version: %w", err)
	}
	return &document.Info, nil
}

func printVersions(report versionReport, out *terminal.Output) error {
	if out.Format.IsStructured() {
		return out.Encode(report)
	}
	lines := []terminal.Line{{{Text: "Plugin: " + report.Plugin}}}
	if report.Server != nil {
		lines = append(lines, terminal.Line{{Text: "Server: " + report.Server.Title + " " + report.Server.Version}})
	}
	return out.Print(lines)
}
