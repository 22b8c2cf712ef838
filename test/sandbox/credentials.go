package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/pki"
)

const (
	frontProxyUser = "front-proxy-client"
	// tokenExpirationSeconds exceeds the lifetime of any sandbox, so tokens need no renewal.
	tokenExpirationSeconds = int64(365 * 24 * 60 * 60)
)

func (c *Cluster) createCredentials(context.Context) (err error) {
	if c.CA, err = pki.NewAuthority("sandbox"); err != nil {
		return err
	}
	if c.apiPort, err = c.reservePort(); err != nil {
		return err
	}
	if err := errors.Join(c.CA.Write(c.joinPath("ca")), c.writeServingFiles(), c.writeFrontProxyFiles()); err != nil {
		return err
	}
	if c.Config, err = c.NewUserConfig("admin", user.SystemPrivilegedGroup); err != nil {
		return err
	}
	if c.Kubeconfig, err = c.WriteKubeconfig(c.Config); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	return err
}

// writeServingFiles writes one certificate for all programs, and the key that signs tokens.
func (c *Cluster) writeServingFiles() error {
	keyPair, err := c.CA.IssueServingCert("127.0.0.1", "localhost", ServerName+"."+ServerNamespace+".svc")
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(keyPair.Write(c.joinPath("serving")), os.WriteFile(c.joinPath("tokens.key"), signingKey, 0o600))
}

func (c *Cluster) writeFrontProxyFiles() error {
	authority, err := pki.NewAuthority("sandbox front proxy")
	if err != nil {
		return err
	}
	if c.frontProxyKeyPair, err = authority.IssueClientCert(frontProxyUser); err != nil {
		return err
	}
	return errors.Join(authority.Write(c.joinPath("front-proxy-ca")), c.frontProxyKeyPair.Write(c.joinPath("front-proxy")))
}

// CAFile returns the path of the cluster CA's certificate.
func (c *Cluster) CAFile() string { return c.joinPath("ca.crt") }

// NewAnonymousConfig returns an API server client configuration without credentials.
func (c *Cluster) NewAnonymousConfig() *rest.Config {
	return &rest.Config{Host: "https://" + c.apiPort.Address(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA.Cert}}
}

// NewUserConfig returns an API server client configuration with a client certificate for name and groups.
func (c *Cluster) NewUserConfig(name string, groups ...string) (*rest.Config, error) {
	pair, err := c.CA.IssueClientCert(name, groups...)
	config := c.NewAnonymousConfig()
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config, err
}

// NewServiceAccountConfig returns an API server client configuration with a token of an existing ServiceAccount.
func (c *Cluster) NewServiceAccountConfig(ctx context.Context, namespace, name string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(tokenExpirationSeconds)}}
	response, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("requesting a token for %s/%s: %w", namespace, name, err)
	}
	config := c.NewAnonymousConfig()
	config.BearerToken = response.Status.Token
	return config, nil
}

// WriteKubeconfig stores config's address, certificates and token in a new file, and returns its path.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	const name = "sandbox"
	content, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			name: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken},
		},
	})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(c.Dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}
