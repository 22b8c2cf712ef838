package promquery

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// allNamespaces, as an element of Options.UnconfinedNamespaces, exempts every namespace.
const allNamespaces = "*"

// Options configures the client. Only the administrator sets them.
type Options struct {
	// URL is the base URL, without /api/v1/query. If it is empty, the feature is off.
	URL                       string
	CAFile, CertFile, KeyFile string
	BearerTokenFile           string
	Username, PasswordFile    string
	// Tenant, if it is not empty, is sent in the header TenantHeader.
	Tenant, TenantHeader string
	// NamespaceLabel is the label that confines a selector.
	NamespaceLabel       string
	UnconfinedNamespaces []string
	// MaxSampleAge is the lookback delta of each query.
	MaxSampleAge time.Duration
}

// AddFlags binds the options to flags, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.URL, "prometheus-url", "",
		"Base URL of the Prometheus-compatible server that evaluates the queries of External metrics and supplies the initial history of VerticalPodAutoscalers and forecasts, with any path prefix.")
	flags.StringVar(&o.CAFile, "prometheus-ca-file", "",
		"PEM file of the CAs that verify the certificate of --prometheus-url. Defaults to the system's CAs.")
	flags.StringVar(&o.CertFile, "prometheus-client-cert-file", "", "PEM file of the client certificate for --prometheus-url.")
	flags.StringVar(&o.KeyFile, "prometheus-client-key-file", "", "PEM file of the private key of --prometheus-client-cert-file.")
	flags.StringVar(&o.BearerTokenFile, "prometheus-bearer-token-file", "", "File that contains the bearer token for --prometheus-url.")
	flags.StringVar(&o.Username, "prometheus-username", "", "Basic authentication user name for --prometheus-url.")
	flags.StringVar(&o.PasswordFile, "prometheus-password-file", "", "File that contains the password of --prometheus-username.")
	flags.StringVar(&o.Tenant, "prometheus-tenant", "", "Tenant ID to send in the header --prometheus-tenant-header.")
	flags.StringVar(&o.TenantHeader, "prometheus-tenant-header", "X-Scope-OrgID", "Name of the HTTP header that carries --prometheus-tenant.")
	flags.StringVar(&o.NamespaceLabel, "prometheus-namespace-label", "namespace",
		"Label that holds the namespace of a series. Every selector of a query is confined to the autoscaler's namespace by this label.")
	flags.StringSliceVar(&o.UnconfinedNamespaces, "prometheus-unconfined-namespaces", nil,
		"Namespaces whose autoscalers may query all series, or * for every namespace.")
	flags.DurationVar(&o.MaxSampleAge, "prometheus-max-sample-age", 2*time.Minute,
		"Maximum age of a sample that a query may select, sent as lookback_delta. It must exceed the scrape interval of Prometheus.")
}

// IsEnabled reports whether a server is configured.
func (o *Options) IsEnabled() bool { return o.URL != "" }

// Validate returns one error per invalid option. Without a URL, the other options are ignored.
func (o *Options) Validate() []error {
	if !o.IsEnabled() {
		return nil
	}
	var errs []error
	check := func(isValid bool, format string, args ...any) {
		if !isValid {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	if endpoint, err := o.buildEndpoint(); err != nil {
		errs = append(errs, err)
	} else {
		check(endpoint.Scheme == "https" || o.CAFile+o.CertFile == "",
			"--prometheus-ca-file and --prometheus-client-cert-file require an https --prometheus-url")
	}
	check((o.CertFile == "") == (o.KeyFile == ""), "--prometheus-client-cert-file and --prometheus-client-key-file must be set together")
	check((o.Username == "") == (o.PasswordFile == ""), "--prometheus-username and --prometheus-password-file must be set together")
	check(o.Username == "" || o.BearerTokenFile == "", "--prometheus-username and --prometheus-bearer-token-file are mutually exclusive")
	check(o.Tenant == "" || len(validation.IsHTTPHeaderName(o.TenantHeader)) == 0,
		"--prometheus-tenant-header must be an HTTP header name, not %q", o.TenantHeader)
	check(model.LegacyValidation.IsValidLabelName(o.NamespaceLabel),
		"--prometheus-namespace-label must be a Prometheus label name, not %q", o.NamespaceLabel)
	check(o.MaxSampleAge >= time.Second, "--prometheus-max-sample-age must be at least 1s, not %v", o.MaxSampleAge)
	for _, namespace := range o.listUnconfinedNamespaces() {
		check(namespace == allNamespaces || len(validation.IsDNS1123Label(namespace)) == 0,
			"--prometheus-unconfined-namespaces must contain namespace names or *, not %q", namespace)
	}
	return errs
}

// buildEndpoint returns the URL of instant queries. Its errors omit o.URL, which may contain a password.
func (o *Options) buildEndpoint() (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(o.URL))
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Hostname() == "" {
		return nil, errors.New("--prometheus-url must be an http or https URL, such as http://prometheus.monitoring.svc:9090")
	}
	if base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("--prometheus-url must not contain credentials, a query or a fragment: " +
			"for credentials, use --prometheus-password-file or --prometheus-bearer-token-file")
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/api/v1/query"), "/api/v1") + "/api/v1/query"
	return base, nil
}

// listUnconfinedNamespaces returns UnconfinedNamespaces without surrounding whitespace and empty elements.
func (o *Options) listUnconfinedNamespaces() []string {
	return strings.Fields(strings.Join(o.UnconfinedNamespaces, " "))
}
