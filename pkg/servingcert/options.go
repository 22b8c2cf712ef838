package servingcert

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// overlapsPerLifetime makes a renewal's two overlap periods use half of the Lifetime/3 that remains when it
	// starts.
	overlapsPerLifetime = 12
	// minOverlap is the lower bound of the overlap period. It is sufficient only in a test cluster.
	minOverlap  = 2500 * time.Millisecond
	minLifetime = overlapsPerLifetime * minOverlap
	// maxOverlap is long enough for every kube-apiserver and replica to observe a change through its watch, and short
	// enough for a requested renewal to replace a leaked key quickly.
	maxOverlap = 5 * time.Minute
)

// Options configures the certificate's Secret, DNS names and lifetime.
type Options struct {
	// Secret is empty when the certificate is not managed.
	Secret   types.NamespacedName
	Hosts    []string
	Lifetime time.Duration
}

// IsEnabled reports whether the server manages its certificate.
func (o Options) IsEnabled() bool { return o.Secret.Name != "" }

// Validate returns an error for each invalid option. Each error names the flag.
func (o Options) Validate() []error {
	var errs []error
	if o.IsEnabled() != (len(o.Hosts) > 0) {
		errs = append(errs, errors.New("--serving-certificate-secret and --serving-certificate-hosts must be set together"))
	}
	for _, host := range o.normalizeHosts() {
		if len(validation.IsDNS1123Subdomain(host)) > 0 {
			errs = append(errs, fmt.Errorf("--serving-certificate-hosts: %q is not a DNS name", host))
		}
	}
	if o.IsEnabled() && o.Lifetime < minLifetime {
		errs = append(errs, fmt.Errorf("--serving-certificate-lifetime must be at least %s, not %s", minLifetime, o.Lifetime))
	}
	return errs
}

// normalizeHosts returns o.Hosts in lowercase, without surrounding spaces or a trailing dot.
func (o Options) normalizeHosts() []string {
	hosts := make([]string, len(o.Hosts))
	for i, host := range o.Hosts {
		hosts[i] = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), ".")
	}
	return hosts
}

// defaultOverlap is the delay between the steps of a renewal, unless the certificate is about to expire.
func (o Options) defaultOverlap() time.Duration {
	return min(o.Lifetime/overlapsPerLifetime, maxOverlap)
}
