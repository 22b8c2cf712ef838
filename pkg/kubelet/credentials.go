package kubelet

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"golang.org/x/oauth2"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/transport"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
)

// tlsConfigLoader builds a tls.Config from the current contents of the CA and client certificate files.
type tlsConfigLoader struct {
	source transport.Config

	mu       sync.Mutex
	config   *tls.Config
	loadedAt time.Time
}

// loadConfig rereads the files at most once a second, because thousands of handshakes may start concurrently.
func (l *tlsConfigLoader) loadConfig() (*tls.Config, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.loadedAt) > time.Second {
		source := l.source // A copy, because TLSConfigFor stores the files' contents in it.
		config, err := transport.TLSConfigFor(&source)
		if err != nil {
			return nil, &Error{reason.Credentials, fmt.Errorf("loading the CA or client certificate for kubelets: %w", err)}
		}
		if config == nil {
			config = &tls.Config{MinVersion: tls.VersionTLS12}
		}
		l.config, l.loadedAt = config, time.Now()
	}
	return l.config.Clone(), nil
}

const (
	// A token is renewed long before it expires, so that scraping continues during an API server outage.
	tokenLifetime        = time.Hour
	tokenRenewalInterval = 10 * time.Minute
	tokenRetryDelay      = 2 * time.Second
	// minRejectedTokenAge prevents a kubelet that rejects every token from causing a TokenRequest per scrape.
	minRejectedTokenAge = 30 * time.Second
)

// ServiceAccountToken is a token of another ServiceAccount, renewed by Run.
type ServiceAccountToken struct {
	accounts         corev1client.ServiceAccountInterface
	name             string
	firstAttemptDone chan struct{} // closed after the first attempt

	mu       sync.Mutex
	token    *oauth2.Token
	issuedAt time.Time
	err      error
	rejected chan struct{}
}

// NewServiceAccountToken prepares to request tokens of the named account.
func NewServiceAccountToken(accounts corev1client.ServiceAccountInterface, name string) *ServiceAccountToken {
	return &ServiceAccountToken{accounts: accounts, name: name, firstAttemptDone: make(chan struct{}), rejected: make(chan struct{}, 1)}
}

// Run renews the token until ctx is canceled.
func (a *ServiceAccountToken) Run(ctx context.Context) {
	delay := a.renewToken(ctx)
	close(a.firstAttemptDone)
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.rejected:
		case <-time.After(delay):
		}
		delay = a.renewToken(ctx)
	}
}

func (a *ServiceAccountToken) renewToken(ctx context.Context) (delay time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	spec := authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}
	issued, err := a.accounts.CreateToken(ctx, a.name, &authenticationv1.TokenRequest{Spec: spec}, metav1.CreateOptions{})
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err = err; err != nil {
		return tokenRetryDelay
	}
	a.token, a.issuedAt = &oauth2.Token{AccessToken: issued.Status.Token}, time.Now()
	return tokenRenewalInterval
}

// Token returns the latest token. It blocks only until the first request completes.
func (a *ServiceAccountToken) Token() (*oauth2.Token, error) {
	<-a.firstAttemptDone
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token == nil {
		return nil, fmt.Errorf("requesting a token of ServiceAccount %s: %w", a.name, a.err)
	}
	return a.token, nil
}

// ResetTokenOlderThan is called after a 401, which occurs when the ServiceAccount is recreated. It triggers a renewal.
func (a *ServiceAccountToken) ResetTokenOlderThan(requestTime time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil && requestTime.Sub(a.issuedAt) > minRejectedTokenAge {
		select {
		case a.rejected <- struct{}{}:
		default:
		}
	}
}
