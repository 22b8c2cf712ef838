package server

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	cliflag "k8s.io/component-base/cli/flag"
)

func parseFlags(t *testing.T, args ...string) *Options {
	t.Helper()
	o, flags := NewOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
	var sections cliflag.NamedFlagSets
	o.AddFlags(&sections)
	for _, section := range sections.FlagSets {
		flags.AddFlagSet(section)
	}
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestOptionsValidateNamesInvalidFlags(t *testing.T) {
	for _, args := range []string{
		"--metric-resolution=999ms",
		"--node-selector=a===b",
		"--leader-election-lease=",
		"--kubelet-port=0",
		"--secure-port=0",
		"--kubelet-request-timeout=0",
		"--extra-scrapes-per-node=-1",
		"--kubelet-preferred-address-types=InternalIP,Postal",
		"--kubelet-preferred-address-types=",
		"--kubelet-client-key=key",
		"--kubelet-insecure-tls --kubelet-certificate-authority=ca",
		"--deprecated-kubelet-completely-insecure --kubelet-insecure-tls",
		"--deprecated-kubelet-completely-insecure --kubelet-client-certificate=crt --kubelet-client-key=key",
		"--serving-certificate-secret=a/b --tls-cert-file=crt",
	} {
		err := parseFlags(t, strings.Fields(args)...).Validate()
		for arg := range strings.FieldsSeq(args) {
			if name, _, _ := strings.Cut(arg, "="); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("Validate for %s returned %v, which does not name %s", args, err, name)
			}
		}
	}
}

func TestOptionsNormalizeCaseAndWhitespace(t *testing.T) {
	o := parseFlags(t, "--kubelet-preferred-address-types=internalip, Hostname,", "--kubelet-service-account= kube-system/scrape ")
	types, _ := o.Kubelet.parseAddressTypes()
	if err := o.Validate(); err != nil || len(types) != 2 || types[0] != "InternalIP" || o.Kubelet.Account.String() != "kube-system/scrape" {
		t.Errorf("address types %v, account %q, error %v; expected [InternalIP Hostname] and kube-system/scrape", types, &o.Kubelet.Account, err)
	}
}

func TestKubeletOptionsNeverSendTokenWithWritePermissions(t *testing.T) {
	const certificate = "--kubelet-client-certificate=crt --kubelet-client-key=key"
	for name, test := range map[string]struct {
		args, writeFlag, expectedToken string
		isRejected                     bool
	}{
		"read-only server sends its token":           {expectedToken: "server-token"},
		"read-only server with a client certificate": {args: certificate, expectedToken: "server-token"},
		"writing server is rejected":                 {writeFlag: "--flag", isRejected: true},
		"writing server with a scrape account":       {args: "--kubelet-service-account=a/b", writeFlag: "--flag"},
		"writing server with a client certificate":   {args: certificate, writeFlag: "--flag"},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := parseFlags(t, strings.Fields(test.args)...).Kubelet.buildClientConfig(&rest.Config{BearerToken: "server-token"}, test.writeFlag)
			if (err != nil) != test.isRejected || err == nil && config.REST.BearerToken != test.expectedToken {
				t.Errorf("config %+v, error %v; expected token %q and isRejected=%t", config.REST, err, test.expectedToken, test.isRejected)
			}
		})
	}
}
