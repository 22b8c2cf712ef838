package server

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	cliflag "k8s.io/component-base/cli/flag"
)

const minResolution = time.Second

// Options holds the values of all flags.
type Options struct {
	Kubeconfig   string
	Resolution   time.Duration
	NodeSelector string
	Lease        ObjectName
	Kubelet      KubeletOptions

	generic        *genericoptions.ServerRunOptions
	serving        *genericoptions.SecureServingOptionsWithLoopback
	authentication *genericoptions.DelegatingAuthenticationOptions
	authorization  *genericoptions.DelegatingAuthorizationOptions
	audit          *genericoptions.AuditOptions
	debugging      *genericoptions.FeatureOptions
	features       []feature
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	o := &Options{
		Resolution:     15 * time.Second,
		Lease:          ObjectName{Namespace: "kube-system", Name: "metrics-server"},
		Kubelet:        defaultKubeletOptions(),
		generic:        genericoptions.NewServerRunOptions(),
		serving:        genericoptions.NewSecureServingOptions().WithLoopback(),
		authentication: genericoptions.NewDelegatingAuthenticationOptions(),
		authorization:  genericoptions.NewDelegatingAuthorizationOptions(),
		audit:          genericoptions.NewAuditOptions(),
		debugging:      genericoptions.NewFeatureOptions(),
		features:       newFeatures(),
	}
	o.serving.Required = true
	// Without a grace period, open watches delay a shutdown by one minute.
	o.generic.ShutdownWatchTerminationGracePeriod = 5 * time.Second
	return o
}

// AddFlags adds the flags, in sections.
func (o *Options) AddFlags(sections *cliflag.NamedFlagSets) {
	flags := sections.FlagSet("metrics server")
	flags.StringVar(&o.Kubeconfig, "kubeconfig", o.Kubeconfig,
		"The kubeconfig file for the API server. Its credentials and CA are also used for kubelets. Defaults to the in-cluster configuration.")
	flags.DurationVar(&o.Resolution, "metric-resolution", o.Resolution, "How often each node is scraped. At least 1s.")
	flags.StringVarP(&o.NodeSelector, "node-selector", "l", o.NodeSelector,
		"A label selector. Other nodes are neither scraped nor listed, and their pods have no usage.")
	flags.Var(&o.Lease, "leader-election-lease", "The Lease for electing the replica that runs the autoscalers. Used only if an autoscaler is enabled.")
	o.Kubelet.addFlags(sections.FlagSet("kubelet client"))
	for _, f := range o.features {
		f.addFlags(sections)
	}
	o.generic.AddUniversalFlags(sections.FlagSet("generic"))
	o.serving.AddFlags(sections.FlagSet("secure serving"))
	o.authentication.AddFlags(sections.FlagSet("authentication"))
	o.authorization.AddFlags(sections.FlagSet("authorization"))
	o.audit.AddFlags(sections.FlagSet("auditing"))
	debugging := sections.FlagSet("features")
	o.debugging.AddFlags(debugging)
	debugging.Lookup("enable-priority-and-fairness").Usage = "Has no effect: kube-apiserver applies priority and fairness before it proxies a request."
}

// Validate returns the joined errors of all invalid flags.
func (o *Options) Validate() error {
	// Set applies --feature-gates and --emulated-version. Complete logs a warning unless Set was called first.
	errs := []error{o.generic.ComponentGlobalsRegistry.Set(), o.generic.Complete()}
	if o.Resolution < minResolution {
		errs = append(errs, fmt.Errorf("--metric-resolution is %s, but must be at least %s", o.Resolution, minResolution))
	}
	if _, err := labels.Parse(o.NodeSelector); err != nil {
		errs = append(errs, fmt.Errorf("--node-selector is not a label selector: %w", err))
	}
	if o.Lease.Name == "" {
		errs = append(errs, errors.New("--leader-election-lease must not be empty"))
	}
	errs = append(errs, o.Kubelet.validate()...)
	for _, f := range o.features {
		errs = append(errs, f.validate()...)
		if _, isCertificateFeature := f.(*certificateFeature); isCertificateFeature && f.getEnablingFlag() != "" && o.serving.ServerCert.CertKey.CertFile != "" {
			errs = append(errs, fmt.Errorf("--tls-cert-file and %s are mutually exclusive", f.getEnablingFlag()))
		}
	}
	for _, section := range []interface{ Validate() []error }{o.generic, o.serving, o.authentication, o.authorization, o.audit, o.debugging} {
		errs = append(errs, section.Validate()...)
	}
	return errors.Join(errs...)
}

// ObjectName is a flag of the form NAMESPACE/NAME.
type ObjectName types.NamespacedName

// Set parses the flag. An empty value unsets it.
func (n *ObjectName) Set(value string) error {
	value = strings.TrimSpace(value)
	namespace, name, _ := strings.Cut(value, "/")
	if value != "" && (len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0) {
		return errors.New("the value must be NAMESPACE/NAME")
	}
	*n = ObjectName{Namespace: namespace, Name: name}
	return nil
}

func (n *ObjectName) String() string {
	if n.Name == "" {
		return ""
	}
	return types.NamespacedName(*n).String()
}

// Type returns the placeholder for the value in the usage text.
func (*ObjectName) Type() string { return "namespace/name" }
