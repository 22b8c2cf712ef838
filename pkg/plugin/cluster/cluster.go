// Package cluster is the plugin's client for public Kubernetes APIs. It avoids API discovery, which is
// slow and logs errors when an APIService is unavailable. A Client is safe for concurrent use.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	"sigs.k8s.io/json"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
	"github.com/plimsoll-k8s/plimsoll/pkg/version"
)

// Client holds the API clients for one cluster and user.
type Client struct {
	Core     kubernetes.Interface
	Metadata metadata.Interface
	// Metrics uses v1beta1, which every metrics server supports.
	Metrics metricsclient.MetricsV1beta1Interface
	// Namespace comes from --namespace if IsNamespaceExplicit is true, and otherwise from the kubeconfig context.
	Namespace           string
	IsNamespaceExplicit bool
}

// New returns a Client for config. It sends no request.
func New(config *rest.Config, namespace string, isNamespaceExplicit bool) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "kubectl-plimsoll/" + version.String()
	// Disable client-side rate limiting: the default of 5 QPS would throttle a paginated list of 30,000 pods.
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c := &Client{Namespace: namespace, IsNamespaceExplicit: isNamespaceExplicit}
	var err error
	if c.Core, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.Metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.Metrics, err = metricsclient.NewForConfig(config); err != nil {
		return nil, err
	}
	return c, nil
}

// GetJSON fetches the named object, or the list if name is empty, and decodes its JSON into destination.
func (c *Client) GetJSON(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, destination any) error {
	request := c.newJSONRequest(resource, namespace)
	if name != "" {
		request.Name(name)
	}
	return fetchJSON(ctx, request, resource, destination)
}

func (c *Client) newJSONRequest(resource schema.GroupVersionResource, namespace string) *rest.Request {
	pathPrefix := "/apis"
	if resource.Group == "" {
		pathPrefix = "/api"
	}
	return c.Core.CoreV1().RESTClient().Get().AbsPath(pathPrefix, resource.Group, resource.Version).
		NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource).SetHeader("Accept", runtime.ContentTypeJSON)
}

func fetchJSON(ctx context.Context, request *rest.Request, resource schema.GroupVersionResource, destination any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	if err := json.UnmarshalCaseSensitivePreserveInts(body, destination); err != nil {
		return fmt.Errorf("decoding %s: %w", resource.GroupResource(), err)
	}
	return nil
}

// Diagnosis is the metrics server's explanation of missing usage.
type Diagnosis struct {
	// Code is empty if the response has no reason code, as with other metrics servers.
	Code reason.Code
	// Message is the unmodified error message. It is for display only.
	Message string
}

// DiagnoseMissingUsage gets the metrics of one pod, or of a node if namespace is empty, and returns the diagnosis
// in the error response. isMissing is false if the request succeeds.
func (c *Client) DiagnoseMissingUsage(ctx context.Context, namespace, name string) (diagnosis Diagnosis, isMissing bool) {
	var err error
	if namespace == "" {
		_, err = c.Metrics.NodeMetricses().Get(ctx, name, metav1.GetOptions{})
	} else {
		_, err = c.Metrics.PodMetricses(namespace).Get(ctx, name, metav1.GetOptions{})
	}
	if err == nil {
		return Diagnosis{}, false
	}
	cause, _ := apierrors.StatusCause(err, reason.CauseType)
	return Diagnosis{Code: reason.Code(cause.Message), Message: FormatError(err)}, true
}

// FormatError returns err's message. For a response that was not a Status it appends the body, which client-go
// omits.
func FormatError(err error) string {
	text := err.Error()
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			if cause.Type == metav1.CauseTypeUnexpectedServerResponse && !strings.Contains(text, cause.Message) && !strings.Contains(text, strconv.Quote(cause.Message)) {
				text += ": " + cause.Message
			}
		}
	}
	return text
}
