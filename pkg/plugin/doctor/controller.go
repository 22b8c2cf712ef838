package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
)

const (
	leasePollInterval = 250 * time.Millisecond
	// electionTimeout exceeds the time in which a standby replica acquires an expired Lease.
	electionTimeout = 5 * time.Second
	// maxLeaseDuration bounds the wait, whatever the Lease's spec.leaseDurationSeconds.
	maxLeaseDuration = 15 * time.Second
	controllerRemedy = "Start a server with autoscaling enabled; a replica leads only while it is ready. Until then, use kubectl scale, " +
		"or return to native HPAs: kubectl plimsoll convert --to hpa -A"
)

// serverFlags holds the server's flags that concern the controller.
type serverFlags struct {
	lease                                  objectKey
	isHorizontalEnabled, isVerticalEnabled bool
}

// parseServerFlags reads the flags in the Deployment. Without one, it assumes that the Lease is named after the Service,
// as in the chart.
func (c *checker) parseServerFlags() serverFlags {
	result := serverFlags{lease: objectKey{Namespace: cmp.Or(c.service.Namespace, "kube-system"), Name: cmp.Or(c.service.Name, "metrics-server")}}
	if c.deployment == nil {
		return result
	}
	flags := pflag.NewFlagSet("server", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolP("help", "h", false, "") // Otherwise pflag prints its usage for a sidecar's -h.
	lease := flags.String("leader-election-lease", "kube-system/metrics-server", "")
	horizontalMode, verticalMode := flags.String("horizontal-autoscaling", "off", ""), flags.String("vertical-autoscaling", "off", "")
	for _, container := range c.deployment.Spec.Template.Spec.Containers {
		_ = flags.Parse(slices.Concat(container.Command, container.Args)) // The server rejects invalid flags, and checkRollout reports that.
	}
	// The kubelet expands $(VARIABLE). The manifests use POD_NAMESPACE, and the value of any other is unknown.
	*lease = strings.ReplaceAll(*lease, "$(POD_NAMESPACE)", c.deployment.Namespace)
	if namespace, name, isQualified := strings.Cut(*lease, "/"); isQualified && !strings.Contains(*lease, "$(") {
		result.lease = objectKey{Namespace: namespace, Name: name}
	}
	result.isHorizontalEnabled, result.isVerticalEnabled = *horizontalMode != "off", *verticalMode != "off"
	return result
}

// checkController checks that a leader renews its Lease, and returns the status. It adds no finding, and returns OK,
// if nothing indicates that the cluster uses Plimsoll's autoscalers.
func (c *checker) checkController(ctx context.Context, autoscalers []cluster.Autoscaler) Status {
	flags := c.parseServerFlags()
	ownCount := len(cluster.Filter(autoscalers, func(a cluster.Autoscaler) bool { return a.Kind == cluster.KindHorizontalAutoscaler }))
	isRequired := ownCount > 0 || flags.isHorizontalEnabled || flags.isVerticalEnabled
	if !isRequired && c.deployment != nil {
		return OK
	}
	finding := Finding{Component: Controller, Status: Broken, Remedy: controllerRemedy}
	switch lease, isRenewed, err := c.waitForRenewal(ctx, flags.lease); {
	case apierrors.IsNotFound(err) && !isRequired:
		return OK
	case apierrors.IsNotFound(err) && c.isDeploymentUnknown:
		finding = Finding{Controller, Skipped, fmt.Sprintf("Lease %s does not exist, and the server's flags, which may name another, could not be read", flags.lease), ""}
	case apierrors.IsNotFound(err) && c.mayRunElsewhere(flags) && !slices.ContainsFunc(autoscalers, cluster.Autoscaler.HasNoStatus):
		finding = Finding{Controller, Warning, fmt.Sprintf("Lease %s does not exist; a controller that does not serve the Metrics API may use another", flags.lease), ""}
	case apierrors.IsNotFound(err):
		finding.Message = fmt.Sprintf("no controller is running: Lease %s does not exist", flags.lease)
	case c.reportReadError(Controller, err):
		return Skipped
	case !isRenewed:
		finding.Message = fmt.Sprintf("no controller is running: Lease %s is not being renewed", flags.lease)
		if lease.Spec.RenewTime != nil {
			finding.Message += "; its last update was at " + lease.Spec.RenewTime.UTC().Format(time.RFC3339)
		}
		if !isRequired { // Autoscaling may have been disabled on purpose.
			finding.Status = Warning
		}
	case ownCount > 0 && flags.isVerticalEnabled && !flags.isHorizontalEnabled:
		finding.Message = "the server runs with --horizontal-autoscaling=off, so HorizontalAutoscalers are not reconciled"
	default:
		finding = Finding{Controller, OK, fmt.Sprintf("Lease %s is renewed by %s", flags.lease, *lease.Spec.HolderIdentity), ""}
	}
	c.findings = append(c.findings, finding)
	return finding.Status
}

// mayRunElsewhere reports whether the APIService is missing, or leads to a server that runs no autoscaler.
func (c *checker) mayRunElsewhere(flags serverFlags) bool {
	return c.service.Name == "" || c.deployment != nil && !flags.isHorizontalEnabled && !flags.isVerticalEnabled
}

// waitForRenewal polls the Lease until a holder renews it, or until a failover would have completed. It compares
// successive values of spec.renewTime, so clock skew between this machine and the holder has no effect.
func (c *checker) waitForRenewal(ctx context.Context, key objectKey) (latest *coordinationv1.Lease, isRenewed bool, err error) {
	leases := c.client.Core.CoordinationV1().Leases(key.Namespace)
	initial, err := leases.Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, false, err
	}
	leaseDuration := min(time.Duration(ptr.Deref(initial.Spec.LeaseDurationSeconds, 0))*time.Second, maxLeaseDuration)
	deadline := time.Now().Add(leaseDuration + electionTimeout)
	err = wait.PollUntilContextCancel(ctx, leasePollInterval, false, func(ctx context.Context) (isDone bool, err error) {
		isLastPoll := time.Now().After(deadline)
		if latest, err = leases.Get(ctx, key.Name, metav1.GetOptions{}); err != nil {
			return false, err
		}
		isRenewed = ptr.Deref(latest.Spec.HolderIdentity, "") != "" && !latest.Spec.RenewTime.Equal(initial.Spec.RenewTime)
		return isRenewed || isLastPoll, nil
	})
	return latest, isRenewed, err
}
