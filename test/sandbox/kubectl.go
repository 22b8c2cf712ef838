package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
)

// NewKubectlCommand returns a kubectl command with administrator credentials. Start a long-running one, such as a watch,
// with process.Start.
func (c *Cluster) NewKubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.KubectlPath, args...)
	// Ignore the user's discovery cache and kuberc.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.joinPath("kubectl-cache"), "KUBERC=off")
	return cmd
}

// RunKubectl runs kubectl as the administrator and returns its standard output. An error includes its standard error.
func (c *Cluster) RunKubectl(ctx context.Context, args ...string) (string, error) {
	return c.runKubectlWithStdin(ctx, nil, args...)
}

func (c *Cluster) runKubectlWithStdin(ctx context.Context, stdin []byte, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := c.NewKubectlCommand(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	child, err := process.Start(cmd, os.DevNull)
	if err == nil {
		err = child.Wait()
	}
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), err
}

// Apply applies YAML or JSON manifests, and waits until the custom resources that they define are served.
func (c *Cluster) Apply(ctx context.Context, manifests []byte) error {
	return c.applyManifests(ctx, manifests, "-")
}

// ApplyFiles is Apply for files, and for all the manifests in directories.
func (c *Cluster) ApplyFiles(ctx context.Context, paths ...string) error {
	return c.applyManifests(ctx, nil, paths...)
}

func (c *Cluster) applyManifests(ctx context.Context, stdin []byte, paths ...string) error {
	args := []string{"apply", "--server-side", "--force-conflicts", "--output=name"}
	for _, path := range paths {
		args = append(args, "--filename="+path)
	}
	output, err := c.runKubectlWithStdin(ctx, stdin, args...)
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(output) {
		if crdName, ok := strings.CutPrefix(name, "customresourcedefinition.apiextensions.k8s.io/"); ok {
			if err := c.waitForResource(ctx, crdName); err != nil {
				return err
			}
		}
	}
	return nil
}

// waitForResource waits until discovery lists the resource name, in the form plural.group.
func (c *Cluster) waitForResource(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return c.APIServer().WaitUntil(ctx, func(context.Context) error {
		// Ignore the error, which may concern another group, such as an unavailable APIService.
		_, lists, _ := c.Client.Discovery().ServerGroupsAndResources()
		for _, list := range lists {
			group, _, _ := strings.Cut(list.GroupVersion, "/")
			for _, resource := range list.APIResources {
				if resource.Name+"."+group == name {
					return nil
				}
			}
		}
		return fmt.Errorf("%s is not served", name)
	})
}
