package admission

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	registrationinformers "k8s.io/client-go/informers/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

const (
	// minTokenLength is the length of rand.Text's result, which has 128 random bits.
	minTokenLength = 26
	publishPeriod  = time.Second
	publishTimeout = 10 * time.Second
)

// Authenticator restricts the handlers to kube-apiserver, which sends no credentials to a webhook unless the control
// plane is configured for it. The credential is therefore a random token in the last segment of each webhook's path.
// It is stored only in the MutatingWebhookConfiguration, where every replica reads it.
type Authenticator struct {
	client            kubernetes.Interface
	configurationName string
	informer          cache.SharedIndexInformer
	handlers          map[string]http.Handler
}

// NewAuthenticator returns an Authenticator that serves handlers, whose keys are paths without a token.
func NewAuthenticator(client kubernetes.Interface, configurationName string, handlers map[string]http.Handler) *Authenticator {
	// The RBAC permissions allow only a watch by name.
	selectByName := func(o *metav1.ListOptions) {
		o.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, configurationName).String()
	}
	return &Authenticator{
		client: client, configurationName: configurationName, handlers: handlers,
		informer: registrationinformers.NewFilteredMutatingWebhookConfigurationInformer(client, 0, nil, selectByName),
	}
}

// ServeHTTP passes a request to its handler if its path is that of a registered webhook, and has a token.
func (a *Authenticator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler, configuration := a.handlers[path.Dir(r.URL.Path)], a.getConfiguration(); handler != nil && configuration != nil {
		for i := range configuration.Webhooks {
			webhookPath := GetWebhookPath(&configuration.Webhooks[i])
			if hasToken(webhookPath) && subtle.ConstantTimeCompare([]byte(webhookPath), []byte(r.URL.Path)) == 1 {
				handler.ServeHTTP(w, r)
				return
			}
		}
	}
	http.Error(w, "the path lacks the token of MutatingWebhookConfiguration "+a.configurationName, http.StatusForbidden)
}

// Run watches the configuration, and sets the path of each webhook that has none, until ctx is canceled. A path without
// a token is replaced only at startup: later it means a rollback, or another controller that would restore it.
func (a *Authenticator) Run(ctx context.Context) {
	go a.informer.RunWithContext(ctx)
	isStarting, hasFailed := true, false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		configuration := a.getConfiguration()
		if configuration == nil {
			return
		}
		err := a.publishTokens(ctx, configuration, isStarting)
		if err != nil && !hasFailed {
			klog.FromContext(ctx).Error(err, "New pods are admitted unchanged until the webhook's path has a token", "configuration", a.configurationName)
		} else if err == nil && hasFailed {
			klog.FromContext(ctx).Info("The webhook's path has a token", "configuration", a.configurationName)
		}
		isStarting, hasFailed = isStarting && err != nil, err != nil
	}, publishPeriod)
}

func (a *Authenticator) getConfiguration() *registrationv1.MutatingWebhookConfiguration {
	object, _, _ := a.informer.GetStore().GetByKey(a.configurationName) // An informer's store returns no error.
	configuration, _ := object.(*registrationv1.MutatingWebhookConfiguration)
	return configuration
}

func (a *Authenticator) publishTokens(ctx context.Context, configuration *registrationv1.MutatingWebhookConfiguration, canReplace bool) error {
	var patches []map[string]any
	var errs []error
	for i := range configuration.Webhooks {
		webhook := &configuration.Webhooks[i]
		switch currentPath := GetWebhookPath(webhook); {
		case hasToken(currentPath) || len(webhook.Rules) == 0 || len(webhook.Rules[0].Resources) == 0:
		case currentPath != "" && !canReplace:
			errs = append(errs, fmt.Errorf("webhook %s has the path %q: remove the path from its manifest", webhook.Name, currentPath))
		default:
			// The API server accepts only lowercase path segments.
			newPath := path.Join(PathPrefix, webhook.Rules[0].Resources[0], strings.ToLower(rand.Text()))
			patches = append(patches, map[string]any{"name": webhook.Name, "clientConfig": buildClientConfigPatch(webhook, newPath)})
		}
	}
	if patches != nil {
		errs = append(errs, a.patchWebhooks(ctx, configuration.ResourceVersion, patches))
	}
	return errors.Join(errs...)
}

// patchWebhooks is conditional on resourceVersion, so that only the first of several replicas sets a token.
func (a *Authenticator) patchWebhooks(ctx context.Context, resourceVersion string, webhooks []map[string]any) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	body, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": resourceVersion}, "webhooks": webhooks})
	if err == nil {
		_, err = a.client.AdmissionregistrationV1().MutatingWebhookConfigurations().
			Patch(ctx, a.configurationName, types.StrategicMergePatchType, body, metav1.PatchOptions{})
	}
	return err
}

func buildClientConfigPatch(webhook *registrationv1.MutatingWebhook, newPath string) map[string]any {
	if webhook.ClientConfig.Service != nil {
		return map[string]any{"service": map[string]any{"path": newPath}}
	}
	return map[string]any{"url": strings.TrimSuffix(ptr.Deref(webhook.ClientConfig.URL, ""), GetWebhookPath(webhook)) + newPath}
}

// GetWebhookPath returns the URL path at which kube-apiserver calls webhook.
func GetWebhookPath(webhook *registrationv1.MutatingWebhook) string {
	if service := webhook.ClientConfig.Service; service != nil {
		return ptr.Deref(service.Path, "")
	}
	if parsed, err := url.Parse(ptr.Deref(webhook.ClientConfig.URL, "")); err == nil {
		return parsed.Path
	}
	return ""
}

func hasToken(webhookPath string) bool { return len(path.Base(webhookPath)) >= minTokenLength }
