package admission

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"
)

type authenticatorFixture struct {
	*testing.T
	client        *fake.Clientset
	authenticator *Authenticator
	isPatchDenied atomic.Bool
}

func newWebhookConfiguration(clientConfig registrationv1.WebhookClientConfig) *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "vertical"}, Webhooks: []registrationv1.MutatingWebhook{{
		Name: "pods", ClientConfig: clientConfig,
		Rules: []registrationv1.RuleWithOperations{{Rule: registrationv1.Rule{Resources: []string{"pods"}}}},
	}}}
}

func newServiceConfig(path *string) registrationv1.WebhookClientConfig {
	return registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Name: "server", Path: path}}
}

func newAuthenticatorFixture(t *testing.T, clientConfig registrationv1.WebhookClientConfig) *authenticatorFixture {
	f := &authenticatorFixture{T: t, client: fake.NewClientset(newWebhookConfiguration(clientConfig))}
	f.client.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return f.isPatchDenied.Load(), nil, errors.New("denied")
	})
	f.authenticator = NewAuthenticator(f.client, "vertical", map[string]http.Handler{PodsPath: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})})
	return f
}

// waitForPath returns the webhook's path after the Authenticator has had time to set it.
func (f *authenticatorFixture) waitForPath() string {
	time.Sleep(3 * publishPeriod)
	synctest.Wait()
	return GetWebhookPath(&f.authenticator.getConfiguration().Webhooks[0])
}

func (f *authenticatorFixture) setPath(path *string) {
	if _, err := f.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Update(f.Context(), newWebhookConfiguration(newServiceConfig(path)), metav1.UpdateOptions{}); err != nil {
		f.Fatal(err)
	}
}

func (f *authenticatorFixture) assertStatus(path string, expected int) {
	f.Helper()
	response := httptest.NewRecorder()
	f.authenticator.ServeHTTP(response, httptest.NewRequestWithContext(f.Context(), http.MethodPost, path, nil))
	if response.Code != expected {
		f.Errorf("%s returned %d, expected %d", path, response.Code, expected)
	}
}

func TestAuthenticatorAcceptsOnlyThePublishedPath(t *testing.T) {
	for name, clientConfig := range map[string]registrationv1.WebhookClientConfig{
		"no path":              newServiceConfig(nil),
		"path without a token": newServiceConfig(ptr.To(PodsPath)),
		"short token":          newServiceConfig(ptr.To(PodsPath + "/abc")),
		"URL":                  {URL: ptr.To("https://127.0.0.1:4443" + PodsPath)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newAuthenticatorFixture(t, clientConfig)
				f.isPatchDenied.Store(true)
				go f.authenticator.Run(t.Context())
				f.assertStatus("/"+strings.TrimPrefix(f.waitForPath(), "/"), http.StatusForbidden)

				f.isPatchDenied.Store(false)
				published := f.waitForPath()
				f.assertStatus(published, http.StatusOK)
				for _, path := range []string{PodsPath, PodsPath + "/", published[:len(published)-1], published + "a", published + "/a"} {
					f.assertStatus(path, http.StatusForbidden)
				}
				if actual := f.waitForPath(); actual != published {
					t.Errorf("the path changed from %s to %s", published, actual)
				}
			})
		})
	}
}

func TestAuthenticatorReplacesRemovedTokenAndKeepsRolledBackPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newAuthenticatorFixture(t, newServiceConfig(nil))
		go f.authenticator.Run(t.Context())
		first := f.waitForPath()

		f.setPath(nil)
		f.assertStatus(f.waitForPath(), http.StatusOK)
		f.assertStatus(first, http.StatusForbidden)

		f.setPath(ptr.To(PodsPath))
		if actual := f.waitForPath(); actual != PodsPath {
			t.Errorf("the path is %s, expected %s", actual, PodsPath)
		}
		f.assertStatus(PodsPath, http.StatusForbidden)
	})
}
