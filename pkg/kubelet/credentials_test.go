package kubelet

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// fakeTokenIssuer numbers the tokens that it issues.
type fakeTokenIssuer struct {
	corev1client.ServiceAccountInterface
	isDown      atomic.Bool
	issuedCount atomic.Int32
}

func (i *fakeTokenIssuer) CreateToken(context.Context, string, *authenticationv1.TokenRequest, metav1.CreateOptions) (*authenticationv1.TokenRequest, error) {
	if i.isDown.Load() {
		return nil, errors.New("the API server is down")
	}
	return &authenticationv1.TokenRequest{Status: authenticationv1.TokenRequestStatus{Token: fmt.Sprint(i.issuedCount.Add(1))}}, nil
}

func TestServiceAccountTokenRenewsAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accounts := &fakeTokenIssuer{}
		accounts.isDown.Store(true)
		source := NewServiceAccountToken(accounts, "scraper")
		go source.Run(t.Context())
		expectToken := func(description string, delay time.Duration, expected string) {
			t.Helper()
			time.Sleep(delay)
			synctest.Wait()
			if token, err := source.Token(); err != nil || token.AccessToken != expected {
				t.Fatalf("%s: actual %v, %v, expected token %s", description, token, err, expected)
			}
		}
		if _, err := source.Token(); err == nil {
			t.Fatal("Token succeeded although no token was issued")
		}
		accounts.isDown.Store(false)
		expectToken("a failed request is retried", tokenRetryDelay, "1")
		source.ResetTokenOlderThan(time.Now())
		expectToken("a rejected new token is kept", time.Minute, "1")
		source.ResetTokenOlderThan(time.Now())
		expectToken("a rejected old token is replaced", 0, "2")
		expectToken("the token is renewed before it expires", tokenRenewalInterval, "3")
		accounts.isDown.Store(true)
		expectToken("the token is kept during an outage", tokenLifetime/2, "3")
	})
}
