package servingcert

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// notBeforeMargin is how far certutil backdates NotBefore to tolerate clock skew.
const notBeforeMargin = time.Hour

// certKeyPair is a certificate with its key and its CA, all as PEM. It is immutable.
type certKeyPair struct {
	chain, key, ca []byte
	leaf           *x509.Certificate
}

func issueCertificate(o Options) (*certKeyPair, error) {
	hosts := o.normalizeHosts()
	chain, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{
		Host:         hosts[0],
		AlternateDNS: hosts[1:],
		MaxAge:       o.Lifetime + notBeforeMargin,
	})
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate for %s: %w", hosts[0], err)
	}
	return parseCertKeyPair(chain, key)
}

// parseCertKeyPair parses a chain of a leaf certificate and its CA, and the matching key.
func parseCertKeyPair(chain, key []byte) (*certKeyPair, error) {
	parsed, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	if len(parsed.Certificate) != 2 {
		return nil, fmt.Errorf("the chain has %d certificates, expected a leaf and its CA", len(parsed.Certificate))
	}
	ca, err := x509.ParseCertificate(parsed.Certificate[1])
	if err != nil {
		return nil, err
	}
	if err := parsed.Leaf.CheckSignatureFrom(ca); err != nil {
		return nil, err
	}
	caPEM := pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: ca.Raw})
	return &certKeyPair{chain: chain, key: key, ca: caPEM, leaf: parsed.Leaf}, nil
}

// isUnexpired reports whether p is non-nil and its NotAfter is after now.
func (p *certKeyPair) isUnexpired(now time.Time) bool {
	return p != nil && now.Before(p.leaf.NotAfter)
}

// needsRenewal reports whether less than a third of o.Lifetime remains, or p lacks one of o.Hosts.
func (p *certKeyPair) needsRenewal(o Options, now time.Time) bool {
	isMissing := func(host string) bool { return !slices.Contains(p.leaf.DNSNames, host) }
	return p.leaf.NotAfter.Sub(now) < o.Lifetime/3 || slices.ContainsFunc(o.normalizeHosts(), isMissing)
}
