// Package pki issues the sandbox's certificates. Keys are ECDSA, because 5,000 kubelets need one each.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const certificateLifetime = 365 * 24 * time.Hour

// KeyPair is a certificate and its key, in PEM.
type KeyPair struct {
	Cert, Key []byte
}

// TLS returns the pair as a tls.Certificate.
func (p KeyPair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

// Write stores the pair as basePath.crt and basePath.key.
func (p KeyPair) Write(basePath string) error {
	return errors.Join(os.WriteFile(basePath+".crt", p.Cert, 0o600), os.WriteFile(basePath+".key", p.Key, 0o600))
}

// Authority is a self-signed certificate authority. It is safe for concurrent use.
type Authority struct {
	KeyPair

	cert   *x509.Certificate
	signer crypto.Signer
}

// NewAuthority creates an authority with the given common name.
func NewAuthority(name string) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	a := &Authority{signer: key, cert: &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}}
	a.KeyPair, err = a.signCertificate(a.cert, key)
	return a, err
}

// Pool returns a pool that trusts only this authority.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(a.Cert)
	return pool
}

// IssueServingCert issues a server's certificate for the given host names and IP addresses.
func (a *Authority) IssueServingCert(hosts ...string) (KeyPair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "sandbox server"}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.issueCertificate(template, x509.ExtKeyUsageServerAuth)
}

// IssueClientCert issues a client certificate that Kubernetes authenticates as user and groups.
func (a *Authority) IssueClientCert(user string, groups ...string) (KeyPair, error) {
	return a.issueCertificate(&x509.Certificate{Subject: pkix.Name{CommonName: user, Organization: groups}}, x509.ExtKeyUsageClientAuth)
}

func (a *Authority) issueCertificate(template *x509.Certificate, usage x509.ExtKeyUsage) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{usage}
	return a.signCertificate(template, key)
}

func (a *Authority) signCertificate(template *x509.Certificate, key *ecdsa.PrivateKey) (KeyPair, error) {
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(certificateLifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.signer)
	if err != nil {
		return KeyPair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return KeyPair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: keyPEM}, err
}
