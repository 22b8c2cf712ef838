package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/kubelet"
)

// KubeletOptions holds the flags that configure connections to kubelets.
type KubeletOptions struct {
	AddressTypes          []string
	Port                  int
	UseStatusPort         bool
	Timeout               time.Duration
	InsecureTLS           bool
	PlainHTTP             bool
	CAFile                string
	ClientCert, ClientKey string
	Account               ObjectName
	ExtraScrapes          int
}

func listAddressTypes() []string {
	return []string{"Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"}
}

func defaultKubeletOptions() KubeletOptions {
	return KubeletOptions{AddressTypes: listAddressTypes(), Port: 10250, Timeout: 10 * time.Second, ExtraScrapes: 4}
}

func (o *KubeletOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.AddressTypes, "kubelet-preferred-address-types", o.AddressTypes,
		"The types of node address to use, most preferred first. If one does not respond, the next is tried.")
	flags.IntVar(&o.Port, "kubelet-port", o.Port, "The port of the kubelets.")
	flags.BoolVar(&o.UseStatusPort, "kubelet-use-node-status-port", o.UseStatusPort,
		"Use the port in each node's status, and --kubelet-port only where it has none.")
	flags.DurationVar(&o.Timeout, "kubelet-request-timeout", o.Timeout, "The timeout of one scrape.")
	flags.BoolVar(&o.InsecureTLS, "kubelet-insecure-tls", o.InsecureTLS, "Do not verify kubelets' certificates. For test clusters.")
	flags.BoolVar(&o.PlainHTTP, "deprecated-kubelet-completely-insecure", o.PlainHTTP, "Use plain HTTP, and send no credentials.")
	flags.StringVar(&o.CAFile, "kubelet-certificate-authority", o.CAFile, "The file of CAs that sign kubelets' certificates. By default, the cluster's CA.")
	flags.StringVar(&o.ClientCert, "kubelet-client-certificate", o.ClientCert, "The file of a client certificate to present to kubelets.")
	flags.StringVar(&o.ClientKey, "kubelet-client-key", o.ClientKey, "The file of that certificate's key.")
	flags.Var(&o.Account, "kubelet-service-account",
		"Scrape with tokens of this ServiceAccount, which needs only get on nodes/metrics, so that kubelets never see the server's own token.")
	flags.IntVar(&o.ExtraScrapes, "extra-scrapes-per-node", o.ExtraScrapes,
		"How many more scrapes a node may get in each resolution, for new containers, retries and autoscalers. 0 allows none.")
}

func (o *KubeletOptions) validate() []error {
	_, err := o.parseAddressTypes()
	errs := []error{err}
	rejectIf := func(isInvalid bool, format string, args ...any) {
		if isInvalid {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	rejectIf(o.Port < 1 || o.Port > 65535, "--kubelet-port is %d, but must be from 1 to 65535", o.Port)
	rejectIf(o.Timeout <= 0, "--kubelet-request-timeout is %s, but must be positive", o.Timeout)
	rejectIf(o.ExtraScrapes < 0, "--extra-scrapes-per-node is %d, but must not be negative", o.ExtraScrapes)
	rejectIf(o.InsecureTLS && o.CAFile != "", "--kubelet-insecure-tls and --kubelet-certificate-authority are mutually exclusive")
	rejectIf((o.ClientCert == "") != (o.ClientKey == ""), "--kubelet-client-certificate and --kubelet-client-key must be given together")
	const plainHTTPConflict = "--deprecated-kubelet-completely-insecure and %s are mutually exclusive"
	rejectIf(o.PlainHTTP && o.InsecureTLS, plainHTTPConflict, "--kubelet-insecure-tls")
	rejectIf(o.PlainHTTP && o.CAFile != "", plainHTTPConflict, "--kubelet-certificate-authority")
	rejectIf(o.PlainHTTP && o.ClientCert != "", plainHTTPConflict, "--kubelet-client-certificate")
	rejectIf(o.PlainHTTP && o.ClientKey != "", plainHTTPConflict, "--kubelet-client-key")
	return errs
}

func (o *KubeletOptions) parseAddressTypes() ([]corev1.NodeAddressType, error) {
	supportedTypes := listAddressTypes()
	var types []corev1.NodeAddressType
	for _, requestedType := range strings.Fields(strings.Join(o.AddressTypes, " ")) {
		i := slices.IndexFunc(supportedTypes, func(name string) bool { return strings.EqualFold(name, requestedType) })
		if i < 0 {
			return nil, fmt.Errorf("--kubelet-preferred-address-types has %q, which is none of %s", requestedType, strings.Join(supportedTypes, ", "))
		}
		types = append(types, corev1.NodeAddressType(supportedTypes[i]))
	}
	if types == nil {
		return nil, errors.New("--kubelet-preferred-address-types must not be empty")
	}
	return types, nil
}

// buildClientConfig derives the kubelet client's configuration from cluster. writeFlag names the flag, if any, that
// gives the server's own credentials write access to the cluster.
func (o *KubeletOptions) buildClientConfig(cluster *rest.Config, writeFlag string) (kubelet.Config, error) {
	source := rest.CopyConfig(cluster)
	if o.Account.Name != "" || o.ClientCert != "" && writeFlag != "" {
		source = rest.AnonymousClientConfig(cluster)
	}
	source.ServerName, source.Impersonate = "", rest.ImpersonationConfig{}
	if o.InsecureTLS || o.CAFile != "" {
		source.Insecure, source.CAFile, source.CAData = o.InsecureTLS, o.CAFile, nil
	}
	if o.ClientCert != "" {
		source.CertFile, source.KeyFile, source.CertData, source.KeyData = o.ClientCert, o.ClientKey, nil, nil
	}
	// A client certificate cannot be replayed by the kubelet that receives it. Tokens and passwords can.
	isReplayable := source.BearerToken != "" || source.BearerTokenFile != "" || source.Password != "" ||
		source.ExecProvider != nil || source.AuthProvider != nil
	if writeFlag != "" && isReplayable && !o.PlainHTTP {
		return kubelet.Config{}, fmt.Errorf("with %s the server's token can change the cluster, and every kubelet would see it: "+
			"set --kubelet-service-account to an account that may only get nodes/metrics, or set --kubelet-client-certificate", writeFlag)
	}
	types, err := o.parseAddressTypes()
	return kubelet.Config{
		REST: source, PlainHTTP: o.PlainHTTP, AddressTypes: types, Port: o.Port, UseStatusPort: o.UseStatusPort, Timeout: o.Timeout,
	}, err
}
