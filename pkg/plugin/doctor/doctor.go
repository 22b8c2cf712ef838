// Package doctor checks each component of the metrics pipeline, from the API server to the kubelets, and reports
// each failure with a remedy. A component that the user may not read is reported as skipped, never as healthy.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// Component is a part of the metrics pipeline.
type Component string

// Components, in check order.
const (
	APIServer   Component = "API server"
	APIService  Component = "APIService"
	Endpoints   Component = "Endpoints"
	Certificate Component = "Certificate"
	MetricsAPI  Component = "Metrics API"
	Rollout     Component = "Rollout"
	Nodes       Component = "Nodes"
	Pods        Component = "Pods"
	Controller  Component = "Controller"
	Autoscalers Component = "Autoscalers"
)

// Status is the result of a check.
type Status string

// Check results. Only Broken makes the command fail.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Skipped Status = "skipped"
	Broken  Status = "broken"
)

// Finding is one check result for a component.
type Finding struct {
	Component Component `json:"link"`
	Status    Status    `json:"verdict"`
	Message   string    `json:"message"`
	Remedy    string    `json:"remedy,omitempty"`
}

// Report is the schema of JSON and YAML output.
type Report struct {
	Findings []Finding `json:"findings"`
}

// checker holds the state of one run.
type checker struct {
	client   *cluster.Client
	findings []Finding
	// namespace restricts the pod and autoscaler checks. Empty means all namespaces.
	namespace string
	// service is the metrics server's Service. It is empty until an APIService has been read.
	service serviceReference
	// serverLabels is the selector of service. It is empty until the Service has been read.
	serverLabels map[string]string
	// deployment is the metrics server's Deployment, or nil if none was found.
	deployment *appsv1.Deployment
	// isDeploymentUnknown is true if a read that leads to deployment failed.
	isDeploymentUnknown bool
}

// Run prints the findings, and returns an error if a component is broken.
func Run(ctx context.Context, client *cluster.Client, out *terminal.Output) error {
	c := &checker{client: client}
	if client.IsNamespaceExplicit {
		c.namespace = client.Namespace
	}
	if c.checkAPIServer(ctx) {
		isReachable := c.checkRoute(ctx)
		c.isDeploymentUnknown = slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Status == Skipped && f.Component != Certificate })
		c.checkRollout(ctx)
		if isReachable {
			c.checkNodes(ctx)
			c.checkPods(ctx)
		}
		c.checkAutoscalers(ctx)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := printFindings(c.findings, out); err != nil {
		return err
	}
	var brokenComponents []string
	for _, f := range c.findings {
		if f.Status == Broken {
			brokenComponents = append(brokenComponents, string(f.Component))
		}
	}
	if brokenComponents != nil {
		return fmt.Errorf("broken: %s", strings.Join(slices.Compact(brokenComponents), ", "))
	}
	return nil
}

func (c *checker) addFinding(component Component, status Status, message, remedy string) {
	c.findings = append(c.findings, Finding{component, status, message, remedy})
}

// reportReadError adds a finding for component if err is not nil, and reports whether it did.
func (c *checker) reportReadError(component Component, err error) bool {
	switch {
	case apierrors.IsForbidden(err):
		c.addFinding(component, Skipped, err.Error(), "Run this as a user with that RBAC permission.")
	case err != nil:
		c.addFinding(component, Broken, cluster.FormatError(err), "Try again; if the error persists, see the API server's log.")
	}
	return err != nil
}

func (c *checker) checkAPIServer(ctx context.Context) bool {
	// Unlike /version, /api rejects anonymous requests, so this also verifies the credentials.
	if err := c.client.Core.Discovery().RESTClient().Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		c.addFinding(APIServer, Broken, cluster.FormatError(err), "Check the kubeconfig, its context and credentials, and that the cluster is up.")
		return false
	}
	c.addFinding(APIServer, OK, "reachable", "")
	return true
}

func printFindings(findings []Finding, out *terminal.Output) error {
	if out.Format.IsStructured() {
		return out.Encode(Report{Findings: findings})
	}
	width, _ := out.Size()
	colors := map[Status]terminal.Color{OK: terminal.Green, Warning: terminal.Yellow, Skipped: terminal.Faint, Broken: terminal.Red}
	var lines []terminal.Line
	for _, f := range findings {
		prefix := terminal.Line{{Text: fmt.Sprintf("%-9s", f.Status), Color: colors[f.Status]}, {Text: fmt.Sprintf("%-13s", f.Component), Color: terminal.Bold}}
		lines = append(lines, terminal.WrapIndented(prefix, terminal.Span{Text: f.Message}, width)...)
		if f.Remedy != "" {
			prefix = terminal.Line{{Text: fmt.Sprintf("%9s%-13s", "", "Remedy"), Color: terminal.Faint}}
			lines = append(lines, terminal.WrapIndented(prefix, terminal.Span{Text: f.Remedy, Color: terminal.Cyan}, width)...)
		}
	}
	return out.Print(lines)
}
